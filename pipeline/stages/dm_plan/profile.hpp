// Folding a series at one period. A series has no mean, and noise gives each of its bins the variance 1.
#pragma once

#include <span>
#include <vector>

namespace ozma::dispersed {

/// The widest boxcar, as a share of the period.
inline constexpr double most_duty = 0.3;

/// Sums of `factor` bins, scaled to keep the variance, with what is slower than `slow_bins` of those taken off.
std::vector<float> coarsened(std::span<const float> series, std::size_t factor, std::size_t slow_bins);

/// A boxcar that repeats. All is in the series' bins.
struct Train {
    double period = 0;
    double start = 0;
    double width = 0;
    double snr = 0; ///< against a template with no mean, as if the noise were white
};

class Profile {
public:
    Profile(std::span<const float> series, double period);

    [[nodiscard]] std::size_t phases() const { return sums_.size(); }
    [[nodiscard]] Train best_train() const;
    /// Takes the mean of each phase off the series that was folded.
    void subtract_from(std::span<float> series) const;

private:
    [[nodiscard]] std::size_t phase_of(std::size_t bin) const;

    double period_;
    std::vector<double> sums_;
    std::vector<double> counts_;
};

/// The train's S/N if no turn may give much more than the faint ones do, so that a few bright pulses count for little.
/// Where too many are bright to have fallen into line by chance, it is the train's own.
double steady_snr(std::span<const float> series, const Train& train);

} // namespace ozma::dispersed
