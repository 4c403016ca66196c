#pragma once

#include "pipeline/stages/condition/spectrogram.hpp"
#include "pipeline/stages/dm_plan/dm_plan.hpp"

namespace ozma::dispersed {

/// Tells whether a bright stretch of a spectrogram is dispersed as the plan's pulses are.
class DispersionTest {
public:
    /// Keeps a reference to the spectrogram, which must have been arranged. `gamma_shape` is that of its strips' sum.
    DispersionTest(const Spectrogram& spectrogram, double gamma_shape, const DmPlan& plan);

    /// Whether the largest DM sweeps over enough columns to be told from DM 0.
    [[nodiscard]] bool can_resolve_dms() const;
    /// Whether dedispersing a stretch gives a higher S/N than DM 0, over the whole band or near its brightest strip.
    [[nodiscard]] bool improves_when_dedispersed(IndexRange columns, std::size_t brightest, bool broad) const;
    /// For a broadband burst. Fits a DM to the burst's centroid in each strip, which can show a sweep far shorter than
    /// the burst.
    [[nodiscard]] bool is_undispersed(IndexRange columns) const;

private:
    [[nodiscard]] double best_snr(IndexRange columns, std::span<const Strip> strips, double delay, double dm) const;
    [[nodiscard]] bool improves_in(IndexRange columns, std::span<const Strip> strips, double delay, bool broad) const;

    const Spectrogram& spectrogram_;
    double gamma_shape_;
    Interval dms_;
    double largest_dm_;
    double min_dm_; // a burst whose DM may be above this counts as dispersed
    double widest_; // in columns; a wider burst cannot be a pulse of this search
    double sweep_;  // columns from the first strip to the last, at DM 1
};

} // namespace ozma::dispersed
