#include "pipeline/stream/dropouts.hpp"

#include "pipeline/input/zero_runs.hpp"

#include <bit>
#include <cstring>

namespace ozma {
namespace {

constexpr std::size_t least_constant_bytes = 64; // fewer may be equal by chance

// The first byte nearly always tells, and a tile of short frames asks a hundred thousand times.
bool repeats(std::span<const std::byte> bytes, std::size_t period) {
    return bytes[0] == bytes[period] && std::memcmp(bytes.data(), bytes.data() + period, bytes.size() - period) == 0;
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

} // namespace

void mark_frames(std::vector<bool>& lost, std::size_t frame_bits, std::size_t begin, std::size_t end) {
    for (std::size_t i = begin * 8 / frame_bits; i < lost.size() && i * frame_bits < end * 8; ++i)
        lost[i] = true;
}

void mark_dropouts(std::vector<bool>& lost, std::size_t frame_bits, std::span<const std::byte> bytes,
                   const RecordingInfo& info) {
    if (const unsigned bits = info.sample_format.bits; info.spectra && bits < 32) { // wide enough, and whole bytes
        for (std::size_t i = 0; i < bytes.size() * 8 / frame_bits; ++i) {
            const std::span<const std::byte> frame = bytes.subspan(i * frame_bits / 8, frame_bits / 8);
            const auto first = std::to_integer<std::uint8_t>(frame.front());
            lost[i] = lost[i] || (std::rotl(first, static_cast<int>(bits)) == first && repeats(frame, (bits + 7) / 8));
        }
        return;
    }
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
        for (const Gap& run : find_zero_runs(bytes, info.sample_format.bits))
            mark_frames(lost, frame_bits, run.begin, run.end);
}

} // namespace ozma
