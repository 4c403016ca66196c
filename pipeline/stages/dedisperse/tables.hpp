// Incoherent dedispersion by a tree of subband sums. The tree is planned once, as lists of sums over one array of
// floats, the arena. A Dedisperser only carries the lists out.
//
// A series adds the plan's 32 groups of channels, or some of them. A group adds up to 32 channels or smaller groups. It
// spans a small part of the sweep, so many trial DMs round to the same shifts within it, and use the same sum.
//
//     rows           c0 c1 c2   c3 c4 c5   c6 c7 c8
//     groups          \ | /      \ | /      \ | /      one sum for each distinct sweep across the group
//     series            +----------+----------+        one sum for each trial DM
//
//     arena          | intake | rows of octave 0 | rows of octave 1 | ... | sums of the current batch |
#pragma once

#include "pipeline/stages/dm_plan/dm_plan.hpp"

namespace ozma::dispersed {

/// One channel's power at one coherent DM: the past bins that the sweeps still reach, then room for an octave's
/// fresh bins. kernels/pulse/series.cl has the same layout.
struct Row {
    std::uint32_t first = 0;
    std::uint32_t fresh = 0;  ///< where that room starts
    std::uint32_t source = 0; ///< where new bins come from: the intake, or the previous octave's `fresh`
    std::uint32_t channel = 0;
};

/// arena[first + i] is the sum of arena[term + i] over some terms. kernels/pulse/series.cl has the same layout.
struct Sum {
    std::uint32_t first = 0;
    std::uint32_t length = 0;
    std::uint32_t first_term = 0;
    std::uint32_t terms = 0;
    std::int32_t start = 0; ///< the bin of its first value; the series start at 0

    /// The values that go with one of the octave's stretches, counted from the first. Those of neighbours overlap.
    [[nodiscard]] IndexRange in_stretch(const Octave& octave, std::size_t stretch) const {
        return {stretch * octave.length, length - (octave.stretches - 1 - stretch) * octave.length};
    }
};

/// A device reads beyond the ends of terms, and drops what it makes of that. So that it then meets nothing that is
/// being written, this many unused values lie between sums of different levels, and after the last.
inline constexpr std::size_t gap_values = 1280;

/// Neighbouring trials, whose series are made together.
struct TrialBatch {
    IndexRange trials;
    std::vector<Series> series;     ///< first the whole band at each trial, then the parts of the band
    std::vector<IndexRange> levels; ///< ranges of Tree::sums, in the order of work; the last has the series
    std::size_t size = 0;           ///< of its sums in the arena, with their gaps
};

struct Tree {
    std::vector<Row> rows;
    std::vector<Sum> sums;
    std::vector<std::uint32_t> terms;
    std::vector<TrialBatch> batches;
    std::size_t lag = 0; ///< how many bins before the fresh ones the series start; even

    /// The sums that are the batch's series. The terms of a whole band's are the plan's groups.
    [[nodiscard]] std::span<const Sum> series(const TrialBatch& batch) const {
        return std::span(sums).subspan(batch.levels.back().first, batch.levels.back().size());
    }
};

/// The trees of all octaves. The intake, at the arena's start, is one chunk's power as [coherent DM][channel][bin].
struct DedispersionTables {
    /// Throws InputError if the arena would be too large for its indices.
    explicit DedispersionTables(const DmPlan& plan);

    std::vector<Tree> trees;   ///< [octave]
    std::size_t first_sum = 0; ///< where in the arena the rows end
    std::size_t arena_size = 0;
};

} // namespace ozma::dispersed
