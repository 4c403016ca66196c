// The fast folding search of one series at a time, in two steps.
//
// A quick look folds the series as it is, in a quarter of the bins. A source that shows there would be cut down as a
// row of transients, would lift the noise that is measured, or would crowd out others with its harmonics. So it is
// fitted and subtracted. The full search then folds what is left, without transients and whitened.
#pragma once

#include "pipeline/stages/dm_plan/dm_plan.hpp"
#include "pipeline/stages/fold/ffa.hpp"
#include "pipeline/stages/fold/profile.hpp"
#include "pipeline/stages/fold/series_whitener.hpp"

namespace ozma {
class State;
}

namespace ozma::dispersed {

class FoldPeakFinder;

/// A fast fold rounds each turn's phase in its own way, so noise gives an exact fold about this much less S/N.
inline constexpr double exact_fold_margin = 1;

/// Where a fast fold crossed its threshold.
struct FoldCrossing {
    std::size_t trial = 0;
    std::size_t range = 0;
    PulseTrain train;       ///< in the range's bins
    double limit = 0;       ///< on its S/N
    bool is_fitted = false; ///< the train has its source's own period, which may lie outside the range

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
};

class FoldScan {
public:
    /// `gamma_shape` is that of one bin of the folded octave.
    FoldScan(const DmPlan& plan, double gamma_shape);

    [[nodiscard]] const std::vector<PeriodRange>& ranges() const { return ranges_; }
    [[nodiscard]] double threshold_sigma() const { return sigma_; }
    /// Roughly the host's work for all trials, in the steps of a Forecast.
    [[nodiscard]] double host_steps(bool has_gpu) const;
    /// Of a series as it is transformed.
    [[nodiscard]] std::size_t padded_samples() const;
    [[nodiscard]] bool needs(std::size_t trial) const;
    /// Returns the bright sources, and the few best crossings of the rest in each range. It is thread-safe.
    [[nodiscard]] std::vector<FoldCrossing> scan(std::size_t trial, std::vector<float> series,
                                                 const SeriesWhitener& whitener, FoldPeakFinder& finder) const;
    /// The series as the full search folds it. `is_disturbed` is set if that differs from the series by more than a
    /// trend.
    [[nodiscard]] SeriesTransform whitened(std::vector<float> series, const SeriesWhitener& whitener = {},
                                           bool* is_disturbed = nullptr) const;

private:
    [[nodiscard]] double limit_at(double duty) const;
    [[nodiscard]] std::vector<FoldCrossing> quick_look(std::size_t trial, std::span<const float> series,
                                                       bool is_disturbed, FoldPeakFinder& finder) const;
    [[nodiscard]] std::optional<FoldCrossing> with_few_turns(std::size_t trial, std::span<const float> series) const;
    [[nodiscard]] std::vector<FoldCrossing> full_search(std::size_t trial, const SeriesTransform& whitened,
                                                        FoldPeakFinder& finder) const;
    [[nodiscard]] std::optional<FoldCrossing> take_out(std::span<const FoldCrossing> crossings,
                                                       std::span<float> series) const;
    [[nodiscard]] std::vector<FoldCrossing> scan_range(std::span<const float> series, const PeriodRange& range,
                                                       std::span<const double> limits, FoldCrossing common,
                                                       FoldPeakFinder& finder) const;

    std::size_t bins_;      // of a series
    std::size_t fold_bins_; // the most in a period
    double gamma_shape_;
    std::vector<PeriodRange> ranges_;
    std::vector<std::size_t> widths_;
    std::vector<FoldBoxcar> boxcars_; // [width]
    double sigma_ = 0;
    std::size_t max_crossings_ = 0; // of one series in one range
};

} // namespace ozma::dispersed
