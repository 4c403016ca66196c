#pragma once

#include "pipeline/result/picture.hpp"
#include "pipeline/stream/axes.hpp"

namespace ozma::dispersed {

/// Something that was masked as interference.
struct MaskPatch {
    IndexRange samples; ///< from its chunk's first
    Interval hz;
    double share = 1; ///< of the polarizations
};

/// Where a job masked interference, on a coarse grid over all its time and frequency. It counts in whole numbers, so
/// that parts add up to the same in any order.
struct MaskMap {
    std::vector<std::uint32_t> cells; ///< [time][frequency], or empty if nothing was masked

    /// The patches' samples count from `start_s`.
    void add(std::span<const MaskPatch> patches, double start_s, double sample_s, const Axes& axes);
    /// Throws InputError if it is of another size.
    void add(const MaskMap& other);
    /// Each cell's masked share.
    [[nodiscard]] std::optional<Panel> panel(const Axes& axes) const;
};

} // namespace ozma::dispersed
