// Times transforms on random samples, and checks what they give.
#pragma once

#include "fft/power_plan.hpp"
#include "pipeline/diagnostics/device_batch.hpp"

#include <string>

namespace ozma {

/// Seconds per call of `launch`, by the host's clock around back-to-back calls and `finish`: the median of 7 rounds,
/// after a warm-up.
double seconds_per_launch(
    const std::function<void()>& launch, const std::function<void()>& finish = [] {});

struct Speed {
    double seconds_per_frame = 0;
    double error = 0; ///< relative L2, against double-precision FFTW
    std::string layout{};
};

/// Enough frames for a timing: more than fill the device and, on a GPU, far more than its caches hold.
std::size_t usual_batch(const fft::Device& device, const fft::Transform& transform);

/// Times `launch`, which enqueues the batch's transform out of place.
Speed time_launches(const DeviceBatch& batch, const std::function<void()>& launch);

/// Samples on the device to complex spectra there, with `layout` or else the one that a plan takes.
Speed time_transform(fft::Device& device, const DeviceBatch& batch, const std::optional<fft::Layout>& layout = {});

/// The time to copy as many complex floats as the batch's spectra, which no transform of floats can beat.
double copy_seconds_per_frame(const fft::Device& device, const DeviceBatch& batch);

struct TransferSpeed {
    Speed transform;                   ///< an upload, the transform and a download, one after another
    double copy_seconds_per_frame = 0; ///< the same without the transform
};

/// From pinned host memory and back.
TransferSpeed time_with_transfers(fft::Device& device, const Frames& frames);

/// The spectra in a full tile of a long search.
std::size_t tile_frames(const fft::Transform& transform);

/// Random samples on a device, for the launches and the threshold of the peaks search.
class PeaksBatch {
public:
    PeaksBatch(const fft::Device& device, const fft::Transform& transform, std::size_t frames);

    /// The error is the worse of the sums' and the peaks'.
    Speed time(fft::Device& device, const std::optional<fft::Layout>& layout = {}) const;
    /// The time to copy the samples.
    [[nodiscard]] double copy_seconds_per_frame(const fft::Device& device) const;

private:
    fft::Transform transform_;
    fft::Band band_;
    fft::PowerBatch batch_;
    std::vector<float> sums_; // as expected
    std::vector<float> peaks_;
};

/// FFTW's bare complex float transform on one core, of one frame over and over, with its best plan.
double fftw_seconds_per_frame(const fft::Transform& transform);

} // namespace ozma
