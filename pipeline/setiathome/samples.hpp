#pragma once

#include "pipeline/setiathome/unit.hpp"

#include <complex>
#include <span>

namespace ozma::multibeam {

using Samples = std::vector<std::complex<float>>;

/// Flattens the band: each chunk's spectrum is divided by the root of its running mean power.
Samples smoothed(const Unit& unit, Samples samples);

/// For each frame of `bins` samples, one over its spectrum's mean power, which no chirp changes; 0 for silence.
std::vector<float> frame_weights(std::span<const std::complex<float>> samples, std::size_t bins);

} // namespace ozma::multibeam
