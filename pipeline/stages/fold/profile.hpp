// Folding a dedispersed series at one exact period. The series has the mean 0, and noise gives each bin the variance 1.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ozma::dispersed {

/// Sums each `factor` bins, scaled to keep the variance.
std::vector<float> downsampled(std::span<const float> series, std::size_t factor);

/// How many bins a baseline must span, if it is to leave pulses of this period alone.
std::size_t baseline_bins(double period);

/// How far through its turn a bin's middle lies, from 0 to 1.
inline double phase_at(std::size_t bin, double frequency) {
    const double turns = (static_cast<double>(static_cast<std::int64_t>(bin)) + 0.5) * frequency;
    return turns - static_cast<double>(static_cast<std::int64_t>(turns));
}

/// A boxcar that repeats. Its period, start and width are in bins of the series.
struct PulseTrain {
    double period = 0;
    double start = 0;
    double width = 0;
    double snr = 0; ///< against a template with no mean, as if the noise were white

    /// The same train in bins that are `factor` times shorter.
    [[nodiscard]] PulseTrain scaled(double factor) const {
        return {period * factor, start * factor, width * factor, snr};
    }
};

class Profile {
public:
    Profile(std::span<const float> series, double period);

    [[nodiscard]] PulseTrain best_train() const;
    /// The profile at the period over `parts`.
    [[nodiscard]] Profile divided(std::size_t parts) const;

private:
    Profile(double period, std::size_t phases) : period_(period), sums_(phases), counts_(phases) {}

    double period_;
    std::vector<double> sums_;
    std::vector<double> counts_;
};

/// The S/N of each of the train's pulses by itself.
std::vector<double> turn_snrs(std::span<const float> series, const PulseTrain& train);

/// Whether the train has too many bright pulses for the series' bright pulses to have lined up by chance.
bool bright_pulses_recur(std::span<const float> series, const PulseTrain& train);

/// How much of the train's S/N comes from turns that stand far above the faint ones, so that a few single pulses do not
/// pass for a periodic source. It is 0 if bright_pulses_recur().
double unsteady_snr(std::span<const float> series, const PulseTrain& train);

} // namespace ozma::dispersed
