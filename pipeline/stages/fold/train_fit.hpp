// Measures a periodic source in one series, starting from a fold that crossed its threshold.
//
// The noise is measured, and transients are sought, in what is left once the source is subtracted. So no brightness
// lifts the noise, and the source's own pulses stay. Its mean pulse comes from the series without transients, unless
// those recur with it; stray bursts are then cut out first. A fold also responds to sources at multiples and fractions
// of its period, in the searched range or not, so those are tried as well.
#pragma once

#include "pipeline/stages/fold/timing.hpp"
#include "pipeline/stages/fold/whitening.hpp"

namespace ozma::dispersed {

struct TrainFit {
    std::size_t factor = 1; ///< how many bins of the series make one of the train and the timing
    PulseTrain train{};
    Timing timing{};
    double steady_snr = 0; ///< without its unsteady_snr()
    bool has_bright_pulses = false;
    NoiseSpectrum noise{};

    /// In bins of the series.
    [[nodiscard]] double period() const { return train.period * static_cast<double>(factor); }
    /// Another series, prepared exactly as the fitted one was.
    [[nodiscard]] std::vector<float> prepared(std::span<const float> series) const;
    /// The best S/N at this period in another series, against the noise of that series or this, whichever gives less.
    [[nodiscard]] double snr_in(std::span<const float> series) const;
    /// The S/N in the fitted series, with the giant pulses that the fit left out. `beside` is as for giant_pulses().
    [[nodiscard]] double snr_with_giants(std::span<const float> series, std::vector<std::vector<float>> beside) const;
};

/// `near` is in bins of the series. Its pulses may drift from the source's by its width, over the whole series.
TrainFit fit_train(std::span<const float> series, const PulseTrain& near, std::size_t fold_bins);

} // namespace ozma::dispersed
