// Incoherent dedispersion as lists of sums over one array of floats, the arena. Dedispersers only carry the lists out.
//
// Channels are added in groups, the groups in larger groups, and so on. A group spans a small part of the sweep, so
// many trials share its sums.
#pragma once

#include "pipeline/stages/dm_plan/dm_plan.hpp"

namespace ozma::dispersed {

/// One channel's power at one coherent DM: what the trials still need, then room for an octave's `length` new bins.
/// kernels/pulse/series.cl has the same layout.
struct Row {
    std::uint32_t first = 0;
    std::uint32_t fresh = 0;  ///< where that room starts
    std::uint32_t source = 0; ///< the start of its part of the intake, or the octave before's `fresh`
    std::uint32_t channel = 0;
};

/// arena[first + i] is the sum of arena[term + i] over some terms. kernels/pulse/series.cl has the same layout.
struct Sum {
    std::uint32_t first = 0;
    std::uint32_t length = 0;
    std::uint32_t first_term = 0;
    std::uint32_t terms = 0;
};

/// Neighbouring trials, whose series are made together.
struct TrialBatch {
    IndexRange trials;
    std::vector<IndexRange> levels; ///< of the sums, in the order of work; the last has each trial's series
};

struct Tree {
    std::vector<Row> rows;
    std::vector<Sum> sums;
    std::vector<std::uint32_t> terms;
    std::vector<TrialBatch> batches;
    std::size_t lag = 0; ///< bins by which the series start before the fresh ones; even

    /// Those of the batch's last level.
    [[nodiscard]] std::span<const Sum> series(const TrialBatch& batch) const {
        return std::span(sums).subspan(batch.levels.back().first, batch.levels.back().size());
    }
};

/// The arena starts with the intake, a chunk's power as [coherent DM][channel][bin].
struct DedispersionTables {
    /// Throws InputError if the arena would be too large for its indices.
    explicit DedispersionTables(const DmPlan& plan);

    std::vector<Tree> trees; ///< [octave]
    std::size_t arena_size = 0;
};

} // namespace ozma::dispersed
