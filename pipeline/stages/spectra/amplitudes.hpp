#pragma once

#include <span>
#include <vector>

namespace ozma {

/// Appends the mean root of the powers in each of some equal parts. That follows the noise nearly as precisely as a
/// mean power does, and tones move it far less.
void add_part_amplitudes(std::span<const float> spectrum, std::size_t parts, std::vector<float>& amplitudes);

} // namespace ozma
