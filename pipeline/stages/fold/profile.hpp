// Folding a dedispersed series at one exact period. The series has the mean 0, and noise gives each bin the variance 1.
#pragma once

#include <span>
#include <vector>

namespace ozma::dispersed {

/// Sums each `factor` bins, scaled to keep the variance, and subtracts a baseline over blocks of `slow_bins` such sums.
std::vector<float> downsampled(std::span<const float> series, std::size_t factor, std::size_t slow_bins);

/// A boxcar that repeats. Its period, start and width are in bins of the series.
struct PulseTrain {
    double period = 0;
    double start = 0;
    double width = 0;
    double snr = 0; ///< against a template with no mean, as if the noise were white
};

class Profile {
public:
    Profile(std::span<const float> series, double period);

    [[nodiscard]] std::size_t phases() const { return sums_.size(); }
    [[nodiscard]] PulseTrain best_train() const;
    /// Subtracts the profile from the series that was folded.
    void subtract_from(std::span<float> series) const;

private:
    [[nodiscard]] std::size_t phase_of(std::size_t bin) const;

    double period_;
    std::vector<double> sums_;
    std::vector<double> counts_;
};

/// The train's S/N with each turn capped a little above the faint turns, so that a few bright single pulses do not pass
/// for a periodic source. If too many turns are bright to have lined up by chance, nothing is capped.
double steady_snr(std::span<const float> series, const PulseTrain& train);

} // namespace ozma::dispersed
