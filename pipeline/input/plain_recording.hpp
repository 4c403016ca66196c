#pragma once

#include "pipeline/input/file_sequence.hpp"

#include <atomic>

namespace ozma {

/// How a file stores one real number. An integer code stands for (code - zero) * scale.
struct Word {
    enum class Kind : std::uint8_t { unsigned_integer, signed_integer, floating };

    Kind kind = Kind::floating;
    unsigned bits = 32; ///< 8, 16, 24 or 32 for an integer; 32 or 64 for a float
    bool big_endian = false;
    double zero = 0;
    double scale = 1;

    bool operator==(const Word&) const = default;
};

/// Zeroes each NaN and infinity, since one would spread over its whole spectrum and from there into the sums. Returns
/// whether there were any.
bool zero_non_finite_floats(std::span<std::byte> bytes);

inline constexpr std::string_view non_finite_warning = "some samples are NaN or infinite, and were taken as zero";

/// One channel group of bare samples. Words that the kernels read go to them as they are; others are widened to floats.
/// NaN and infinity are read as zero.
class PlainRecording : public Recording {
public:
    /// `described` lacks only the sample format and the length.
    PlainRecording(FileSequence bytes, RecordingInfo described, const Word& word, bool complex,
                   const InputSettings& settings);
    PlainRecording(FileSequence bytes, RecordingInfo described, const fft::SampleFormat& format);

    [[nodiscard]] std::vector<Gap> read(const ReadRequest& request) const override;
    [[nodiscard]] std::vector<std::string> warnings_from_reading() const override;

private:
    FileSequence bytes_;
    std::optional<Word> foreign_word_;
    mutable std::atomic<bool> met_non_finite_ = false;
};

} // namespace ozma
