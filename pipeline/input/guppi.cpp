#include "pipeline/input/guppi.hpp"

#include "pipeline/error.hpp"
#include "pipeline/input/guppi_header.hpp"
#include "pipeline/input/lost_data.hpp"
#include "pipeline/number.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

namespace ozma {
namespace {

constexpr std::uint64_t direct_io_alignment = 512;

// What every block of one recording must agree on. A block is [channel][time][polarization].
struct BlockShape {
    std::uint64_t bytes = 0;
    std::uint64_t channels = 0;
    std::uint64_t polarizations = 0;
    std::uint64_t bits = 0;
    std::uint64_t overlap = 0; // samples at a block's end that the next block repeats
    std::optional<double> frequency_mhz;

    explicit BlockShape(const GuppiHeader& header)
        : bytes(header.count("BLOCSIZE")), channels(header.count("OBSNCHAN")),
          polarizations(header.count("NPOL") > 1 ? 2 : 1), // 4 counts real and imaginary parts
          bits(header.count("NBITS", 8)), overlap(header.count("OVERLAP", 0)), frequency_mhz(header.number("OBSFREQ")) {
    }

    [[nodiscard]] std::uint64_t sample_bits() const { return polarizations * 2 * bits; }
    [[nodiscard]] std::uint64_t channel_bytes() const { return bytes / channels; }
    [[nodiscard]] std::uint64_t overlap_bytes() const { return overlap * sample_bits() / 8; }
    [[nodiscard]] std::uint64_t advance_bytes() const { return channel_bytes() - overlap_bytes(); }
    [[nodiscard]] std::uint64_t advance_samples() const { return advance_bytes() * 8 / sample_bits(); }
    bool operator==(const BlockShape&) const = default;
};

struct Block {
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

void check_layout(const File& file, const GuppiHeader& header, const BlockShape& shape) {
    const auto require = [&](bool holds, const std::string& otherwise) {
        if (!holds)
            throw InputError(file.path(), otherwise);
    };
    const std::string packets = header.text("PKTFMT");
    require(packets != "SIMPLE" && packets != "VDIF", "blocks of PKTFMT " + packets + " are not supported");
    require(header.count("CHANMAJ", 0) == 0, "blocks in CHANMAJ order are not supported");
    require(shape.bits == 2 || shape.bits == 4 || shape.bits == 8 || shape.bits == 16,
            fmt::format("NBITS is {}, not 2, 4, 8 or 16", shape.bits));
    require(shape.channels > 0 && shape.channels <= max_streams / shape.polarizations,
            fmt::format("OBSNCHAN is {}, outside 1 to {}", shape.channels, max_streams / shape.polarizations));
    require(header.count("NANTS", 1) > 0 && shape.channels % header.count("NANTS", 1) == 0,
            "NANTS does not divide OBSNCHAN");
    require(shape.bytes > 0 && shape.bytes % shape.channels == 0 &&
                shape.channel_bytes() * 8 % shape.sample_bits() == 0,
            fmt::format("BLOCSIZE {} is not a whole number of samples of {} channels", shape.bytes, shape.channels));
    require(shape.overlap < shape.channel_bytes() * 8 / shape.sample_bits() &&
                shape.overlap * shape.sample_bits() % 8 == 0,
            fmt::format("OVERLAP {} is not a whole number of bytes shorter than a block", shape.overlap));
}

fft::SampleFormat sample_format(std::uint64_t bits) {
    if (bits == 2)
        return {.bits = 2, .high_bits_first = true, .levels = {3.335875F, 1, -1, -3.335875F}};
    return {.bits = static_cast<unsigned>(bits), .is_signed = true, .high_bits_first = bits < 8};
}

std::uint64_t samples_offset(const File& file, std::uint64_t header_offset, const GuppiHeader& header) {
    if (header.count("DIRECTIO", 0) == 0)
        return header_offset + header.bytes();
    const std::uint64_t padding = (direct_io_alignment - header.bytes() % direct_io_alignment) % direct_io_alignment;
    const std::uint64_t offset = header_offset + header.bytes() + padding;
    // setigen pads a header that is already aligned. Where the block would then end shows whether it did.
    const std::uint64_t padded_end = offset + direct_io_alignment + header.count("BLOCSIZE");
    const auto header_at = [&](std::uint64_t at) {
        return at == file.size() || GuppiHeader::starts_with_card(file.text(at, GuppiHeader::card_bytes));
    };
    const bool padded = padding == 0 && !header_at(padded_end - direct_io_alignment) && header_at(padded_end);
    return padded ? offset + direct_io_alignment : offset;
}

class Guppi final : public Recording {
public:
    explicit Guppi(std::vector<File> files)
        : files_(std::move(files)), header_(first_header(files_.front())), shape_(header_) {
        check_layout(files_.front(), header_, shape_);
        for (std::size_t file = 0; file < files_.size(); ++file)
            find_blocks(file);
        const std::uint64_t packet_step = number_blocks();

        info.sample_format = sample_format(shape_.bits);
        info.planes = shape_.channels;
        info.polarizations = shape_.polarizations;
        info.antennas = header_.count("NANTS", 1);
        if (!blocks_.empty())
            info.samples = (blocks_.back().number + 1) * shape_.advance_samples() + shape_.overlap;
        describe_band();
        info.start_time = start_time(packet_step);
    }

