// What a device says of a pair, and what follows from it. A score is Signal::score, for the pair's best of a kind.
#pragma once

#include "pipeline/setiathome/examiner.hpp"

namespace ozma::multibeam {

/// How far a device's score may be from FFTW's, as a share. Its tests of thresholds are loosened by as much.
inline constexpr double slack = 1e-3;
/// The same for pulses, which a device may fold in half precision.
inline constexpr double pulse_slack = 1e-2;

struct Scores {
    /// The pulses' parts take the columns from `pulse` on.
    enum Column : std::uint8_t { spike, autocorr, gaussian, gaussian_reported, triplet_reported, pulse };
    static constexpr std::size_t columns = pulse + pulse_parts;

    /// A Gaussian's score may be too high, and a column that ends in _reported, which is 1 for yes, may be a false
    /// alarm.
    std::array<float, columns> values{};

    /// The searches that may report a signal.
    [[nodiscard]] Scope leads(const Unit& unit) const;
    /// Sets the scores of these searches to 0.
    void clear(const Scope& scope);
};

/// The kind that a column concerns, and the search that settles it.
Kind kind_of(std::size_t column);
Scope scope_of(std::size_t column);

/// The most that FFTW's score can be where a device gives this one.
double upper_bound(std::size_t column, double score);

/// A device raises spikes' scores to this. Noise all but always has a higher one.
float least_spike_score(const Unit& unit);

/// Throws MismatchError unless `scores` are, but for rounding, those of what FFTW found within `scope`.
void check_scores(const Subject& subject, const Pair& pair, const Scores& scores, const Scope& scope,
                  const SignalSet& found);

} // namespace ozma::multibeam
