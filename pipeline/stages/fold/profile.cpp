#include "pipeline/stages/fold/profile.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/dm_plan/dm_plan.hpp"

#include <algorithm>
#include <numeric>

namespace ozma::dispersed {
namespace {

constexpr double bright_snr = 4; // of a single pulse

// One phase bin for each bin of a turn, or more where many turns sample a short period at different phases.
std::size_t phases_for(std::size_t bins, double period) {
    constexpr std::size_t most = 65536;
    return std::clamp<std::size_t>(std::min<std::size_t>(bins / 16, 128),
                                   std::min<std::size_t>(static_cast<std::size_t>(period), most), most);
}

double boxcar_snr(std::span<const float> series, double start, double width) {
    return std::reduce(series.data() + whole_up(start - 0.5), series.data() + whole_up(start + width - 0.5)) /
           std::sqrt(width);
}

// At any phase.
std::size_t count_bright_pulses(std::span<const float> series, double width) {
    std::size_t count = 0;
    bool was_bright = false;
    for (double start = 0; start + width <= to_double(series.size()); start += width / 2) {
        const bool is_bright = boxcar_snr(series, start, width) > bright_snr;
        count += is_bright && !was_bright ? 1 : 0;
        was_bright = is_bright;
    }
    return count;
}

} // namespace

std::vector<float> downsampled(std::span<const float> series, std::size_t factor) {
    std::vector<float> coarse(series.size() / factor);
    const auto scale = static_cast<float>(1 / std::sqrt(to_double(factor)));
    for (std::size_t i = 0; i < coarse.size(); ++i)
        coarse[i] = scale * std::reduce(&series[i * factor], series.data() + (i + 1) * factor);
    return coarse;
}

std::size_t baseline_bins(double period) {
    return std::max<std::size_t>(whole_up(4 * period), 256);
}

Profile::Profile(std::span<const float> series, double period) : Profile(period, phases_for(series.size(), period)) {
    const double frequency = 1 / period;
    const double phases = to_double(sums_.size());
    for (std::size_t bin = 0; bin < series.size(); ++bin) {
        const auto phase = static_cast<std::uint32_t>(phase_at(bin, frequency) * phases);
        sums_[phase] += series[bin];
        ++counts_[phase];
    }
}

Profile Profile::divided(std::size_t parts) const {
    constexpr std::size_t least_phases = 32;
    Profile part(period_ / to_double(parts), std::max(sums_.size() / parts, least_phases));
    for (std::size_t i = 0; i < sums_.size(); ++i) {
        const auto phase = static_cast<std::size_t>(phase_at(i, to_double(parts) / to_double(sums_.size())) *
                                                    to_double(part.sums_.size()));
        part.sums_[phase] += sums_[i];
        part.counts_[phase] += counts_[i];
    }
    return part;
}

PulseTrain Profile::best_train() const {
    const std::size_t phases = sums_.size();
    const double all = std::reduce(counts_.begin(), counts_.end());
    const double mean = std::reduce(sums_.begin(), sums_.end()) / all;
    std::vector<double> sums{0};
    std::vector<double> counts{0};
    for (std::size_t i = 0; i < 2 * phases; ++i) {
        sums.push_back(sums.back() + sums_[i % phases] - mean * counts_[i % phases]);
        counts.push_back(counts.back() + counts_[i % phases]);
    }
    const double phase_bins = period_ / to_double(phases);
    const std::size_t narrowest = std::min(whole_up(0.75 / phase_bins), phases);
    PulseTrain best{period_, 0, 1, 0};
    for (std::size_t width = narrowest; width == narrowest || to_double(width) <= max_duty * to_double(phases);
         width += 1 + width / 12)
        for (std::size_t start = 0; start < phases; start += 1 + width / 24) {
            const double sum = sums[start + width] - sums[start];
            const double count = counts[start + width] - counts[start];
            if (const double variance = count * (1 - count / all);
                sum > 0 && variance > 0 && sum * sum > best.snr * best.snr * variance)
                best = {period_, to_double(start) * phase_bins, to_double(width) * phase_bins,
                        sum / std::sqrt(variance)};
        }
    return best;
}

std::vector<double> turn_snrs(std::span<const float> series, const PulseTrain& train) {
    std::vector<double> turns;
    for (double start = train.start; start + train.width <= to_double(series.size()); start += train.period)
        turns.push_back(boxcar_snr(series, start, train.width));
    return turns;
}

bool bright_pulses_recur(std::span<const float> series, const PulseTrain& train) {
    const std::vector<double> turns = turn_snrs(series, train);
    const double own = to_double(std::ranges::count_if(turns, [](double turn) { return turn > bright_snr; }));
    if (own >= std::max(0.75 * to_double(turns.size()), 3.0))
        return true;
    if (own < 6)
        return false;
    // Any two pulses fit a period and a phase. Each further one falls in the boxcar with the chance of its duty, and
    // there are many ways to choose them from all of the series' bright pulses.
    const double others = std::max(to_double(count_bright_pulses(series, train.width)) - own, 0.0);
    const double log_ways = others > 0 ? own * std::log1p(others / own) + others * std::log1p(own / others) : 0;
    return log_ways + (own - 2) * std::log(train.width / train.period) < std::log(1e-6);
}

double unsteady_snr(std::span<const float> series, const PulseTrain& train) {
    std::vector<double> turns = turn_snrs(series, train);
    if (turns.empty() || bright_pulses_recur(series, train))
        return 0;
    const double most = value_at_rank(turns, (turns.size() - 1) / 4) + 3.5;
    double excess = 0;
    for (const double turn : turns)
        excess += std::max(turn - most, 0.0);
    return excess / std::sqrt(to_double(turns.size())) / std::sqrt(1 - train.width / train.period);
}

} // namespace ozma::dispersed
