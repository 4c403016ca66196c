// PSRDADA voltages: a text header, then samples to the end of the file.
#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/input/lost_data.hpp"
#include "pipeline/input/overrides.hpp"
#include "pipeline/input/page_buffer.hpp"
#include "pipeline/input/plain_recording.hpp"
#include "pipeline/input/readers.hpp"
#include "pipeline/input/records.hpp"
#include "pipeline/input/text_header.hpp"

namespace ozma {
namespace {

constexpr std::size_t usual_header_bytes = 4096;
constexpr std::size_t max_header_bytes = std::size_t{1} << 20;
constexpr std::size_t max_heap_bytes = std::size_t{256} << 20;
constexpr std::size_t meerkat_heap_samples = 256; // MeerKAT's headers do not state it

TextHeader parse_header(const File& file, std::size_t bytes) {
    const std::string text = file.text(0, bytes);
    TextHeader header(file.path());
    for (std::string_view line : split(std::string_view(text).substr(0, text.find('\0')), '\n')) {
        line = trimmed(line.substr(0, line.find('#')));
        const std::size_t blank = std::min(line.find_first_of(" \t"), line.size());
        const std::string value = lower_case(trimmed(line.substr(blank)));
        if (value != "unset" && value != "none" && value != "unknown")
            header.add(line.substr(0, blank), trimmed(line.substr(blank)));
    }
    return header;
}

TextHeader read_header(const File& file) {
    const TextHeader start = parse_header(file, usual_header_bytes);
    const std::uint64_t bytes = start.count("HDR_SIZE", usual_header_bytes);
    start.require(bytes > 0 && bytes <= max_header_bytes,
                  fmt::format("HDR_SIZE is {}, outside 1 to {}", bytes, max_header_bytes));
    start.require(bytes <= file.size(), "ends within its PSRDADA header");
    return parse_header(file, bytes);
}

// What every file of one recording must agree on. Samples come in heaps: blocks whose axes are in the given order.
struct Layout {
    Word word;
    bool complex = true;
    std::size_t channels = 1;
    std::size_t polarizations = 1;
    std::size_t heap_samples = 1;
    std::string order; // of a heap's axes, slowest first: t for time, f for channel and p for polarization
    std::optional<double> frequency_mhz;

