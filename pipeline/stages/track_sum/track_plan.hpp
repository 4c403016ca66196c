// How a recording is searched for drifting signals. docs/drift.md gives the reasons.
#pragma once

#include "pipeline/stages/track_sum/grid.hpp"
#include "pipeline/stages/track_sum/tree.hpp"

#include <map>

namespace ozma::drift {

/// A range of slopes, and the spectra in which they are sharpest.
struct Layer {
    std::size_t chirp = 0; ///< in TrackPlan::chirps
    std::size_t box = 1;   ///< neighbouring columns that are added first, for a signal that is smeared over them
    Tree tree;             ///< in units of step()
    bool highest = false;  ///< a box gives its highest cell instead, for a fast signal that is not smeared

    /// Columns from one start to the next.
    [[nodiscard]] std::size_t step() const { return std::max<std::size_t>(box / 2, 1); }
};

struct TrackPlan : Grid {
    TrackPlan(Axes fine, const SearchSettings& settings, const std::optional<StoredNoise>& noise);

    /// The sum that a layer's track must exceed to be examined, if a column has `powers` powers in all rows.
    [[nodiscard]] double crossing_sum(const Layer& layer, double powers) const;
    /// About how far a crossing's cells lie above the noise's mean, in units of that.
    [[nodiscard]] double brightness(const Layer& layer, double sum, double powers) const;
    /// The S/N of the weakest candidate that a whole segment can give, without smear.
    [[nodiscard]] double threshold_snr() const;
    /// The most of any layer's tree.
    [[nodiscard]] std::size_t stage_floats(std::size_t strip_columns) const;
    [[nodiscard]] std::size_t extra_columns() const;
    /// What the trees take.
    [[nodiscard]] std::uint64_t memory_bytes() const;
    /// In the whole job.
    [[nodiscard]] double ffts() const;
    [[nodiscard]] double additions() const;
    /// The plan, its loss and its cost, a sentence each.
    [[nodiscard]] std::vector<std::string> description() const;

    ColumnLayout layout;
    std::vector<Layer> layers;
    double log_chance = 0;           ///< that noise passes as a candidate, in one trial
    double unsmeared_log_chance = 0; ///< likewise as a fast track one bin wide, in stored spectra

private:
    struct Moments {
        double mean = 0;
        double deviation = 0;
    };

    double crossing_log_chance_ = 0;
    std::map<std::size_t, Moments> highest_; // of a box's highest cell on noise, by its width
};

} // namespace ozma::drift
