#pragma once

#include "pipeline/stages/noise/stored_noise.hpp"

namespace ozma {

// Even 1-bit noise changes within so many bins of a slope, and within so many spectra.
inline constexpr std::size_t shortest_blank_run = 128;
inline constexpr std::size_t spectra_to_show_change = 64;
/// Blanks are filled from so many values on each side, less those over outlier_ratio() times their median.
inline constexpr std::size_t blank_side_values = 5;
float outlier_ratio(const StoredNoise& noise);

/// Prepares some of one lane's stored spectra for a search: adds the noise's offset, and interpolates over blanks. A
/// blank is a NaN, an infinity, a zero that noise cannot give, or any value of a bin that never changes or is too faint
/// for its integers to show noise, or a long run of equal values.
///
/// `buffer` is [frame][bin] floats, and the blanks are marked at the same places in `is_blank`, which stays empty until
/// there is one. Returns how often each bin was blank in the listed frames, or nothing if none was.
std::vector<std::uint32_t> fill_blanks(std::span<std::byte> buffer, std::size_t bins,
                                       std::span<const std::uint32_t> frames, const StoredNoise& noise,
                                       std::vector<bool>& is_blank);

} // namespace ozma
