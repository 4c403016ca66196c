// SigMF, as a pair of files or an archive.
#include "pipeline/core/number.hpp"
#include "pipeline/input/readers.hpp"
#include "pipeline/input/sigmf/archive_file.hpp"
#include "pipeline/input/sigmf/layout.hpp"
#include "pipeline/input/sigmf/metadata.hpp"

#include <fmt/format.h>

namespace ozma {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view meta_extension = ".sigmf-meta";
constexpr std::string_view data_extension = ".sigmf-data";

// Where a recording's two parts were found.
struct Parts {
    std::string text;
    SigmfMetadata metadata;
    std::optional<File> data_file;
    Extent data;
    RecordingInfo info;

    void read_metadata(const File& file, std::uint64_t offset, std::uint64_t bytes, const InputSettings& settings) {
        if (bytes > max_sigmf_metadata_bytes)
            throw InputError(file.path(), "its SigMF metadata are over the limit of 64 MiB");
        text = with_finite_numbers(file.text(offset, bytes));
        metadata = with_file_context(file.path(), [&] { return parse_sigmf_metadata(text, settings); });
        if (metadata.metadata_only)
            throw InputError(file.path(), "says core:metadata_only, so there are no samples to read");
    }
};

Parts find_pair(File named, const InputSettings& settings) {
    Parts parts;
    const File meta =
        has_extension(named.path(), data_extension) ? File(partner_of(named.path(), meta_extension)) : std::move(named);
    parts.read_metadata(meta, 0, meta.size(), settings);
    const std::string& dataset = parts.metadata.dataset;
    parts.data_file.emplace(dataset.empty() ? partner_of(meta.path(), data_extension)
                                            : meta.path().parent_path() / dataset);
    parts.data.bytes = parts.data_file->size();
    parts.info.files = {meta.path(), parts.data_file->path()};
    return parts;
}

const ArchiveMember& choose_recording(const File& archive, const std::vector<ArchiveMember>& members,
                                      const std::string& name) {
    std::vector<const ArchiveMember*> chosen;
    std::vector<std::string> names;
    for (const ArchiveMember& member : members) {
        const fs::path path = member.name;
        if (!has_extension(path, meta_extension) || path.filename().string().starts_with("._")) // macOS adds those
            continue;
        names.push_back((path.parent_path() / path.stem()).lexically_normal());
        if (name.empty() || name == names.back() || name == path.stem())
            chosen.push_back(&member);
    }
    if (names.empty())
        throw InputError(archive.path(), "the archive holds no .sigmf-meta file; it is cut short, or not SigMF");
    if (chosen.size() != 1)
        throw InputError(archive.path(),
                         fmt::format("give --recording, one of: {:.2000}", fmt::to_string(fmt::join(names, ", "))));
    return *chosen.front();
}

Parts find_in_archive(File file, const InputSettings& settings) {
    auto [archive, members] = open_archive(std::move(file), settings.scratch_folder);
    const ArchiveMember& meta = choose_recording(archive, members, settings.recording);
    Parts parts;
    parts.read_metadata(archive, meta.offset, meta.bytes, settings);
    const fs::path wanted = parts.metadata.dataset.empty()
                                ? fs::path(meta.name).replace_extension(data_extension)
                                : fs::path(meta.name).replace_filename(parts.metadata.dataset);
    const auto data = std::ranges::find(members, wanted.string(), &ArchiveMember::name);
    if (data == members.end())
        throw InputError(archive.path(), "the archive lacks " + wanted.string());
    parts.data = {0, data->offset, std::min(data->bytes, archive.size() - std::min(data->offset, archive.size()))};
    if (parts.data.bytes < data->bytes)
        parts.info.warnings.push_back(fmt::format("{}: is cut short, after {} of {} bytes of samples",
                                                  archive.path().string(), parts.data.bytes, data->bytes));
    parts.data_file = std::move(archive);
    return parts;
}

// Each capture's header bytes lie just before its samples. Drops the captures that the file does not reach.
void append_samples(FileSequence& bytes, Parts& parts) {
    std::vector<SigmfCapture>& captures = parts.metadata.captures;
    const std::size_t step_bytes =
        parts.metadata.channels * (parts.metadata.complex ? 2 : 1) * parts.metadata.word.bits / 8;
    const std::uint64_t end =
        parts.data.offset + parts.data.bytes - std::min(parts.data.bytes, parts.metadata.trailing_bytes);
    std::uint64_t offset = parts.data.offset;
    for (std::size_t i = 0; i < captures.size(); ++i) {
        offset = std::min(offset + captures[i].header_bytes, end);
        const bool last = i + 1 == captures.size();
        const std::uint64_t samples = last ? 0 : captures[i + 1].sample_start - captures[i].sample_start;
        if (last || samples > (end - offset) / step_bytes) {
            if (!last)
                parts.info.warnings.push_back(fmt::format("{}: is cut short, before capture {} of {}",
                                                          bytes.path().string(), i + 2, captures.size()));
            bytes.append_records({0, offset, end - offset}, step_bytes, "sample", parts.info.warnings);
            captures.resize(i + 1);
            return;
        }
        bytes.append({0, offset, samples * step_bytes});
        offset += samples * step_bytes;
    }
}

// Joins the captures that simply continue the one before. A jump in the global index or the time is lost data.
void place_captures(RecordingInfo& info, const std::vector<SigmfCapture>& stated) {
    const double rate = info.sample_rate_hz;
    std::optional<double> index_lead; // the global index minus sample_start
    double start_step_s = 0;
    bool goes_back = false;
    for (const SigmfCapture& capture : stated) {
        const Capture before = info.captures.back();
        const double unbroken_s = before.start_s + to_double(capture.sample_start - before.first_sample) / rate;
        Capture placed{capture.sample_start, unbroken_s, before.retune_hz};
        bool jumps = false;
        if (capture.frequency_hz) {
            jumps = !info.center_frequency_hz;
            info.center_frequency_hz = info.center_frequency_hz.value_or(*capture.frequency_hz);
            placed.retune_hz = *capture.frequency_hz - *info.center_frequency_hz;
        }

        const double lead = capture.global_index ? to_double(*capture.global_index) - to_double(capture.sample_start)
                                                 : index_lead.value_or(0);
        const bool counted = capture.global_index && index_lead; // a count of samples is more exact than any clock
        if (counted && lead != *index_lead) {
            jumps = true;
            placed.start_s += std::max(0.0, lead - *index_lead) / rate;
        }
        index_lead = lead;

        if (capture.time && !info.start_time) {
            info.start_time = time_after(*capture.time, -placed.start_s);
            start_step_s = capture.time_step_s;
        } else if (capture.time && !counted) {
            const double stated_s = seconds_between(*info.start_time, *capture.time);
            // Writers drop trailing zeros, so the time with more digits shows the clock's resolution.
            if (std::abs(stated_s - unbroken_s) >= std::max(std::min(capture.time_step_s, start_step_s), 0.5 / rate)) {
                jumps = true;
                placed.start_s = std::max(stated_s, unbroken_s);
                goes_back = goes_back || stated_s < unbroken_s - 1;
            }
        }

        if (capture.sample_start == before.first_sample)
            info.captures.back() = placed;
        else if (jumps || placed.retune_hz != before.retune_hz)
            info.captures.push_back(placed);
    }
    if (goes_back)
        info.warnings.emplace_back(
            "core:datetime goes back in time; those captures are taken to follow the ones before");
}

} // namespace

