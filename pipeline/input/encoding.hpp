// Whether integer samples are signed. Headers often do not say, or say it wrongly, but the samples show it.
//
// The codes of n bits lie on a circle, which a reading cuts open: an unsigned one between 2^n - 1 and 0, and two's
// complement halfway round. Noise is a hump on that circle. A cut through the hump throws neighbouring values to
// opposite ends of the range, which buries every signal.
#pragma once

#include "pipeline/input/recording.hpp"

#include <functional>

namespace ozma {

using ReadBytes = std::function<void(std::uint64_t offset, std::span<std::byte>)>;

/// Up to 256 KiB, in pieces of whole records that are spread evenly over `size` bytes.
std::vector<std::byte> probe_bytes(std::uint64_t size, std::size_t record_bytes, const ReadBytes& read);
/// The same, of a recording's middle channel group. Lost bytes are zero.
std::vector<std::byte> probe_bytes(const Recording& recording);

/// Some stored integers, in the order of the file.
class Codes {
public:
    /// Integers of fewer than 4 bits show nothing about their encoding, and are ignored.
    Codes(std::span<const std::byte> packed, unsigned bits, bool big_endian = false);

    /// The encoding that keeps the noise in one piece, if the other one plainly cuts through it.
    [[nodiscard]] std::optional<Encoding> evident_encoding() const;
    /// Whether the noise never passes through zero, judged from enough codes to be sure.
    [[nodiscard]] bool stay_clear_of_zero() const;
    /// The median distance round the circle between neighbours that differ.
    [[nodiscard]] std::uint64_t typical_step() const { return typical_step_; }

private:
    /// How many codes lie within some distance of a cut, on each side.
    struct Sides {
        std::size_t below = 0;
        std::size_t above = 0;

        [[nodiscard]] std::size_t fewer() const { return std::min(below, above); }
    };

    [[nodiscard]] std::size_t count_in(std::uint64_t first, std::uint64_t end) const;
    [[nodiscard]] Sides beside(std::uint64_t cut, std::uint64_t reach) const;
    [[nodiscard]] bool flow_across(std::uint64_t cut) const;

    std::uint64_t range_;
    std::vector<std::uint32_t> values_;
    std::uint64_t typical_step_ = 1;
};

inline Encoding encoding_of(bool is_signed) {
    return is_signed ? Encoding::twos_complement : Encoding::offset_binary;
}

/// Chooses the encoding: the user's setting first, then what is `evident` from the samples, then what the format has
/// `stated`. Returns whether the integers are signed, and notes in `info` if the format was overruled.
bool settle_encoding(Encoding stated, std::optional<Encoding> evident, const InputSettings& settings,
                     RecordingInfo& info);

} // namespace ozma
