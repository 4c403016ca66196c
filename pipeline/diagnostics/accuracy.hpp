// Measures a device's errors against double-precision FFTW.
#pragma once

#include "fft/plan.hpp"
#include "pipeline/diagnostics/reference.hpp"

#include <optional>
#include <string>

namespace ozma {

/// The most relative L2 error that a transform of this size may have.
double error_bound(std::size_t size);

/// For sums of thousands of powers, whose rounding grows with their length.
inline constexpr double long_sums_bound = 1e-4;

/// For powers after a chirp, whose sines are less exact than the transform.
inline constexpr double chirp_bound = 5e-6;

struct Accuracy {
    std::string layout;
    double error = 0; ///< relative L2; NaN if any output is

    [[nodiscard]] bool within(double bound) const { return error <= bound; }
};

/// The worst error on random samples, forward and inverse, out of place and, where the format allows, in place.
Accuracy measure_transform(fft::Device& device, const fft::Transform& transform, std::optional<std::size_t> batch = {},
                           const fft::Planning& planning = {});

/// The error of random real samples that went to bins and back, and the layout of the way back. It is that of two
/// transforms.
Accuracy measure_real_round_trip(fft::Device& device, std::size_t size);

/// The worst error of the fused kernel's sums and peaks. Squaring doubles a transform's error.
Accuracy measure_power(const std::shared_ptr<fft::Device>& device, const fft::Transform& transform,
                       std::optional<std::size_t> batch = {});

/// The worst error of the powers and peaks of one stream's frames under several chirps.
Accuracy measure_chirps(fft::Device& device, fft::Transform transform);

struct Loader {
    std::string name;
    fft::Transform transform;
};

/// One transform of `size` for each way in which recordings store their samples.
std::vector<Loader> all_loaders(std::size_t size);

/// Transforms of `points` in the shapes and storage that only the library's users ask for.
std::vector<Loader> all_arrangements(std::size_t points);

} // namespace ozma
