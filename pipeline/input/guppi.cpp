// GUPPI RAW, as GUPPI, PUPPI, VEGAS and Breakthrough Listen write it.
#include "pipeline/core/error.hpp"
#include "pipeline/core/names.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/input/lost_data.hpp"
#include "pipeline/input/overrides.hpp"
#include "pipeline/input/readers.hpp"
#include "pipeline/input/records.hpp"
#include "pipeline/input/sky_position.hpp"
#include "pipeline/input/text_header.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace ozma {
namespace {

// The 80-character cards before each block of a GUPPI RAW file.
class GuppiHeader : public TextHeader {
public:
    static constexpr std::size_t card_bytes = 80;

    // Empty if the file ends within the header. Throws InputError if there is no header at `offset`.
    static std::optional<GuppiHeader> read(const File& file, std::uint64_t offset);

    // Whether `text` starts with a card of the form NAME = VALUE.
    static bool starts_with_card(std::string_view text);

    // Through the END card, without padding.
    [[nodiscard]] std::size_t bytes() const { return bytes_; }

private:
    using TextHeader::TextHeader;

    std::size_t bytes_ = 0;
};

constexpr std::size_t max_cards = 4096;
constexpr std::size_t cards_per_read = 128;

// A quoted value ends at its closing quote, a bare one at a comment.
std::string_view card_value(std::string_view card) {
    const std::string_view value = trimmed(card.substr(9));
    if (value.starts_with('\''))
        return trimmed(value.substr(1, value.find('\'', 1) - 1));
    return trimmed(value.substr(0, value.find('/')));
}

bool is_printable(char c) {
    return c >= ' ' && c <= '~';
}

bool GuppiHeader::starts_with_card(std::string_view text) {
    return text.size() >= card_bytes && text[8] == '=' && std::ranges::all_of(text.substr(0, card_bytes), is_printable);
}

std::optional<GuppiHeader> GuppiHeader::read(const File& file, std::uint64_t offset) {
    GuppiHeader header(file.path());
    std::string cards;
    for (std::size_t index = 0; index < max_cards; ++index) {
        if (index % cards_per_read == 0)
            cards = file.text(offset + header.bytes_, cards_per_read * card_bytes);
        const std::string_view card = std::string_view(cards).substr(index % cards_per_read * card_bytes, card_bytes);
        if (card.size() < card_bytes)
            return std::nullopt;
        if (index == 0 && !starts_with_card(card))
            throw InputError(file.path(), fmt::format("has no GUPPI RAW header at byte {}; it is damaged there, or "
                                                      "of another format",
                                                      offset));
        header.bytes_ += card_bytes;
        if (card.starts_with("END "))
            return header;
        if (card[8] == '=')
            header.add(trimmed(card.substr(0, 8)), card_value(card));
    }
    throw InputError(file.path(), fmt::format("the header at byte {} has no END within {} cards", offset, max_cards));
}

constexpr std::uint64_t direct_io_alignment = 512;
constexpr std::uint64_t max_block_bytes = std::uint64_t{1} << 40;

// What every block of one recording must agree on. A block is [channel][time][polarization], so that each channel is
// a channel group, or else one channel group of [time][channel][polarization].
struct BlockShape {
    std::uint64_t bytes = 0;
    std::uint64_t channels = 0;
    std::uint64_t polarizations = 0;
    std::uint64_t bits = 0;
    std::uint64_t overlap = 0; // samples at a block's end that the next block repeats
    std::optional<double> frequency_mhz;
    std::optional<double> sample_s;
    bool time_first = false;

    BlockShape(const GuppiHeader& header, const InputSettings& settings)
        : bytes(header.count("BLOCSIZE")), channels(header.count("OBSNCHAN")),
          polarizations(header.count("NPOL") > 1 ? 2 : 1), // 4 counts real and imaginary parts
          bits(header.count("NBITS", 8)), overlap(header.count("OVERLAP", 0)),
          frequency_mhz(stated_frequency(settings, [&] { return header.number("OBSFREQ"); })),
          sample_s(stated_rate(settings, [&] { return header.number("TBIN"); })),
          time_first(header.text("PKTFMT") == "SIMPLE" || header.count("CHANMAJ", 0) != 0) {}

