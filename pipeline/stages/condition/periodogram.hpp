// The power spectrum of a time series, and the lines and combs of harmonics that stand out in it.
#pragma once

#include <optional>
#include <span>
#include <vector>

namespace ozma::dispersed {

/// The biweight window, which is near Hann's and quicker to compute.
inline float taper_at(std::size_t index, std::size_t count) {
    const float place = static_cast<float>(2 * index + 1) / static_cast<float>(count) - 1;
    return (1 - place * place) * (1 - place * place);
}

/// The harmonics of one fundamental.
struct Comb {
    double cycles = 0;         ///< of the fundamental
    std::size_t harmonics = 0; ///< how many stand out together
    double score = 0;          ///< noise scatters it by at most 0.65
};

/// Frequencies are in cycles over the whole series. White noise has its variance as its mean power.
class TaperedPeriodogram {
public:
    /// `variance` is that of the series' white noise.
    TaperedPeriodogram(std::span<const float> series, double variance);

    /// The mean power of the noise beside a range, on the side that has more. So a slope of red noise is no line.
    [[nodiscard]] double floor_beside(double low, double high) const;
    /// Whether no peak is high enough for a line.
    [[nodiscard]] bool is_white() const;
    /// Whether the frequencies from this one up have more power in all than white noise has, by 5 sigma.
    [[nodiscard]] bool has_excess_from(double cycles) const;
    /// The cycles of the strongest peak that is clear of the floor. A line has at least four.
    [[nodiscard]] std::optional<double> strongest_line() const;
    /// The best comb whose fundamental is within `error` of `cycles`, if one stands out. A single line is no comb.
    [[nodiscard]] std::optional<Comb> comb_near(double cycles, double error) const;

private:
    [[nodiscard]] std::size_t bin_of(double cycles) const;
    [[nodiscard]] float median_in(double low, double high) const;
    [[nodiscard]] Comb comb_at(double cycles, std::size_t most_harmonics) const;

    double variance_;
    double bins_per_cycle_ = 1;
    std::vector<float> powers_;
};

} // namespace ozma::dispersed
