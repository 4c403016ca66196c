// Measures a device's errors against double-precision FFTW.
#pragma once

#include "fft/plan.hpp"

#include <complex>
#include <optional>
#include <span>
#include <string>

namespace ozma {

/// The most relative L2 error that a transform of this size may have.
double error_bound(std::size_t size);

/// |found - expected| / |expected|, by the L2 norm.
double relative_error(std::span<const float> found, std::span<const float> expected);

/// The relative L2 error of forward `spectra`, [frame][stream][size], of packed `samples`.
double spectra_error(const fft::Transform& transform, std::span<const std::byte> samples,
                     std::span<const std::complex<float>> spectra);

struct Accuracy {
    std::string layout;
    double error = 0; ///< relative L2; NaN if any output is

    [[nodiscard]] bool within(double bound) const { return error <= bound; }
};

/// The worst error on random samples, forward and inverse, out of place and, where the format allows, in place.
Accuracy measure_transform(fft::Device& device, const fft::Transform& transform, std::optional<std::size_t> batch = {});

/// The worst error of the fused kernel's sums and peaks. Squaring doubles a transform's error.
Accuracy measure_power(const std::shared_ptr<fft::Device>& device, const fft::Transform& transform,
                       std::optional<std::size_t> batch = {});

struct Loader {
    std::string name;
    fft::Transform transform;
};

/// One transform of `size` for each way in which recordings store their samples.
std::vector<Loader> all_loaders(std::size_t size);

} // namespace ozma
