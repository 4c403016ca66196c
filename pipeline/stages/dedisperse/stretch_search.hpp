// The host's share of the single-pulse search in one stretch of one octave: from the series' scores to fitted events.
#pragma once

#include "pipeline/stages/dedisperse/boxcars.hpp"

namespace ozma::dispersed {

/// How many samples beyond an end of the run the middle of a sweep may lie, while a part of the sweep is in the run.
double reach_beyond_ends(const DmPlan& plan, double dm);

class StretchSearch {
public:
    using Leaders = std::function<std::vector<Leader>(std::span<const Event>)>;

    /// The stretch starts at bin `first`, which may lie outside the run, and is number `index` of those that are
    /// dedispersed together. `gamma_shapes` are those of one bin of each group of channels. Keeps references to the
    /// other arguments.
    StretchSearch(const DmPlan& plan, const Octave& octave, const Tree& tree, Dedisperser& stage, std::int64_t first,
                  std::size_t index, std::vector<double> gamma_shapes);

    [[nodiscard]] std::int64_t first() const { return first_; }
    /// These two are for a series of the whole band.
    [[nodiscard]] double gamma_shape() const { return gamma_shape_of({0, gamma_shapes_.size()}); }
    [[nodiscard]] const BoxcarScales& scaling() const { return scaling_; }
    /// Whether any of the batch's sweeps has a part in the run.
    [[nodiscard]] bool reaches_the_run(const TrialBatch& batch) const;

    /// Reads back the series that scored near their threshold, finds their events, and fits those that `leaders` picks.
    /// The members of a signal at DM 0 are marked `undispersed`. The dedisperser must still hold the batch.
    [[nodiscard]] std::vector<Event> events(const TrialBatch& batch, std::span<const float> scores, std::size_t threads,
                                            const Leaders& leaders) const;

private:
    [[nodiscard]] double gamma_shape_of(IndexRange groups) const;
    [[nodiscard]] BoxcarScales scaling_of(IndexRange groups, std::size_t bins) const;
    [[nodiscard]] IndexRange bins_in_run(const Series& series) const;
    [[nodiscard]] float least_score(IndexRange groups) const;
    [[nodiscard]] std::vector<std::size_t> near_threshold(const TrialBatch& batch, std::span<const float> scores) const;
    bool fit(Event& event, const Series& series, const TrialBatch& batch) const;

    const DmPlan& plan_;
    const Octave& octave_;
    const Tree& tree_;
    Dedisperser& stage_;
    std::int64_t first_;
    std::size_t index_;
    std::vector<double> gamma_shapes_;
    BoxcarScales scaling_;
};

} // namespace ozma::dispersed
