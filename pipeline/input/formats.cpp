#include "pipeline/input/formats.hpp"

#include "pipeline/input/dada.hpp"
#include "pipeline/input/file_name.hpp"
#include "pipeline/input/filterbank/fil.hpp"
#include "pipeline/input/filterbank/h5.hpp"
#include "pipeline/input/guppi/guppi.hpp"
#include "pipeline/input/headerless.hpp"
#include "pipeline/input/overrides.hpp"
#include "pipeline/input/setiathome.hpp"
#include "pipeline/input/sigmf/sigmf.hpp"
#include "pipeline/input/vlbi/mark5b.hpp"
#include "pipeline/input/vlbi/vdif.hpp"
#include "pipeline/input/wav.hpp"

#include <cmath>
#include <limits>

namespace ozma {
namespace {

namespace fs = std::filesystem;

// Where --format would not help, the refusal says what will.
void refuse_containers(const File& file) {
    constexpr std::array<Named<std::string_view>, 5> signatures{{{"gzip", "\x1F\x8B\x08"},
                                                                 {"xz", "\xFD\x37zXZ"},
                                                                 {"zip", "PK\x03\x04"},
                                                                 {"Zstandard", "\x28\xB5\x2F\xFD"},
                                                                 {"bzip2", "BZh9"}}};
    const std::string start = file.text(0, 16);
    for (const auto& [name, signature] : signatures)
        if (start.starts_with(signature))
            throw InputError(file.path(), "is compressed with " + std::string(name) + "; unpack it first");
    if (start.starts_with("SIMPLE  ="))
        throw InputError(file.path(), "is FITS, which is not supported; convert PSRFITS to a .fil file first");
}

Format detect(const File& file) {
    for (const FormatEntry& entry : formats())
        if (entry.recognizes != nullptr && entry.recognizes(file))
            return entry.value;
    const std::optional<Format> by_extension = format_from_extension(file.path());
    if (!by_extension || !headerless_samples(*by_extension)) // bare samples may start with anything
        refuse_containers(file);
    if (const auto format = by_extension ? by_extension : facts_in_name(file.path()).format)
        return *format;
    throw InputError(file.path(), "neither its content nor its name shows a known format; give --format, one of: " +
                                      list_names(formats()));
}

Format common_format(const std::vector<File>& files) {
    const Format format = detect(files.front());
    for (const File& file : files)
        if (detect(file) != format)
            throw InputError(file.path(), "is not " + name_of(formats(), format) +
                                              " like the first input; search different recordings separately");
    return format;
}

// A stem stands for its SigMF pair or its GUPPI sequence, and the first file of a sequence for all of it.
std::vector<fs::path> spell_out(const InputSettings& settings) {
    if (settings.files.size() > 1)
        return settings.files;
    fs::path path = settings.files.front();
    for (const char* const ending : {".sigmf-meta", ".0000.raw"})
        if (path != "-" && !is_there(path) && is_there(path.string() + ending))
            path += ending;
    return settings.single_file ? std::vector{path} : guppi_sequence(path);
}

// A pipe may never end, so what would be refused afterwards is refused at its start.
File read_pipe(const fs::path& path, const InputSettings& settings, const PipeSettings& pipe) {
    constexpr std::uint64_t bytes_to_recognize = std::uint64_t{256} << 10;
    PipeCopy copy(path, pipe);
    File start = copy.up_to(settings.format ? 0 : bytes_to_recognize);
    if (!settings.format && start.size() == 0)
        return start;
    const auto samples = headerless_samples(settings.format ? *settings.format : detect(start));
    const double rate_hz = settings.sample_rate_hz.value_or(facts_in_name(path).sample_rate_hz.value_or(0));
    if (samples)
        naming(start.path(), [&] { check_sample_rate(rate_hz); });
    if (!samples || !pipe.enough_s)
        return copy.up_to(std::numeric_limits<std::uint64_t>::max());
    return copy.up_to(
        samples->bytes(static_cast<std::size_t>(std::clamp(std::ceil(*pipe.enough_s * rate_hz), 1.0, 0x1p56))));
}

} // namespace

std::span<const FormatEntry> formats() {
    // Content is tried in this order, the surest signs first.
    static const std::vector<FormatEntry> table{
        {"cu8", Format::cu8, {".cu8"}, nullptr, open_headerless},
        {"cs8", Format::cs8, {".cs8"}, nullptr, open_headerless},
        {"cs16", Format::cs16, {".cs16"}, nullptr, open_headerless},
        {"cf32", Format::cf32, {".cf32", ".c64", ".cfile"}, nullptr, open_headerless},
        {"cs1", Format::cs1, {".cs1"}, nullptr, open_headerless},
        {"wav", Format::wav, {".wav", ".rf64"}, is_wav, open_wav},
        {"fil", Format::fil, {".fil"}, is_fil, open_fil},
        {"h5", Format::h5, {".h5", ".hdf5"}, is_h5, open_h5},
        {"sigmf", Format::sigmf, {".sigmf", ".sigmf-meta", ".sigmf-data"}, is_sigmf, open_sigmf},
        {"setiathome", Format::setiathome, {".wu", ".sah"}, is_setiathome, open_setiathome},
        {"guppi", Format::guppi, {}, is_guppi, open_guppi}, // other programs use .raw too
        {"dada", Format::dada, {".dada"}, is_dada, open_dada},
        {"mark5b", Format::mark5b, {".m5b", ".mark5b"}, is_mark5b, open_mark5b},
        {"vdif", Format::vdif, {".vdif"}, is_vdif, open_vdif},
    };
    return table;
}

std::optional<Format> format_from_extension(const fs::path& path) {
    const std::string extension = lower_case(path.extension().string());
    for (const FormatEntry& entry : formats())
        if (std::ranges::find(entry.extensions, extension) != entry.extensions.end())
            return entry.value;
    return std::nullopt;
}

std::unique_ptr<Recording> open_recording(const InputSettings& settings, const PipeSettings& pipe) {
    if (settings.files.empty())
        throw InputError("no input; name a recording");
    const std::vector<fs::path> paths = spell_out(settings);
    std::vector<File> files;
    for (const fs::path& path : paths)
        if (files.emplace_back(is_pipe(path) ? read_pipe(path, settings, pipe) : File(path)).size() == 0)
            throw InputError(files.back().path(), "is empty");
    const fs::path name = files.front().path();

    InputSettings resolved = settings;
    resolved.format = settings.format ? *settings.format : common_format(files);
    auto recording = row_of(formats(), *resolved.format).open(std::move(files), resolved);

    RecordingInfo& info = recording->info;
    info.format = *resolved.format;
    info.name = name;
    info.inputs = paths;
    info.files.insert(info.files.end(), paths.begin(), paths.end());
    if (paths.size() > settings.files.size())
        info.notices.push_back("the scan goes on to " + paths.back().filename().string() +
                               "; give --single-file for the first alone");
    naming(name, [&] { apply_overrides(info, settings); });
    return recording;
}

} // namespace ozma
