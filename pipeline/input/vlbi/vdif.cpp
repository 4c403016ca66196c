// The VLBI Data Interchange Format.
#include "pipeline/core/number.hpp"
#include "pipeline/input/readers.hpp"
#include "pipeline/input/vlbi/vlbi_recording.hpp"

#include <fmt/core.h>

#include <bit>

namespace ozma {
namespace {

constexpr std::uint32_t edv_of_mark5b = 0xAB;

// Codes are offset binary. The scales are the customary ones, which bring well-set levels near unit variance.
fft::SampleFormat sample_format(const VdifHeader& header) {
    if (header.edv() == edv_of_mark5b && header.bits() <= 2 && !header.complex())
        return mark5b_samples(header.bits());
    fft::SampleFormat format{.bits = 16, .zero = 32767.5F};
    if (header.bits() == 1)
        format = fft::cs1;
    else if (header.bits() == 2)
        format = fft::four_levels(3.316505F);
    else if (header.bits() == 4)
        format = {.bits = 4, .zero = 8, .scale = 1 / 2.95F};
    else if (header.bits() == 8)
        format = {.bits = 8, .zero = 127.5F, .scale = 1 / 35.5F};
    format.complex = header.complex();
    return format;
}

// A recording may begin with frames that are all filler, headers included.
std::uint64_t first_header_offset(const File& file) {
    constexpr std::size_t most_filler_bytes = std::size_t{16} << 20;
    constexpr std::string_view filler = "\x44\x33\x22\x11\x44\x33\x22\x11";
    const std::string start = file.text(0, file.text(0, filler.size()) == filler ? most_filler_bytes : 0);
    std::size_t offset = 0;
    while (std::string_view(start).substr(offset).starts_with(filler))
        offset += filler.size();
    return offset;
}

// Whether the first frames' numbers fall more than once, which a new second would not explain.
bool is_scrambled(const File& file, std::size_t frame_bytes) {
    constexpr std::size_t frames = 16;
    std::size_t falls = 0;
    for (std::size_t i = 1; i < std::min<std::uint64_t>(frames, file.size() / frame_bytes); ++i)
        if (VdifHeader(file, i * frame_bytes).frame_number() < VdifHeader(file, (i - 1) * frame_bytes).frame_number())
            ++falls;
    return falls > 1;
}

VdifHeader first_layout(const File& file) {
    std::uint64_t offset = first_header_offset(file);
    VdifHeader header(file, offset);
    const std::size_t frame_bytes = header.frame_bytes();
    if (frame_bytes <= header.header_bytes() || offset + frame_bytes > file.size() || offset % frame_bytes != 0)
        throw InputError(file.path(), fmt::format("is not VDIF, or ends within its first frame: the frame claims {} "
                                                  "bytes, and the file has {}",
                                                  frame_bytes, file.size()));
    for (offset += frame_bytes; header.invalid() && offset + frame_bytes <= file.size(); offset += frame_bytes)
        header = VdifHeader(file, offset);
    if (header.invalid() || header.frame_bytes() != frame_bytes)
        throw InputError(file.path(), "has no valid VDIF frame");
    if (!std::has_single_bit(header.bits()) || header.bits() > 16)
        throw InputError(file.path(),
                         fmt::format("its VDIF header claims samples of {} bits, not 1, 2, 4, 8 or 16{}", header.bits(),
                                     is_scrambled(file, frame_bytes)
                                         ? ", and its frame numbers and threads are scrambled; it is damaged"
                                         : "; it is damaged, or of an unsupported kind"));
    return header;
}

} // namespace

// VDIF has no magic number. So a file counts as VDIF if a matching header, with another stamp, lies where the first
// header says that the next frame starts.
bool is_vdif(const File& file) {
    const VdifHeader first(file, 0);
    if (first.version() > 1 || first.frame_bytes() <= first.header_bytes() || 2 * first.frame_bytes() > file.size())
        return false;
    const VdifHeader second(file, first.frame_bytes());
    const bool next_frame = first.thread() != second.thread() || first.frame_number() != second.frame_number() ||
                            first.second() != second.second();
    return second.same_layout(first) && second.epoch() == first.epoch() && second.station() == first.station() &&
           next_frame && first.time_step_bits() <= 8 * first.frame_bytes() && second.second() - first.second() <= 1;
}

std::unique_ptr<Recording> open_vdif(std::vector<File> files, const InputSettings& settings) {
    const VdifHeader layout = first_layout(files.front());
    const Framing framing{layout, [](std::span<const std::byte> frame) { return VdifHeader(frame); }};
    auto recording =
        std::make_unique<VlbiRecording>(std::move(files), framing, sample_format(layout), settings.sample_rate_hz);
    const VlbiFrames& frames = recording->frames();
    recording->info.start_time =
        time_after(after_elapsed(layout.epoch(), frames.start_second()), frames.start_offset_s());
    return recording;
}

} // namespace ozma
