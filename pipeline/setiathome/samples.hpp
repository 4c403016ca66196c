#pragma once

#include "pipeline/setiathome/unit.hpp"

#include <complex>
#include <span>

namespace ozma::multibeam {

using Samples = std::vector<std::complex<float>>;

/// SETI@home's baseline smoothing: each chunk's spectrum is divided by the square root of its running mean power.
Samples smoothed(const Unit& unit, Samples samples);

/// For each frame of `bins` samples, 1 / the mean power of its spectrum, or 0 for silence. Dechirping does not change
/// that mean, so the weights serve every chirp rate.
std::vector<float> frame_weights(std::span<const std::complex<float>> samples, std::size_t bins);

} // namespace ozma::multibeam
