// Compares results with double-precision FFTW.
#pragma once

#include "fft/plan.hpp"

#include <complex>
#include <functional>
#include <span>

namespace ozma {

/// |found - expected| / |expected|, by the L2 norm.
double relative_error(std::span<const float> found, std::span<const float> expected);

/// The larger error, or NaN if either is.
double worse(double a, double b);

/// Frames to transform.
struct Frames {
    fft::Transform transform;
    std::size_t count = 0;
    std::span<const std::byte> samples; ///< as random_frames() lays them out; there may be more
};

enum class Coverage : std::uint8_t {
    all,
    spread, ///< some frames, from the first to the last
};

/// Fetches one frame's bins: [stream][row][size].
using ReadSpectra = std::function<void(std::size_t frame, std::span<std::complex<float>> bins)>;

/// The relative L2 error of unscaled spectra; NaN if any bin is.
double spectra_error(const Frames& frames, const ReadSpectra& read, Coverage coverage,
                     fft::Direction direction = fft::Direction::forward);

} // namespace ozma
