#pragma once

#include "pipeline/stages/dm_plan/dm_plan.hpp"
#include "pipeline/stages/fold/profile.hpp"

namespace ozma {
class State;
}

namespace ozma::dispersed {

/// Where a fast fold crossed its threshold.
struct FoldCrossing {
    std::size_t trial = 0;
    std::size_t range = 0;
    PulseTrain train; ///< in the range's bins
    double limit = 0; ///< on its S/N

    void store(State& state);
};

/// Periods that are folded at one resolution. They span from half of DmPlan::fold_bins bins to all of them, or fewer if
/// the series has no finer bins.
struct PeriodRange {
    std::size_t factor = 1; ///< how many bins of the folded octave make one of this range
    Interval period;        ///< in this range's bins
    std::size_t bins = 0;
    std::vector<std::size_t> trials{}; ///< the octave's trials that are folded in this range

    [[nodiscard]] std::size_t turns(std::size_t whole_period) const { return bins / whole_period; }
    /// The series, downsampled and detrended for this range.
    [[nodiscard]] std::vector<float> prepared(std::span<const float> series) const;
};

/// The fast folding search of one series at a time.
class FoldScan {
public:
    /// `gamma_shape` is that of one bin of the folded octave.
    FoldScan(const DmPlan& plan, double gamma_shape);

    [[nodiscard]] const std::vector<PeriodRange>& ranges() const { return ranges_; }
    [[nodiscard]] double threshold_sigma() const { return sigma_; }
    /// Roughly how many additions folding all trials takes.
    [[nodiscard]] double additions() const;
    [[nodiscard]] bool needs(std::size_t trial) const;
    /// Returns the few best crossings in each range, except those that single pulses explain. It is thread-safe.
    [[nodiscard]] std::vector<FoldCrossing> scan(std::size_t trial, std::span<const float> series) const;

private:
    [[nodiscard]] std::vector<FoldCrossing> scan_range(std::span<const float> series, FoldCrossing common) const;

    double gamma_shape_;
    std::vector<PeriodRange> ranges_;
    std::vector<std::size_t> widths_;
    std::vector<std::size_t> steps_; // the boxcar is tried on one profile in this many
    double sigma_ = 0;
};

} // namespace ozma::dispersed
