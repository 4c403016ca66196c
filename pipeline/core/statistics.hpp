// The statistics of noise power. The mean of s independent powers, each of mean 1, is gamma-distributed with shape s.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

namespace ozma {

/// A mean power divided by an estimate of its level. The estimate scatters like a mean of `level_shape` powers,
/// so on noise the ratio has an F distribution.
struct Noise {
    double gamma_shape = 1;
    double level_shape = 1;
};

/// The median distance of a Gaussian from its middle, in standard deviations.
inline constexpr double median_distance_sigmas = 0.6745;

/// The natural logarithm of the chance that each trial may have, if all together are to give so many false alarms.
double log_trial_chance(double false_alarms, double trials, double most_chance);

/// The natural logarithm of the chance that noise exceeds `ratio`. Finite for any finite ratio.
double log_chance(double ratio, Noise noise);

/// The ratio that noise exceeds with this chance.
double threshold(double log_chance, Noise noise);

/// Where the level is known: the logarithm of the chance that the sum of `terms` powers exceeds `sum`.
double log_sum_chance(double terms, double sum);

/// Its inverse, for chances that a double holds.
double sum_threshold(double terms, double log_chance);

/// The Gaussian deviate that is exceeded with this chance.
double sigma_of(double log_chance);

/// sigma_of() for a mean of `gamma_shape` powers that is `ratio` times a known level, and well above it. It is a
/// saddle-point formula: quick at any shape, and within 0.03 from 3 sigma on.
double gamma_sigma(double gamma_shape, double ratio);

/// Its inverse.
double gamma_threshold(double gamma_shape, double sigma);

/// The same as what a sum of `gamma_shape` powers must have above its mean.
double excess_threshold(double gamma_shape, double sigma);

/// The value that a fraction `below` of means of `gamma_shape` powers stay under.
double gamma_quantile(double gamma_shape, double below);

/// What such a mean averages once it is clamped to [low, high].
double clamped_gamma_mean(double gamma_shape, double low, double high);

/// Estimates a level from the median of some values, each a mean of `gamma_shape` powers.
class MedianLevel {
public:
    explicit MedianLevel(double gamma_shape);

    /// Reorders `values`.
    [[nodiscard]] double level(std::span<float> values) const;
    [[nodiscard]] double level_at(float their_median) const { return their_median / median_; }
    /// How many powers an estimate from `count` independent values is worth.
    [[nodiscard]] double level_shape(double count) const { return count * shape_per_value_; }

private:
    double median_;
    double shape_per_value_;
};

/// Reorders `values`, of which there must be some.
float median(std::span<float> values);

/// Returns the values' median, and leaves their distances from it in their place, in any order.
float subtract_median(std::span<float> values);

/// The value that has `rank` others before it once they are sorted. Reorders `values`.
template <typename T>
T value_at_rank(std::vector<T>& values, std::size_t rank) {
    const auto place = values.begin() + static_cast<std::ptrdiff_t>(rank);
    std::nth_element(values.begin(), place, values.end());
    return *place;
}

} // namespace ozma
