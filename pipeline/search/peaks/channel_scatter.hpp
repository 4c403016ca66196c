// Finds the channels of stored spectra that scatter more than the file's usual ones do. The driver evens out what is
// hundreds of channels wide; this looks along time, and so sees single channels and the ends of noisy bands.
#pragma once

#include "pipeline/search/peaks/peak_judge.hpp"
#include "pipeline/stages/spectra/held_spectra.hpp"

namespace ozma::peaks {

/// Enough pairs of consecutive frames, spread over all. Empty if there are too few.
std::vector<std::uint32_t> pairs_for_scatter(std::span<const std::uint32_t> frames);

/// [bin]: its scatter over the usual one, or 1 if it has not significantly more. Empty if none has.
/// `held` holds so many of those `pairs`, and the factors divide each spectrum by its level.
std::vector<float> channel_scatter(const PeakRules& rules, HeldSpectra& held, std::size_t pairs,
                                   HeldSpectra::Factors factors);

} // namespace ozma::peaks
