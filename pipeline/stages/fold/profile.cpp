#include "pipeline/stages/fold/profile.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/dm_plan/dm_plan.hpp"
#include "pipeline/stages/dm_plan/series_noise.hpp"

#include <algorithm>
#include <numeric>

namespace ozma::dispersed {
namespace {

// One phase bin for each bin of a turn, or more where many turns sample a short period at different phases.
std::size_t phases_for(std::size_t bins, double period) {
    constexpr std::size_t most = 65536;
    return std::clamp<std::size_t>(std::min<std::size_t>(bins / 16, 128),
                                   std::min<std::size_t>(static_cast<std::size_t>(period), most), most);
}

} // namespace

std::vector<float> downsampled(std::span<const float> series, std::size_t factor, std::size_t slow_bins) {
    std::vector<float> coarse(series.size() / factor);
    const auto scale = static_cast<float>(1 / std::sqrt(to_double(factor)));
    for (std::size_t i = 0; i < coarse.size(); ++i)
        coarse[i] = scale * std::reduce(&series[i * factor], series.data() + (i + 1) * factor);
    detrend(coarse, coarse.size(), slow_bins);
    return coarse;
}

Profile::Profile(std::span<const float> series, double period)
    : period_(period), sums_(phases_for(series.size(), period)), counts_(sums_) {
    for (std::size_t bin = 0; bin < series.size(); ++bin) {
        const std::size_t phase = phase_of(bin);
        sums_[phase] += series[bin];
        ++counts_[phase];
    }
}

std::size_t Profile::phase_of(std::size_t bin) const {
    const double turns = (to_double(bin) + 0.5) / period_;
    return static_cast<std::size_t>((turns - to_double(static_cast<std::int64_t>(turns))) * to_double(sums_.size()));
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
    PulseTrain best{period_, 0, 1, 0};
    for (std::size_t width = whole_up(0.75 / phase_bins); to_double(width) <= max_duty * to_double(phases);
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

void Profile::subtract_from(std::span<float> series) const {
    for (std::size_t bin = 0; bin < series.size(); ++bin) {
        const std::size_t phase = phase_of(bin);
        series[bin] -= static_cast<float>(sums_[phase] / counts_[phase]);
    }
}

double steady_snr(std::span<const float> series, const PulseTrain& train) {
    std::vector<double> turns;
    for (double start = train.start; start + train.width <= to_double(series.size()); start += train.period)
        turns.push_back(
            std::reduce(series.data() + whole_up(start - 0.5), series.data() + whole_up(start + train.width - 0.5)) /
            std::sqrt(train.width));
    // Any two pulses fit a period and a phase. Each further one falls in the boxcar with the chance of its duty.
    const double bright = to_double(std::ranges::count_if(turns, [](double turn) { return turn > 4; }));
    if (bright >= 6 && std::pow(train.width / train.period, bright - 2) < 1e-6)
        return train.snr;
    const double most = value_at_rank(turns, (turns.size() - 1) / 4) + 3.5;
    double lost = 0;
    for (const double turn : turns)
        lost += std::max(turn - most, 0.0);
    return train.snr - lost / std::sqrt(to_double(turns.size())) / std::sqrt(1 - train.width / train.period);
}

} // namespace ozma::dispersed
