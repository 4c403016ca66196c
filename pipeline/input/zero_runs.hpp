#pragma once

#include "pipeline/input/recording.hpp"

namespace ozma {

/// Finds runs of zero bytes among samples of `bits` bits whose lowest code is not zero volts. A recorder that fills
/// lost data with zero bytes leaves a strong signal near 0 Hz. Every run that could pass a threshold is found, except
/// those of a clipped signal.
std::vector<Gap> find_zero_runs(std::span<const std::byte> bytes, unsigned bits);

} // namespace ozma
