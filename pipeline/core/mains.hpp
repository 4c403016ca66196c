// The frequencies of power grids.
#pragma once

#include <array>

namespace ozma {

inline constexpr std::array mains_hz{50.0, 60.0};
/// Grids keep their frequency to about this fraction.
inline constexpr double mains_wander = 2e-3;

} // namespace ozma
