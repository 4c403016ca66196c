#pragma once

#include "pipeline/stages/condition/spectrogram.hpp"
#include "pipeline/stages/dm_plan/dm_plan.hpp"

namespace ozma::dispersed {

/// Tells whether a loud stretch of a spectrogram is dispersed as the plan's pulses are.
class SweepJudge {
public:
    /// Keeps a reference to the spectrogram, which is arranged. `gamma_shape` is that of its strips' sum.
    SweepJudge(const Spectrogram& spectrogram, double gamma_shape, const DmPlan& plan);

    /// Whether the largest DM sweeps over enough columns to be told from none.
    [[nodiscard]] bool can_tell() const;
    /// Whether some sweep gathers it better than none does, over the band or near its loudest strip.
    [[nodiscard]] bool gains_by_a_sweep(IndexRange columns, std::size_t loudest, bool broad) const;
    /// For a burst in many strips, whose centres in time show sweeps far shorter than its width.
    [[nodiscard]] bool is_undispersed(IndexRange columns) const;

private:
    [[nodiscard]] double best_snr(IndexRange columns, std::span<const Strip> strips, double delay, double dm) const;
    [[nodiscard]] bool gains_in(IndexRange columns, std::span<const Strip> strips, double delay, bool broad) const;

    const Spectrogram& spectrogram_;
    double gamma_shape_;
    Interval dms_;
    double largest_dm_;
    double least_dm_; // what may be above this counts as dispersed
    double widest_;   // unless it has more columns, and so is no pulse of this search
    double sweep_;    // from the first strip to the last, at DM 1
};

} // namespace ozma::dispersed
