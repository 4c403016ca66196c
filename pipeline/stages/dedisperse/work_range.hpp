#pragma once

#include "pipeline/stages/dedisperse/tables.hpp"

namespace ozma::dispersed {

/// The work that one part of a job does in one run.
struct WorkRange {
    /// The whole run.
    WorkRange(const DmPlan& plan, const DedispersionTables& tables);
    WorkRange(const DmPlan& plan, const DedispersionTables& tables, IndexRange own_chunks, IndexRange its_fold_trials);

    [[nodiscard]] bool owns(std::size_t chunk) const { return own.first <= chunk && chunk < own.end; }
    /// Whether this part searches the octave's stretch that starts at `first_bin`.
    [[nodiscard]] bool owns(const DmPlan& plan, std::size_t octave, std::size_t first_bin) const;

    IndexRange own;         ///< the chunks that are searched for single pulses
    IndexRange fold_trials; ///< the folded octave's trials that are folded
    IndexRange read;        ///< the chunks that must be read for both, with the reach of the sweeps
};

} // namespace ozma::dispersed
