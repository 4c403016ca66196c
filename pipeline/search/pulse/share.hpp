#pragma once

#include "pipeline/search/pulse/tree.hpp"

namespace ozma::pulse {

/// What some work is to find in one run.
struct Share {
    /// All of it.
    Share(const Plan& plan, const Forest& forest);
    Share(const Plan& plan, const Forest& forest, IndexRange own_chunks, IndexRange its_fold_trials);

    [[nodiscard]] bool owns(std::size_t chunk) const { return own.first <= chunk && chunk < own.end; }
    /// Whether it searches the length of an octave that starts with this bin.
    [[nodiscard]] bool owns(const Plan& plan, std::size_t octave, std::size_t first_bin) const;

    IndexRange own;         ///< chunks, whose single pulses it searches for
    IndexRange fold_trials; ///< of the folded octave
    IndexRange read;        ///< the chunks that those take
};

} // namespace ozma::pulse
