#pragma once

#include "pipeline/stages/dedisperse/tables.hpp"

namespace ozma::dispersed {

/// What some work is to find in one run.
struct WorkRange {
    /// All of it.
    WorkRange(const DmPlan& plan, const DedispersionTables& tables);
    WorkRange(const DmPlan& plan, const DedispersionTables& tables, IndexRange own_chunks, IndexRange its_fold_trials);

    [[nodiscard]] bool owns(std::size_t chunk) const { return own.first <= chunk && chunk < own.end; }
    /// Whether it searches the length of an octave that starts with this bin.
    [[nodiscard]] bool owns(const DmPlan& plan, std::size_t octave, std::size_t first_bin) const;

    IndexRange own;         ///< chunks, whose single pulses it searches for
    IndexRange fold_trials; ///< of the folded octave
    IndexRange read;        ///< the chunks that those take
};

} // namespace ozma::dispersed