    // Where blocks overlap, the earlier one's samples are used.
    [[nodiscard]] std::vector<Gap> read(const ReadRequest& request) const override {
        const std::uint64_t end = request.offset + request.planes.front().size();
        const auto start_of = [&](const Block& block) { return block.number * shape_.advance_bytes(); };
        std::vector<Gap> gaps;
        for (std::uint64_t at = request.offset; at < end;) {
            const Block& block = *std::ranges::partition_point(
                blocks_, [&](const Block& b) { return start_of(b) + shape_.channel_bytes() <= at; });
            const bool lost = at < start_of(block);
            const std::uint64_t until = std::min(end, start_of(block) + (lost ? 0 : shape_.channel_bytes()));
            for (std::size_t plane = 0; plane < request.planes.size(); ++plane) {
                const std::uint64_t channel_offset =
                    block.offset + (request.first_plane + plane) * shape_.channel_bytes();
                if (lost)
                    gaps.push_back({plane, at - request.offset, until - request.offset});
                else
                    files_[block.file].read(channel_offset + at - start_of(block),
                                            request.planes[plane].subspan(at - request.offset, until - at));
            }
            at = until;
        }
        return gaps;
    }

private:
    void find_blocks(std::size_t index) {
        const File& file = files_[index];
        for (std::uint64_t offset = 0; offset < file.size();) {
            const std::optional<GuppiHeader> header = GuppiHeader::read(file, offset);
            if (header && BlockShape(*header) != shape_)
                throw InputError(file.path(), fmt::format("the block at byte {} differs in size or tuning from the "
                                                          "first; search different scans separately",
                                                          offset));
            const std::uint64_t samples = header ? samples_offset(file, offset, *header) : file.size();
            if (samples + shape_.bytes > file.size()) {
                info.warnings.push_back(
                    fmt::format("{}: ends within a block, after {} of its {} bytes; that block is left out",
                                file.path().string(), file.size() - std::min(samples, file.size()), shape_.bytes));
                return;
            }
            blocks_.push_back({.file = index, .offset = samples, .packet = header->count("PKTIDX", 0)});
            offset = samples + shape_.bytes;
            // With direct I/O, recorders pad a block of odd size as they do its header.
            if (header->count("DIRECTIO", 0) != 0 &&
                !GuppiHeader::starts_with_card(file.text(offset, GuppiHeader::card_bytes)))
                offset += (direct_io_alignment - shape_.bytes % direct_io_alignment) % direct_io_alignment;
        }
    }

    // Places the blocks in time, and returns how far PKTIDX advances in one block, or 0 if nothing shows that.
    // Recorders count packets in different ways, so the smallest step seen is taken as one block.
    std::uint64_t number_blocks() {
        std::uint64_t step = header_.count("PIPERBLK", 0);
        const bool stated = step > 0;
        for (std::size_t i = 1; i < blocks_.size() && !stated; ++i)
            if (blocks_[i].packet > blocks_[i - 1].packet)
                step = std::min(step > 0 ? step : std::numeric_limits<std::uint64_t>::max(),
                                blocks_[i].packet - blocks_[i - 1].packet);

        const bool counts = std::ranges::any_of(blocks_, [&](const Block& b) { return b.packet != blocks_[0].packet; });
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

    void describe_band() {
        const std::size_t antenna_channels = info.planes / info.antennas;
        if (const auto band_mhz = header_.number("OBSBW"))
            info.channel_step_hz = *band_mhz * 1e6 / real(antenna_channels);
        else if (const auto channel_mhz = header_.number("CHAN_BW"))
            info.channel_step_hz = *channel_mhz * 1e6;
        info.lower_sideband = info.channel_step_hz.value_or(0) < 0;
        if (shape_.frequency_mhz)
            info.center_frequency_hz = *shape_.frequency_mhz * 1e6;
        const double sample_s = header_.number("TBIN").value_or(0);
        info.sample_rate_hz =
            std::isnormal(sample_s) && sample_s > 0 ? 1 / sample_s : std::abs(info.channel_step_hz.value_or(0));
    }

    [[nodiscard]] std::optional<UtcTime> start_time(std::uint64_t packet_step) const {
        constexpr double mjd_of_unix_epoch = 40587;
        const double packet_samples =
            packet_step > 0 && (header_.count("PIPERBLK", 0) > 0 || header_.count("PKTSIZE", 0) == 0 ||
                                packet_step == shape_.advance_samples())
                ? real(shape_.advance_samples()) / real(packet_step)
                : real(header_.count("PKTSIZE", 0)) * 8 / real(shape_.channels * shape_.sample_bits());
        const double packets_s =
            info.sample_rate_hz > 0 ? real(header_.count("PKTIDX", 0)) * packet_samples / info.sample_rate_hz : 0;

        // Array recorders count packets from SYNCTIME, the others from the start of the scan.
        if (const double sync_s = header_.number("SYNCTIME").value_or(0); sync_s > 0)
            return time_from_mjd(mjd_of_unix_epoch + std::floor(sync_s / 86400), std::fmod(sync_s, 86400) + packets_s);
        return time_from_mjd(header_.number("STT_IMJD").value_or(0), header_.number("STT_SMJD").value_or(0) +
                                                                         header_.number("STT_OFFS").value_or(0) +
                                                                         packets_s);
    }

    std::vector<File> files_;
    GuppiHeader header_; // the first
    BlockShape shape_;
    std::vector<Block> blocks_;
};

} // namespace

bool is_guppi(const File& file) {
    const std::string start = file.text(0, 2 * GuppiHeader::card_bytes);
    return GuppiHeader::starts_with_card(start) && !start.starts_with("SIMPLE  =") && // that is FITS
           GuppiHeader::starts_with_card(std::string_view(start).substr(GuppiHeader::card_bytes));
}

std::unique_ptr<Recording> open_guppi(std::vector<File> files, const InputSettings& /*settings*/) {
    return std::make_unique<Guppi>(std::move(files));
}

} // namespace ozma