    [[nodiscard]] std::uint64_t channel_groups() const { return time_first ? 1 : channels; }
    [[nodiscard]] std::uint64_t step_bits() const { return channels / channel_groups() * polarizations * 2 * bits; }
    [[nodiscard]] std::uint64_t group_bytes() const { return bytes / channel_groups(); }
    [[nodiscard]] std::uint64_t overlap_bytes() const { return overlap * step_bits() / 8; }
    [[nodiscard]] std::uint64_t advance_bytes() const { return group_bytes() - overlap_bytes(); }
    [[nodiscard]] std::uint64_t advance_samples() const { return advance_bytes() * 8 / step_bits(); }
    bool operator==(const BlockShape&) const = default;
};

struct RawBlock {
    std::size_t file = 0;
    std::uint64_t offset = 0; // of its samples
    std::uint64_t packet = 0; // PKTIDX
    std::uint64_t number = 0; // on the time axis, lost blocks included
};

GuppiHeader first_header(const File& file) {
    if (auto header = GuppiHeader::read(file, 0))
        return *header;
    throw InputError(file.path(), "ends within its first GUPPI RAW header");
}

void check_layout(const GuppiHeader& header, const BlockShape& shape) {
    header.require(header.text("PKTFMT") != "VDIF", "blocks of PKTFMT VDIF are not supported");
    header.require(shape.bytes <= max_block_bytes, fmt::format("BLOCSIZE is {}, over the limit of 1 TiB", shape.bytes));
    header.require(shape.bits == 2 || shape.bits == 4 || shape.bits == 8 || shape.bits == 16,
                   fmt::format("NBITS is {}, not 2, 4, 8 or 16", shape.bits));
    header.require(shape.channels > 0 && shape.channels <= max_streams / shape.polarizations,
                   fmt::format("OBSNCHAN is {}, outside 1 to {}", shape.channels, max_streams / shape.polarizations));
    header.require(header.count("NANTS", 1) > 0 && shape.channels % header.count("NANTS", 1) == 0,
                   "NANTS does not divide OBSNCHAN");
    header.require(
        shape.bytes > 0 && shape.bytes % shape.channel_groups() == 0 &&
            shape.group_bytes() * 8 % shape.step_bits() == 0,
        fmt::format("BLOCSIZE {} is not a whole number of samples of {} channels", shape.bytes, shape.channels));
    header.require(shape.overlap < shape.group_bytes() * 8 / shape.step_bits() &&
                       shape.overlap * shape.step_bits() % 8 == 0,
                   fmt::format("OVERLAP {} is not a whole number of bytes shorter than a block", shape.overlap));
}

fft::SampleFormat guppi_samples(std::uint64_t bits) {
    if (bits == 2)
        return {.bits = 2, .high_bits_first = true, .levels = {3.335875F, 1, -1, -3.335875F}};
    return {.bits = static_cast<unsigned>(bits), .is_signed = true, .high_bits_first = bits < 8};
}

std::uint64_t direct_io_padding(const GuppiHeader& header, std::uint64_t bytes) {
    return header.count("DIRECTIO", 0) == 0 ? 0 : -bytes % direct_io_alignment;
}

bool has_card_at(const File& file, std::uint64_t offset) {
    return GuppiHeader::starts_with_card(file.text(offset, GuppiHeader::card_bytes));
}

std::uint64_t samples_offset(const File& file, std::uint64_t header_offset, const GuppiHeader& header) {
    if (header.count("DIRECTIO", 0) == 0)
        return header_offset + header.bytes();
    const std::uint64_t padding = direct_io_padding(header, header.bytes());
    const std::uint64_t offset = header_offset + header.bytes() + padding;
    // setigen pads a header that is already aligned. Where the block would then end shows whether it did.
    const std::uint64_t padded_end = offset + direct_io_alignment + header.count("BLOCSIZE");
    const auto header_at = [&](std::uint64_t at) { return at == file.size() || has_card_at(file, at); };
    const bool padded = padding == 0 && !header_at(padded_end - direct_io_alignment) && header_at(padded_end);
    return padded ? offset + direct_io_alignment : offset;
}

class Guppi final : public Recording {
public:
    Guppi(std::vector<File> files, const InputSettings& settings)
        : files_(std::move(files)), header_(first_header(files_.front())), shape_(header_, settings) {
        check_layout(header_, shape_);
        for (std::size_t file = 0; file < files_.size(); ++file)
            find_blocks(file, settings);
        const std::uint64_t packet_step = number_blocks();

        info.sample_format = guppi_samples(shape_.bits);
        info.channel_groups = shape_.channel_groups();
        info.group_channels = shape_.channels / shape_.channel_groups();
        info.polarizations = shape_.polarizations;
        info.antennas = header_.count("NANTS", 1);
        if (!blocks_.empty())
            info.samples = (blocks_.back().number + 1) * shape_.advance_samples() + shape_.overlap;
        info.source = {header_.text("SRC_NAME"), from_sexagesimal(header_.text("RA_STR")),
                       from_sexagesimal(header_.text("DEC_STR")), telescope_id_of(header_.text("TELESCOP"))};
        if (const auto ra_deg = to_number<double>(header_.text("RA")); ra_deg && !position_of(info.source)) {
            info.source.ra_hours = *ra_deg / 15;
            info.source.dec_degrees = to_number<double>(header_.text("DEC"));
        }
        describe_band(settings);
        info.start_time = stated_time(settings, [&] { return start_time(packet_step); });
    }

