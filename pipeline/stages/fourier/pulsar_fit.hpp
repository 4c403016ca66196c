// Measures the source behind a crossing of the Fourier search, at its fundamental and its best DM.
#pragma once

#include "pipeline/stages/fold/dm_search.hpp"
#include "pipeline/stages/fourier/fourier_search.hpp"
#include "pipeline/stages/fourier/known_lines.hpp"
#include "pipeline/stages/fourier/spin_fit.hpp"

#include <deque>
#include <mutex>

namespace ozma::dispersed {

struct MeasuredPulsar {
    Periodic source;
    SpinFit fit;
};

/// What a crossing tells by itself. `gamma_shape` is that of one sample of the series.
MeasuredPulsar as_it_crossed(const DmPlan& plan, double gamma_shape, const FourierCrossing& crossing);

class PulsarFitter {
public:
    /// It works on the series without the `subtracted` sources. Keeps references to its arguments.
    PulsarFitter(const DedispersionTables& tables, const FourierSearch& search,
                 std::span<const BrightSource> subtracted, std::size_t threads);

    /// Empty for a false crossing. `sources` are those that have been found so far.
    std::optional<MeasuredPulsar> measure(const FourierCrossing& crossing, const KnownLines& known,
                                          std::span<const Periodic> sources);
    /// For a source that fast folding has found.
    Orbit orbit_at(const Periodic& source);

private:
    using Recent = std::pair<std::size_t, std::shared_ptr<const SeriesSpectrum>>;

    std::shared_ptr<const SeriesSpectrum> spectrum_at(std::size_t trial);
    DmResponse response_of(const SpinFit& fit);
    std::vector<TrialSum> climb(std::size_t& trial, SpinFit& fit, const Harmonics::IsTaken& is_taken);

    const DmPlan& plan_;
    const FourierSearch& search_;
    std::span<const BrightSource> subtracted_;
    double gamma_shape_;
    DmSearch dms_;
    std::mutex mutex_;
    std::deque<Recent> recent_; // the last few spectra that were asked for, by trial
};

} // namespace ozma::dispersed