    [[nodiscard]] std::size_t step_bytes() const {
        return channels * polarizations * (complex ? 2 : 1) * word.bits / 8;
    }
    [[nodiscard]] std::size_t heap_bytes() const { return heap_samples * step_bytes(); }
    [[nodiscard]] bool is_before(char slower, char faster) const { return order.find(slower) < order.find(faster); }
    [[nodiscard]] bool is_plain() const {
        return heap_samples == 1 && (channels == 1 || polarizations == 1 || is_before('f', 'p'));
    }
    bool operator==(const Layout&) const = default;
};

Word word_of(const TextHeader& header, const InputSettings& settings) {
    const double bits = std::abs(header.number("NBIT").value_or(0)); // floats are also written as -32
    header.require(bits == 8 || bits == 16 || bits == 32,
                   fmt::format("NBIT is '{}', not 8, 16 or 32; other sizes are packed differently by each instrument",
                               header.text("NBIT")));
    const std::string encoding = lower_case(header.text("ENCODING"));
    const std::string endian = lower_case(header.text("ENDIAN"));
    header.require(encoding.empty() || encoding == "twoscomplement" || encoding == "offsetbinary" || settings.encoding,
                   "ENCODING " + header.text("ENCODING") + " is not supported; --encoding overrides it");
    header.require(endian.empty() || endian == "little" || endian == "big",
                   "ENDIAN " + header.text("ENDIAN") + " is not supported");
    Word word{Word::Kind::signed_integer, static_cast<unsigned>(bits), endian == "big"};
    if (bits == 32)
        word.kind = Word::Kind::floating;
    else if (encoding == "offsetbinary")
        word = {Word::Kind::unsigned_integer, word.bits, word.big_endian, std::exp2(bits - 1)};
    return word;
}

// Sets the order of a heap's axes, and its length. A heap holds several time steps only if time is not its slowest
// axis, leaving aside axes of length 1.
void set_order(const TextHeader& header, Layout& layout) {
    if (lower_case(header.text("INSTRUMENT")).starts_with("mkbf")) {
        layout.order = "pft";
        layout.heap_samples = meerkat_heap_samples;
        return;
    }
    layout.order = lower_case(header.text("ORDER"));
    for (const char axis : {'t', 'p', 'f'})
        if (layout.order.find(axis) == std::string::npos)
            layout.order += axis;
    header.require(std::ranges::is_permutation(layout.order, std::string_view("tpf")),
                   "ORDER " + header.text("ORDER") + " is not an order of T, F and P");
    if ((layout.channels == 1 || layout.is_before('t', 'f')) &&
        (layout.polarizations == 1 || layout.is_before('t', 'p')))
        return;
    const std::uint64_t bytes = header.count("RESOLUTION", 0);
    header.require(bytes >= layout.step_bytes() && bytes % layout.step_bytes() == 0 && bytes <= max_heap_bytes,
                   fmt::format("ORDER {} needs RESOLUTION, the bytes of each block in that order: a multiple of {}, "
                               "up to 256 MiB",
                               header.text("ORDER"), layout.step_bytes()));
    layout.heap_samples = bytes / layout.step_bytes();
}

Layout layout_of(const TextHeader& header, const InputSettings& settings) {
    const std::uint64_t parts = header.count("NDIM", 1);
    Layout layout{.word = {},
                  .complex = parts == 2,
                  .channels = header.count("NCHAN", 1),
                  .polarizations = header.count("NPOL", 1),
                  .order = {},
                  .frequency_mhz = stated_frequency(settings, [&] { return header.number("FREQ"); })};
    const std::string state = lower_case(header.text("STATE"));
    header.require(layout.polarizations != 4 && parts != 4 &&
                       (state.empty() || state == "analytic" || state == "nyquist"),
                   "holds detected power, not voltages; convert it to a .fil file, for example with digifil");
    header.require(parts == 1 || parts == 2, fmt::format("NDIM is {}, not 1 or 2", parts));
    header.require(layout.polarizations == 1 || layout.polarizations == 2,
                   fmt::format("NPOL is {}, not 1 or 2", layout.polarizations));
    const std::size_t most_channels = max_streams / layout.polarizations;
    header.require(layout.channels > 0 && layout.channels <= most_channels,
                   fmt::format("NCHAN is {}, outside 1 to {}", layout.channels, most_channels));
    layout.word = word_of(header, settings);

    const std::string instrument = lower_case(header.text("INSTRUMENT"));
    header.require(instrument != "caspsr" && instrument != "medusa" && instrument != "uwb",
                   "INSTRUMENT " + header.text("INSTRUMENT") + " orders its samples in a way that is not supported");
    set_order(header, layout);
    return layout;
}

// `first_sample` counts from the start of the observation.
std::optional<UtcTime> start_time(const TextHeader& header, double first_sample, double sample_rate_hz) {
    const double offset_s =
        header.number("PICOSECONDS").value_or(0) * 1e-12 + (sample_rate_hz > 0 ? first_sample / sample_rate_hz : 0);
    if (const std::string utc = header.text("UTC_START"); !utc.empty()) {
        try {
            return time_after(parse_time(utc), offset_s);
        } catch (const InputError& error) {
            header.require(false, std::string("UTC_START: ") + error.what());
        }
    }
    return header.mjd("MJD_START", offset_s);
}

RecordingInfo describe(const TextHeader& header, const Layout& layout, const InputSettings& settings) {
    RecordingInfo info;
    info.group_channels = layout.channels;
    info.polarizations = layout.polarizations;
    if (const auto band_mhz = stated_band(settings, [&] { return header.number("BW"); }))
        info.set_channel_step(*band_mhz * 1e6 / to_double(layout.channels));
    if (layout.frequency_mhz)
        info.center_frequency_hz = *layout.frequency_mhz * 1e6;
    const double sample_us = stated_rate(settings, [&] { return header.number("TSAMP").value_or(0); });
    info.sample_rate_hz =
        sample_us > 0 ? 1e6 / sample_us : std::abs(info.channel_step_hz.value_or(0)) * (layout.complex ? 1 : 2);
    const double first_sample = to_double(header.count("OBS_OFFSET", 0)) / to_double(layout.step_bytes());
    info.start_time = stated_time(settings, [&] {
        return start_time(header, first_sample, settings.sample_rate_hz.value_or(info.sample_rate_hz));
    });
    info.source = {header.text("SOURCE"), from_sexagesimal(header.text("RA")), from_sexagesimal(header.text("DEC")),
                   telescope_id_of(header.text("TELESCOPE"))};
    if (!layout.is_plain() && layout.heap_samples == 1 && header.text("ORDER").empty())
        info.notices.emplace_back("the header has no ORDER, so samples are taken as time, polarization, channel");
    return info;
}

template <std::size_t Bytes>
OZMA_VECTORIZED void interleave(const std::byte* __restrict first, const std::byte* __restrict second,
                                std::size_t samples, std::byte* __restrict pairs) {
    for (std::size_t i = 0; i < samples; ++i) {
        std::memcpy(pairs + 2 * i * Bytes, first + i * Bytes, Bytes);
        std::memcpy(pairs + (2 * i + 1) * Bytes, second + i * Bytes, Bytes);
    }
}

// Reorders heaps that are not stored as [time][channel][polarization]. Where a heap keeps each channel's times
// together, each channel is a channel group.
class HeapRecording final : public Recording {
public:
    HeapRecording(std::unique_ptr<Recording> heaps, const Layout& layout) : heaps_(std::move(heaps)) {
        info = heaps_->info;
        heap_bytes_ = info.group_bytes(layout.heap_samples);
        const bool channels_apart = layout.heap_samples > 1 && layout.is_before('f', 't');
        if (channels_apart)
            std::swap(info.channel_groups, info.group_channels);
        info.groups_share_pages = true;

        const std::size_t sample_bytes = info.sample_format.bytes(1);
        const std::size_t times = layout.is_before('p', 't') ? layout.heap_samples : 1;
        polarization_bytes_ = sample_bytes * times * (layout.is_before('p', 'f') ? layout.channels : 1);
    }