    // Where blocks overlap, the earlier one's samples are used.
    [[nodiscard]] std::vector<Gap> read(const ReadRequest& request) const override {
        const std::uint64_t end = request.end();
        const auto start_of = [&](const RawBlock& block) { return block.number * shape_.advance_bytes(); };
        std::vector<Gap> gaps;
        for (std::uint64_t at = request.offset; at < end;) {
            const RawBlock& block = *std::ranges::partition_point(
                blocks_, [&](const RawBlock& b) { return start_of(b) + shape_.group_bytes() <= at; });
            const bool lost = at < start_of(block);
            const std::uint64_t until = std::min(end, start_of(block) + (lost ? 0 : shape_.group_bytes()));
            for (std::size_t i = 0; i < request.channel_groups.size(); ++i) {
                const std::uint64_t group_offset = block.offset + request.channel_groups[i] * shape_.group_bytes();
                if (lost)
                    gaps.push_back({i, at - request.offset, until - request.offset});
                else
                    files_[block.file].read(group_offset + at - start_of(block),
                                            request.buffers[i].subspan(at - request.offset, until - at));
            }
            at = until;
        }
        return gaps;
    }

    [[nodiscard]] GuppiStep step() const {
        const bool counts = !blocks_.empty() && blocks_.back().packet != blocks_.front().packet;
        return {shape_.advance_samples(), counts ? packets_per_block() : 0};
    }

private:
    void find_blocks(std::size_t index, const InputSettings& settings) {
        const File& file = files_[index];
        for (std::uint64_t offset = 0; offset < file.size();) {
            if (const std::string card = file.text(offset, GuppiHeader::card_bytes);
                offset > 0 && card.size() == GuppiHeader::card_bytes && !GuppiHeader::starts_with_card(card)) {
                info.warnings.push_back(fmt::format("{}: has no header at byte {}, so its last {} bytes are left out",
                                                    file.path().string(), offset, file.size() - offset));
                return;
            }
            const std::optional<GuppiHeader> header = GuppiHeader::read(file, offset);
            if (header && BlockShape(*header, settings) != shape_)
                throw InputError(file.path(), fmt::format("the block at byte {} differs in size or tuning from the "
                                                          "first; search different scans separately",
                                                          offset));
            if (header && offset == 0 && header->text("SRC_NAME") != header_.text("SRC_NAME"))
                throw InputError(file.path(), "is of another source than the first file; search each scan separately");
            const std::uint64_t samples = header ? samples_offset(file, offset, *header) : file.size();
            if (samples > file.size() || shape_.bytes > file.size() - samples) {
                info.warnings.push_back(
                    fmt::format("{}: ends within a block, after {} of its {} bytes; that block is left out",
                                file.path().string(), file.size() - std::min(samples, file.size()), shape_.bytes));
                return;
            }
            blocks_.push_back({.file = index, .offset = samples, .packet = header->count("PKTIDX", 0)});
            offset = samples + shape_.bytes;
            // With direct I/O, recorders pad a block of odd size as they do its header.
            if (const std::uint64_t padding = direct_io_padding(*header, shape_.bytes);
                padding > 0 && !has_card_at(file, offset))
                offset += padding;
        }
    }

