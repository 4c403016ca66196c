#pragma once

#include "pipeline/result/picture.hpp"
#include "pipeline/stream/axes.hpp"

namespace ozma::dispersed {

/// Something that was masked as interference.
struct MaskPatch {
    IndexRange samples; ///< from its chunk's first
    Interval hz;
    double fraction = 1; ///< of the polarizations that were masked
};

/// Where a job masked interference, on a coarse grid over all its time and frequency. It counts in whole numbers, so
/// that parts add up to the same in any order.
struct MaskMap {
    std::vector<std::uint32_t> cells; ///< [time][frequency], or empty if nothing was masked

    /// The patches' samples count from `start_s`.
    void add(std::span<const MaskPatch> patches, double start_s, double sample_s, const Axes& axes);
    /// Throws InputError if the other map has a different size.
    void add(const MaskMap& other);
    /// A picture of each cell's masked fraction.
    [[nodiscard]] std::optional<Panel> panel(const Axes& axes) const;
};

} // namespace ozma::dispersed
