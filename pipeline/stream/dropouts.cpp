#include "pipeline/stream/dropouts.hpp"

#include <cstring>

namespace ozma {
namespace {

constexpr std::size_t least_constant_bytes = 64; // fewer may be equal by chance
// A clipped signal also holds the lowest code for a while. Every run of twice this is found.
constexpr std::size_t zero_block_bytes = 256;

bool repeats(std::span<const std::byte> bytes, std::size_t period) {
    return std::memcmp(bytes.data(), bytes.data() + period, bytes.size() - period) == 0;
}

// Floats that were multiplied by zero keep their signs.
bool are_zero_floats(std::span<const std::byte> bytes) {
    for (std::size_t at = 0; at < bytes.size(); at += sizeof(float)) {
        float value = 0;
        std::memcpy(&value, &bytes[at], sizeof value);
        if (value != 0)
            return false;
    }
    return true;
}

bool zero_bytes_are_silent(const fft::SampleFormat& format) {
    return format.bits > 2 && format.zero == 0;
}

void mark_zero_runs(std::vector<bool>& lost, std::size_t frame_bits, std::span<const std::byte> bytes) {
    for (std::size_t at = 0; at + zero_block_bytes <= bytes.size(); at += zero_block_bytes) {
        std::uint64_t word = 0;
        std::memcpy(&word, &bytes[at], sizeof word);
        if (word != 0 || !repeats(bytes.subspan(at, zero_block_bytes), 1))
            continue;
        // Noise has single zero bytes too, which must not cost the next frame.
        std::size_t begin = at;
        while (begin >= sizeof word && repeats(bytes.subspan(begin - sizeof word, sizeof word + 1), 1))
            begin -= sizeof word;
        std::size_t end = at + zero_block_bytes;
        while (end + sizeof word <= bytes.size() && repeats(bytes.subspan(end - 1, sizeof word + 1), 1))
            end += sizeof word;
        mark_frames(lost, frame_bits, begin, end);
        at = (end - 1) / zero_block_bytes * zero_block_bytes;
    }
}

} // namespace

void mark_frames(std::vector<bool>& lost, std::size_t frame_bits, std::size_t begin, std::size_t end) {
    for (std::size_t i = begin * 8 / frame_bits; i < lost.size() && i * frame_bits < end * 8; ++i)
        lost[i] = true;
}

void mark_dropouts(std::vector<bool>& lost, std::size_t frame_bits, std::span<const std::byte> bytes,
                   const RecordingInfo& info) {
    const std::size_t period = info.spectra ? sizeof(float) : 1;
    const std::size_t group_frames = frame_bits >= 8 * least_constant_bytes && frame_bits % 8 == 0
                                         ? 1
                                         : (least_constant_bytes + frame_bits - 1) / frame_bits * 8;
    const std::size_t group_bytes = group_frames * frame_bits / 8;
    for (std::size_t at = 0; at + group_bytes <= bytes.size(); at += group_bytes)
        if (const auto group = bytes.subspan(at, group_bytes);
            repeats(group, period) || (info.sample_format.bits == 32 && are_zero_floats(group)))
            mark_frames(lost, frame_bits, at, at + group_bytes);
    if (!zero_bytes_are_silent(info.sample_format))
        mark_zero_runs(lost, frame_bits, bytes);
}

} // namespace ozma