    // How far PKTIDX advances in one block, or 0 if nothing shows that. Recorders count in different ways, and setigen
    // counts samples whatever PKTSIZE says. So the advance that PKTSIZE implies is used only if the common step between
    // blocks is a small multiple of it.
    [[nodiscard]] std::uint64_t packets_per_block() const {
        constexpr std::uint64_t most_blocks_in_a_step = 16;
        if (const std::uint64_t stated = header_.count("PIPERBLK", 0); stated > 0)
            return stated;
        std::uint64_t step = 0;
        for (std::size_t i = 1; i < blocks_.size(); ++i)
            if (blocks_[i].packet > blocks_[i - 1].packet)
                step = std::gcd(step, blocks_[i].packet - blocks_[i - 1].packet);
        const std::uint64_t block_bytes = shape_.advance_bytes() * shape_.channel_groups();
        const std::uint64_t packet_bytes = header_.count("PKTSIZE", 0);
        if (step == 0 || packet_bytes == 0 || block_bytes % packet_bytes != 0 || step == shape_.advance_samples())
            return step;
        const std::uint64_t by_size = block_bytes / packet_bytes;
        return step % by_size == 0 && step / by_size <= most_blocks_in_a_step ? by_size : step;
    }

    // Places the blocks in time, and returns packets_per_block().
    std::uint64_t number_blocks() {
        const std::uint64_t step = packets_per_block();
        const bool counts =
            std::ranges::any_of(blocks_, [&](const RawBlock& b) { return b.packet != blocks_[0].packet; });
        for (std::size_t i = 1; i < blocks_.size(); ++i) {
            const std::uint64_t before = blocks_[i - 1].packet;
            const std::uint64_t packet = blocks_[i].packet;
            if (counts && (packet <= before || step == 0 || (packet - before) % step != 0))
                throw InputError(files_[blocks_[i].file].path(),
                                 fmt::format("PKTIDX goes from {} to {}, which does not continue the scan; give one "
                                             "scan's files, in order",
                                             before, packet));
            blocks_[i].number = counts ? (packet - blocks_[0].packet) / step : i;
        }
        if (!blocks_.empty())
            account_for_lost(files_.front().path(), "blocks", blocks_.size(), blocks_.back().number + 1, info.warnings);
        return step;
    }

    void describe_band(const InputSettings& settings) {
        const std::size_t antenna_channels = info.channels() / info.antennas;
        if (const auto band_mhz = stated_band(settings, [&] { return header_.number("OBSBW"); }))
            info.set_channel_step(*band_mhz * 1e6 / to_double(antenna_channels));
        else if (const auto channel_mhz = stated_band(settings, [&] { return header_.number("CHAN_BW"); }))
            info.set_channel_step(*channel_mhz * 1e6);
        if (shape_.frequency_mhz)
            info.center_frequency_hz = *shape_.frequency_mhz * 1e6;
        const double sample_s = shape_.sample_s.value_or(0);
        info.sample_rate_hz = std::isnormal(sample_s) && sample_s > 0
                                  ? 1 / sample_s
                                  : settings.sample_rate_hz.value_or(std::abs(info.channel_step_hz.value_or(0)));
    }

