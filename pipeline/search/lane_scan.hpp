#pragma once

#include "pipeline/result/waterfall.hpp"
#include "pipeline/search/peaks/crossings.hpp"
#include "pipeline/stages/spectra/spectra_stage.hpp"
#include "pipeline/stream/tiling.hpp"

namespace ozma {

/// What one lane of one tile adds to the search. It depends on nothing but that tile's samples.
struct LaneScan {
    std::size_t lane = 0;
    std::size_t spectra = 0;
    std::vector<float> sums{}; ///< [stream][bin]
    std::vector<WaterfallStrip> strips{};
    std::vector<SpikeCrossing> crossings{}; ///< in time order
    std::vector<std::uint32_t> blanks{};    ///< [bin] of stored spectra, if there were any
    std::vector<Excess> excess{};           ///< [subband]

    /// Adds what a request gave to the sums and the strips. A subband has `subband_size` values in a row.
    void add_rows(const LoadedLane& loaded, const PowerRequest& request, std::span<const float> rows,
                  std::size_t subband_size, const Waterfall& waterfall);
};

} // namespace ozma