    [[nodiscard]] std::vector<Gap> read(const ReadRequest& request) const override {
        const std::size_t heap_group_bytes = heap_bytes_ / info.channel_groups;
        const std::uint64_t end_heap = (request.end() + heap_group_bytes - 1) / heap_group_bytes;
        const std::size_t chunk_heaps = std::max<std::size_t>(1, chunk_bytes / heap_bytes_);
        PageBuffer chunk(chunk_heaps * heap_bytes_);
        std::vector<std::byte> paired(heap_group_bytes);
        std::vector<Gap> gaps;
        for (std::uint64_t first = request.offset / heap_group_bytes; first < end_heap; first += chunk_heaps) {
            const std::size_t count = std::min<std::uint64_t>(chunk_heaps, end_heap - first);
            const auto within = [&](std::uint64_t heap) {
                return std::clamp((first + heap) * heap_group_bytes, request.offset, request.end()) - request.offset;
            };
            for (const Gap& gap : heaps_->read({first * heap_bytes_, {0}, {chunk.bytes().first(count * heap_bytes_)}}))
                for (std::size_t i = 0; i < request.channel_groups.size(); ++i)
                    gaps.push_back({i, within(gap.begin / heap_bytes_), within((gap.end - 1) / heap_bytes_ + 1)});
            for (std::size_t heap = 0; heap < count; ++heap)
                for (std::size_t i = 0; i < request.channel_groups.size(); ++i) {
                    pair_up(&chunk.bytes()[heap * heap_bytes_], request.channel_groups[i], paired);
                    std::memcpy(&request.buffers[i][within(heap)],
                                &paired[(request.offset + within(heap)) % heap_group_bytes],
                                within(heap + 1) - within(heap));
                }
        }
        return gaps;
    }

private:
    static constexpr std::size_t chunk_bytes = std::size_t{256} << 10;

