#include "pipeline/stages/fourier/known_lines.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"

#include <algorithm>
#include <numbers>

namespace ozma::dispersed {

// Harmonics that are too faint to see singly still add up in a sum. They are taken to reach twice as far as the others.
void KnownLines::add(const Spin& spin, std::span<const double> powers) {
    constexpr double seen_power = 10;
    constexpr double faint_power = 3;
    std::size_t seen = 1;
    for (std::size_t k = 1; k <= powers.size(); ++k)
        seen = powers[k - 1] > seen_power ? k : seen;
    Comb& comb = combs_.emplace_back(Comb{spin, std::vector(std::max<std::size_t>(2 * seen, 16), faint_power),
                                          seen > max_harmonics && 4 * seen > 3 * powers.size()});
    for (std::size_t k = 0; k < std::min(powers.size(), comb.powers.size()); ++k)
        comb.powers[k] = std::max(powers[k], faint_power);
}

// A template that differs from a line by z spreads its power evenly over z bins. Beyond those, it has the sidelobes of
// a sinc.
bool KnownLines::account_for(std::span<const Comb> combs, const Spin& spin, double power) {
    double leaked = 0;
    for (const Comb& comb : combs) {
        const double k = std::max(std::round(spin.r / comb.spin.r), 1.0);
        if (k > to_double(comb.powers.size()) && !comb.goes_on)
            continue;
        const double own = comb.powers[std::min(static_cast<std::size_t>(k), comb.powers.size()) - 1];
        const Spin line = comb.spin.times(k);
        const double reach = Spin{0, spin.z - line.z, spin.w - line.w}.reach();
        const double beyond = std::max(std::abs(spin.r - line.r) - reach - 1, 0.0);
        leaked += own / std::max({1.0, std::min(2 * reach, comb.spin.r), std::pow(std::numbers::pi * beyond, 2)});
    }
    return leaked > std::max(0.5, 0.03 * power);
}

void KnownLines::strike_from(FourierCrossing& crossing) const {
    bool has_changed = false;
    double sum = 0;
    double count = 0;
    for (std::size_t k = 1; k <= crossing.powers.size(); ++k) {
        float& power = crossing.powers[k - 1];
        if (power > 0 && account_for(std::span(combs_).last(1), crossing.spin.times(to_double(k)), power)) {
            power = 0;
            has_changed = true;
        }
        sum += power;
        count += power > 0 ? 1 : 0;
    }
    if (has_changed)
        crossing.log_chance = count > 0 ? std::max(log_sum_chance(count, sum), crossing.log_chance) : 0;
}

} // namespace ozma::dispersed
