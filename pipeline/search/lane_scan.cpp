#include "pipeline/search/lane_scan.hpp"

namespace ozma {

void LaneScan::add_rows(const LoadedLane& loaded, const PowerRequest& request, std::span<const float> rows,
                        std::size_t subband_size, const Waterfall& waterfall) {
    sums.resize(request.weights.size());
    const std::size_t subbands = sums.size() / subband_size;
    for (std::size_t first = 0; first < request.frames.size(); first += request.row_frames) {
        const std::span<const float> row = rows.subspan(first / request.row_frames * sums.size(), sums.size());
        std::ranges::transform(sums, row, sums.begin(), std::plus{});
        for (std::size_t subband = 0; subband < subbands; ++subband)
            strips.push_back({.subband = lane * subbands + subband,
                              .first_spectrum = loaded.spectrum_of(request.frames[first]),
                              .spectra = std::min(request.row_frames, request.frames.size() - first),
                              .columns = waterfall.to_columns(row.subspan(subband * subband_size, subband_size))});
    }
}

} // namespace ozma