    void pair_up(const std::byte* heap, std::size_t channel_group, std::span<std::byte> paired) const {
        const std::size_t bytes = info.sample_format.bytes(1);
        if (info.polarizations == 1 || polarization_bytes_ == bytes) {
            std::copy_n(heap + channel_group * paired.size(), paired.size(), paired.begin());
            return;
        }
        const auto of_size =
            bytes <= 2 ? (bytes == 1 ? interleave<1> : interleave<2>) : (bytes == 4 ? interleave<4> : interleave<8>);
        const std::size_t own =
            channel_group * paired.size() / 2; // bytes of the first polarization before this channel group's
        const std::byte* const first = heap + own + own / polarization_bytes_ * polarization_bytes_;
        of_size(first, first + polarization_bytes_, paired.size() / 2 / bytes, paired.data());
    }

    std::unique_ptr<Recording> heaps_;
    std::size_t heap_bytes_ = 0;
    std::size_t polarization_bytes_ = 0; // from a sample of the first polarization to that of the second
};

} // namespace

bool is_dada(const File& file) {
    const TextHeader header = parse_header(file, usual_header_bytes);
    return !header.text("HDR_SIZE").empty() || !header.text("HDR_VERSION").empty();
}

std::unique_ptr<Recording> open_dada(std::vector<File> files, const InputSettings& settings) {
    FileSequence bytes(std::move(files));
    const TextHeader first = read_header(bytes.files().front());
    const Layout layout = layout_of(first, settings);
    RecordingInfo info = describe(first, layout, settings);

    // OBS_OFFSET places each file. FILE_SIZE is not to be trusted.
    std::uint64_t lost_bytes = 0;
    for (std::size_t index = 0; index < bytes.files().size(); ++index) {
        const File& file = bytes.files()[index];
        const TextHeader header = read_header(file);
        const std::uint64_t expected = first.count("OBS_OFFSET", 0) + bytes.size();
        const std::uint64_t offset = header.count("OBS_OFFSET", expected);
        const std::uint64_t repeated = offset < expected ? expected - offset : 0;
        header.require(layout_of(header, settings) == layout && header.text("UTC_START") == first.text("UTC_START") &&
                           repeated <= header.count("OBS_OVERLAP", 0),
                       "does not continue the file before it; give one observation's files, in order");
        lost_bytes += offset + repeated - expected;
        bytes.append_gap(offset + repeated - expected);
        const std::uint64_t start = std::min(header.count("HDR_SIZE", usual_header_bytes) + repeated, file.size());
        bytes.append({index, start, file.size() - start});
    }
    account_for_lost(bytes.path(), "bytes", bytes.size() - lost_bytes, bytes.size(), info.warnings);
    if (const std::uint64_t spare = bytes.size() % layout.heap_bytes(); spare > 0)
        info.warnings.push_back(cut_warning(bytes.files().back(), layout.heap_samples > 1 ? "heap" : "sample", spare));

    auto recording =
        std::make_unique<PlainRecording>(std::move(bytes), std::move(info), layout.word, layout.complex, settings);
    recording->info.samples -= recording->info.samples % layout.heap_samples;
    if (!layout.is_plain())
        return std::make_unique<HeapRecording>(std::move(recording), layout);
    return recording;
}

Records dada_records(const File& file, const InputSettings& settings) {
    const TextHeader header = read_header(file);
    const Layout layout = layout_of(header, settings);
    return {header.count("HDR_SIZE", usual_header_bytes), layout.heap_bytes(), layout.heap_samples};
}

} // namespace ozma
