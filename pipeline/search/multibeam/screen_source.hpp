// The kernels of kernels/multibeam/, cut to fit one FFT length and one device.
#pragma once

#include "fft/kernel_source.hpp"
#include "pipeline/search/multibeam/table.hpp"

namespace ozma::multibeam {

/// The pairs that one buffer of scores holds.
inline constexpr std::size_t screen_slots = 16384;

/// The sizes of work-groups and tiles. The kernels explain them, in capitals.
struct Shapes {
    Shapes(const Unit& unit, const Length& length, const fft::Limits& limits);

    [[nodiscard]] std::size_t fold_items() const { return fold_teams * team_rows * tile_packs; }

    std::size_t cosine_items = 1;
    std::size_t fit_items = 1;
    std::size_t fit_bins = 1;
    std::size_t scan_bins = 1;
    std::size_t scan_team = 1;
    std::size_t pack_bins = 1;
    std::size_t tile_packs = 1;
    std::size_t tile_rows = 1;
    bool local_tile = true;
    std::size_t fold_teams = 1;
    std::size_t team_rows = 1;
    std::size_t slices = 1;
    std::size_t depth = 0;
    std::size_t fold_rows = 1;
};

/// Has the kernels for those searches of `length` that need more than its FFT.
fft::Source screen_source(const Unit& unit, const Length& length, const Shapes& shapes, bool ptx, bool has_fma);

} // namespace ozma::multibeam
