#pragma once

#include "pipeline/core/names.hpp"

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace ozma {

enum class Window : std::uint8_t { none, hann, hamming, blackman_harris };

inline constexpr std::array<Named<Window>, 4> window_names{{{"none", Window::none},
                                                            {"hann", Window::hann},
                                                            {"hamming", Window::hamming},
                                                            {"blackman-harris", Window::blackman_harris}}};

/// A periodic window with a mean square of 1, so that noise keeps its level. Empty for none.
std::vector<float> make_window(Window window, std::size_t size);

/// A window correlates neighbouring bins. This many of them are worth one independent noise value.
double bins_per_value(std::span<const float> window);

} // namespace ozma