bool is_sigmf(const File& file) {
    if (is_sigmf_archive(file) ||
        (has_extension(file.path(), data_extension) && is_there(partner_of(file.path(), meta_extension))))
        return true;
    const std::string start = file.text(0, 65536);
    return trimmed(start, "\xEF\xBB\xBF \t\r\n").starts_with('{') && start.find("\"core:") != std::string::npos;
}

std::unique_ptr<Recording> open_sigmf(std::vector<File> files, const InputSettings& settings) {
    // NAME.sigmf-* in a shell gives both files of the pair.
    for (const File& file : files)
        if (fs::path(file.path()).replace_extension() != fs::path(files.front().path()).replace_extension())
            throw InputError(file.path(), "SigMF recordings do not continue each other; search them one at a time");
    const bool archived = is_sigmf_archive(files.front());
    if (!archived && !settings.recording.empty())
        throw InputError(files.front().path(), "is not a SigMF archive; leave out --recording");
    Parts parts =
        archived ? find_in_archive(std::move(files.front()), settings) : find_pair(std::move(files.front()), settings);
    const SigmfMetadata& metadata = parts.metadata;

    std::vector<File> data_file;
    data_file.push_back(std::move(parts.data_file.value()));
    FileSequence bytes(std::move(data_file));
    append_samples(bytes, parts);

    RecordingInfo& info = parts.info;
    info.group_channels = info.antennas = metadata.channels; // they share the captures' frequency
    info.real_band_from_center = true;
    info.sample_rate_hz = settings.sample_rate_hz.value_or(metadata.sample_rate_hz.value_or(0));
    if (info.sample_rate_hz > 0)
        place_captures(info, metadata.captures);
    info.sigmf = std::make_shared<SigmfOrigin>(SigmfOrigin{
        std::move(parts.text), !archived && metadata.dataset.empty() ? std::optional(bytes.path()) : std::nullopt,
        info.center_frequency_hz, metadata.first_index});
    const fs::path name = info.files.empty() ? bytes.path() : info.files.front();
    auto plain =
        std::make_unique<PlainRecording>(std::move(bytes), std::move(info), metadata.word, metadata.complex, settings);
    return with_file_context(name, [&] { return with_sigmf_layout(std::move(plain)); });
}

} // namespace ozma
