#include "pipeline/stages/fold/kinship.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/stages/condition/spectrogram.hpp"

#include <algorithm>

namespace ozma::dispersed {
namespace {

constexpr double orbital_shift = 5e-4; // of the period, at 150 km/s
constexpr double remnant_factor = 1.5; // a remnant is at least so many times fainter than its source

// Whether one period is a whole multiple of the other, within a relative tolerance.
bool is_multiple(double period, double other, double tolerance) {
    const double ratio = std::max(period / other, other / period);
    return std::abs(ratio - std::round(ratio)) <= tolerance * ratio;
}

// A fold at p / q of a source's period keeps about 1 / sqrt(p q) of its S/N.
bool is_faint_enough(double snr, double source_snr, double p_times_q) {
    return snr < 1.2 * source_snr / std::sqrt(p_times_q) + 3;
}

// A pulse has no harmonics far beyond its period over its width.
double highest_harmonic(const Periodic& source) {
    return std::max(2.0 * simple_factor, 3 * source.period / source.width);
}

// A fold at a multiple of a source's period shows that source's pulses, which are shorter than its period.
bool is_too_wide_for(const Periodic& found, const Periodic& source) {
    return found.snr < source.snr && found.width > source.period;
}

// What is left of some of a very bright source's pulses may line up at a longer period, with a few of whose turns they
// then coincide for half of the run or more.
bool is_made_of_its_pulses(const DmPlan& plan, const Periodic& found, const Periodic& source) {
    constexpr int most_turns = 4;
    if (found.snr > source.snr / 100 || found.width > 1.5 * source.width || found.period < source.period)
        return false;
    for (int turns = 1; turns <= most_turns; ++turns)
        if (is_multiple(turns * found.period, source.period,
                        2 * (found.width + source.width) / to_double(plan.band.samples)))
            return true;
    return false;
}

double period_tolerance(const DmPlan& plan, const Periodic& source) {
    return (is_accelerated(source) ? std::abs(source.orbit->drift) / 2 : 0) +
           source.width / to_double(plan.band.samples);
}

} // namespace

bool is_ratio(double period, double other, int max_factor, double tolerance) {
    for (int below = 1; below <= max_factor; ++below) {
        const double above = period / other * below;
        if (above < max_factor + 0.5 && std::abs(above - std::round(above)) < tolerance * above)
            return true;
    }
    return false;
}

double drift_tolerance(const DmPlan& plan, const Periodic& one, const Periodic& other) {
    return std::max(one.width, other.width) / to_double(plan.band.samples);
}

bool is_accelerated(const Periodic& source) {
    return source.orbit && std::abs(source.orbit->drift) > 3 * source.orbit->drift_error;
}

bool have_one_period(const DmPlan& plan, const Periodic& one, const Periodic& other) {
    const auto [fast, slow] = std::minmax(one.period, other.period);
    return slow / fast - 1 <
           period_tolerance(plan, one) + period_tolerance(plan, other) + 0.2 * fast / to_double(plan.band.samples);
}

// A remnant's own fit has found its fundamental, so only whole multiples and fractions of the period count, unless it
// is too faint for that.
bool is_remnant(const DmPlan& plan, const Periodic& found, const Periodic& known) {
    const bool shares_dm = std::abs(found.dm - known.dm) * plan.band.sweep <= found.width + known.width;
    const bool is_alike = shares_dm || found.is_undispersed;
    if (known.is_undispersed && is_alike && found.period < 1.5 * known.period &&
        found.period > known.period / simple_factor && is_multiple(found.period, known.period, mains_wander))
        return true;
    // Wide pulses leave any far shorter period near to a harmonic.
    if (const double harmonic = known.period / found.period;
        harmonic > simple_factor && !known.is_undispersed &&
        (!is_faint_enough(found.snr, known.snr, harmonic) || harmonic > highest_harmonic(known)))
        return false;
    if (is_too_wide_for(found, known))
        return false;
    if (shares_dm && is_made_of_its_pulses(plan, found, known))
        return true;
    const double least = shares_dm ? orbital_shift : 0;
    // A far brighter source in orbit leaves sidebands, which slip by a turn or two over the run.
    const double sidebands = shares_dm && found.snr < known.snr / 20
                                 ? std::min(2 * known.period / to_double(plan.band.samples), 4 * orbital_shift)
                                 : 0;
    if (is_ratio(found.period, known.period, 1, std::max({drift_tolerance(plan, found, known), least, sidebands})))
        return true;
    const double tolerance = std::max(std::min(found.width, known.width) / to_double(plan.band.samples), least);
    if (!is_multiple(found.period, known.period, tolerance))
        return shares_dm && found.snr < known.snr / 50 &&
               is_ratio(found.period, known.period, simple_factor, tolerance / 2);
    return is_alike && known.snr > far_reaching_snr && found.snr < known.snr / remnant_factor &&
           (found.is_undispersed || !known.is_undispersed);
}

// Their DMs agree, and their periods are as two whole numbers. The periods may differ by what an orbit or the mains'
// wandering allows, and by more if the fainter may be what a fit has left of a bright source.
bool are_one_source(const DmPlan& plan, const Periodic& one, const Periodic& other) {
    constexpr double bright_snr = 30;
    if (have_one_period(plan, one, other))
        return true;
    const auto& [fast, slow] =
        std::minmax(one, other, [](const auto& a, const auto& b) { return a.period < b.period; });
    const bool are_undispersed = one.is_undispersed && other.is_undispersed;
    if (!are_undispersed &&
        (std::abs(one.dm - other.dm) * plan.band.sweep > 2 * (one.width + other.width) || is_too_wide_for(slow, fast)))
        return false;
    const auto [fainter, brighter] = std::minmax(one.snr, other.snr);
    double tolerance = period_tolerance(plan, one) + period_tolerance(plan, other);
    if (are_undispersed || (brighter > bright_snr && fainter < brighter / remnant_factor))
        tolerance = std::max(tolerance, are_undispersed ? mains_wander : orbital_shift);
    const double ratio = slow.period / fast.period;
    for (int below = 1; below <= simple_factor; ++below)
        if (const double above = std::round(ratio * below);
            above <= (below == 1 ? highest_harmonic(slow) : 2 * simple_factor) &&
            std::abs(ratio * below - above) < std::min(tolerance * above, 0.1))
            return is_faint_enough(fainter, brighter, above * below) || are_undispersed;
    return false;
}

bool may_be_terrestrial(const Periodic& source) {
    return !source.dm_error || std::abs(source.dm) < nearest_pulsar_dm + 3 * *source.dm_error;
}

bool is_sideband_of(const DmPlan& plan, const Periodic& found, const Periodic& hum) {
    constexpr double reach = 0.05; // of the hum's frequency
    const double harmonic = hum.period / found.period;
    return plan.masks && hum.is_undispersed && found.dm_error && may_be_terrestrial(found) && found.snr < 2 * hum.snr &&
           harmonic > 0.5 && harmonic < simple_factor && std::abs(harmonic - std::round(harmonic)) < reach;
}

bool is_mains_multiple(double hz, double grid_hz, double highest, double tolerance) {
    const double multiple = std::round(hz / grid_hz);
    return multiple <= highest && std::abs(hz / grid_hz - multiple) < tolerance * multiple;
}

} // namespace ozma::dispersed
