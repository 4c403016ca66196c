// The scores that the GPU prefilter gives a pair, and what the host concludes from them. A score is the Signal::score
// of the pair's best signal of one kind.
#pragma once

#include "pipeline/setiathome/examiner.hpp"

namespace ozma::multibeam {

/// By what fraction a device's score may differ from FFTW's. The kernels lower their thresholds by as much.
inline constexpr double slack = 1e-3;
/// The same for pulses, which a device may fold in half precision.
inline constexpr double pulse_slack = 1e-2;

struct Scores {
    /// Pulses have one column for each part of the bins, from `pulse` on.
    enum Column : std::uint8_t { spike, autocorr, gaussian, gaussian_reported, triplet_reported, pulse };
    static constexpr std::size_t columns = pulse + pulse_parts;

    /// A column that ends in _reported is a flag: 1 if the pair may hold such a signal. A flag may be a false alarm,
    /// and a Gaussian's score may be too high.
    std::array<float, columns> values{};

    /// The searches that may report a signal.
    [[nodiscard]] Scope promising(const Unit& unit) const;
    /// Sets the scores of these searches to 0.
    void clear(const Scope& scope);
};

/// The kind of signal that a column scores, and the search that gives the column's exact value.
Kind kind_of(std::size_t column);
Scope scope_of(std::size_t column);

/// The most that FFTW's score can be where a device gives this one.
double upper_bound(std::size_t column, double score);

/// The floor of a device's spike scores. Noise almost always has a higher spike.
float least_spike_score(const Unit& unit);

/// Throws MismatchError unless `scores` are, but for rounding, those of what FFTW found within `scope`.
void check_scores(const PreparedUnit& prepared, const Pair& pair, const Scores& scores, const Scope& scope,
                  const SignalSet& found);

} // namespace ozma::multibeam
