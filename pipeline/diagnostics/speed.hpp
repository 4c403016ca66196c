// Times transforms on random samples that are already on the device.
#pragma once

#include "fft/device.hpp"
#include "fft/transform.hpp"

#include <functional>
#include <span>
#include <string>

namespace ozma {

/// Seconds per call of `launch`, by the host's clock around back-to-back calls and `finish`: the median of 7 rounds,
/// after a warm-up.
double seconds_per_launch(
    const std::function<void()>& launch, const std::function<void()>& finish = [] {});

struct Speed {
    double seconds_per_frame = 0;
    double error = 0; ///< relative L2, of the last frames or of the sums, against double-precision FFTW
    std::string layout{};
};

/// A batch of random samples, with room for their spectra.
class DeviceBatch {
public:
    DeviceBatch(const fft::Device& device, const fft::Transform& transform, std::size_t frames);

    /// Times `launch`, which enqueues the batch's forward transform, and checks what it leaves in `output`.
    Speed time(const std::function<void()>& launch);

    cl::CommandQueue queue;
    std::vector<std::byte> samples;
    cl::Buffer input;
    cl::Buffer output;

private:
    fft::Transform transform_;
    std::size_t frames_;
};

/// The relative L2 error of the last few spectra of a batch. `read` fetches their bytes, from an offset.
double batch_error(const fft::Transform& transform, std::span<const std::byte> samples, std::size_t frames,
                   const std::function<void(std::size_t, std::span<std::byte>)>& read);

/// Samples to complex spectra.
Speed time_transform(fft::Device& device, const fft::Transform& transform, std::size_t frames);

/// Samples to sums and peaks, with the launches, the tile size and the threshold of the peaks search.
Speed time_peaks(fft::Device& device, const fft::Transform& transform);

/// A copy of complex float frames on the device, which no transform that stores its spectra can beat.
double copy_seconds_per_frame(const fft::Device& device, std::size_t size, std::size_t frames);

/// FFTW's bare complex float transform on one core, in cache, with its best plan.
double fftw_seconds_per_frame(std::size_t size);

} // namespace ozma
