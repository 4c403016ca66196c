#pragma once

#include "pipeline/input/vlbi/frames.hpp"

namespace ozma {

/// Frames with time stamps, as VDIF and Mark5B have them. Each thread is a channel group.
class VlbiRecording final : public Recording {
public:
    /// Leaves the start time to the caller, since the formats count it differently. Throws InputError.
    VlbiRecording(std::vector<File> files, Framing framing, const fft::SampleFormat& format,
                  std::optional<double> sample_rate_hz);

    [[nodiscard]] const VlbiFrames& frames() const { return frames_; }
    [[nodiscard]] std::vector<Gap> read(const ReadRequest& request) const override;

private:
    VlbiFrames frames_;
};

/// Mark5B's real samples of 1 or 2 bits, which VDIF frames may carry too.
fft::SampleFormat mark5b_samples(unsigned bits);

} // namespace ozma