    [[nodiscard]] std::optional<UtcTime> start_time(std::uint64_t packet_step) const {
        constexpr double mjd_of_unix_epoch = 40587;
        const double packet_samples =
            packet_step > 0 && (header_.count("PIPERBLK", 0) > 0 || header_.count("PKTSIZE", 0) == 0 ||
                                packet_step == shape_.advance_samples())
                ? to_double(shape_.advance_samples()) / to_double(packet_step)
                : to_double(header_.count("PKTSIZE", 0)) * 8 / to_double(shape_.channel_groups() * shape_.step_bits());
        const auto seconds_since = [&](std::uint64_t packet) {
            const double packets = to_double(header_.count("PKTIDX", 0)) - to_double(packet);
            return info.sample_rate_hz > 0 ? packets * packet_samples / info.sample_rate_hz : 0;
        };
        // Array recorders count packets from SYNCTIME. The others stamp the scan's start when they reach PKTSTART.
        if (const double sync_s = header_.number("SYNCTIME").value_or(0); sync_s > 0)
            return time_from_mjd(mjd_of_unix_epoch + std::floor(sync_s / 86400),
                                 std::fmod(sync_s, 86400) + seconds_since(0));
        const double stamp_s = header_.number("STT_SMJD").value_or(0) + header_.number("STT_OFFS").value_or(0);
        return time_from_mjd(header_.number("STT_IMJD").value_or(0),
                             stamp_s + seconds_since(header_.count("PKTSTART", 0)));
    }

    std::vector<File> files_;
    GuppiHeader header_; // the first
    BlockShape shape_;
    std::vector<RawBlock> blocks_;
};

} // namespace

std::vector<std::filesystem::path> guppi_sequence(const std::filesystem::path& path) {
    constexpr std::string_view first_ending = "0000.raw";
    constexpr unsigned numbers = 10000;
    constexpr unsigned most_missing = 100; // in a row
    const std::string name = path.string();
    std::vector sequence{path};
    if (std::error_code ignored;
        !name.ends_with(".0000.raw") || !is_regular_file(path, ignored) || !is_guppi(File(path)))
        return sequence;
    for (unsigned number = 1, last = 0; number < numbers && number <= last + most_missing; ++number)
        if (const std::string next =
                fmt::format("{}{:04}.raw", name.substr(0, name.size() - first_ending.size()), number);
            is_there(next)) {
            sequence.emplace_back(next);
            last = number;
        }
    return sequence;
}

bool is_guppi(const File& file) {
    const std::string start = file.text(0, 2 * GuppiHeader::card_bytes);
    return GuppiHeader::starts_with_card(start) &&
           GuppiHeader::starts_with_card(std::string_view(start).substr(GuppiHeader::card_bytes));
}

std::unique_ptr<Recording> open_guppi(std::vector<File> files, const InputSettings& settings) {
    return std::make_unique<Guppi>(std::move(files), settings);
}

std::optional<GuppiExtent> guppi_extent(const File& file, std::uint64_t offset, std::uint64_t padding) {
    const std::uint64_t first = has_card_at(file, offset) ? offset : offset + padding;
    const std::optional<GuppiHeader> header = GuppiHeader::read(file, first);
    if (!header)
        return std::nullopt;
    const std::uint64_t bytes = header->count("BLOCSIZE");
    const std::uint64_t end = samples_offset(file, first, *header) + bytes;
    const bool may_be_padded = header->count("DIRECTIO", 0) != 0 && header->bytes() % direct_io_alignment == 0;
    return GuppiExtent{first, end,
                       may_be_padded ? first + header->bytes() + bytes + direct_io_alignment + GuppiHeader::card_bytes
                                     : end,
                       direct_io_padding(*header, bytes), header->count("PKTIDX", 0)};
}

GuppiStep guppi_step(const Recording& recording) {
    return dynamic_cast<const Guppi&>(recording).step();
}

} // namespace ozma
