// Reading a segment's mean spectrum, wherever its result keeps it.
#pragma once

#include "pipeline/result/result.hpp"

namespace ozma::live {

/// Of one subband.
inline std::size_t mean_bins(const SearchResult& result) {
    return fft::divide_up(result.axes.bins(), result.merged_bins);
}

/// With the offset that stored spectra may have lost. NaN where there are no data.
std::vector<float> mean_powers(const SearchResult& result, std::size_t subband, IndexRange bins);

/// The mean power within a line's width, over the median on its two sides. NaN if there are no data.
double contrast_at(const SearchResult& result, std::size_t subband, double frequency_hz, double bandwidth_hz);

/// Whether a segment lacks a line that had this contrast, and this power over its noise. The search may pass over a
/// line for its shape or its neighbours, so that it lists none there says little.
inline bool has_faded(double contrast_now, double contrast, double excess) {
    return !(contrast - contrast_now < 0.45 * excess);
}

} // namespace ozma::live
