#pragma once

#include "pipeline/input/recording.hpp"

namespace ozma {

/// Runs of zero bytes among samples of `bits` whose lowest code is not zero volts. A recorder that fills lost data
/// so leaves a strong signal near 0 Hz. Every run that could pass a threshold is found, but not a clipped signal's.
std::vector<Gap> find_zero_runs(std::span<const std::byte> bytes, unsigned bits);

} // namespace ozma
