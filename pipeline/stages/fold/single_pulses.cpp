#include "pipeline/stages/fold/single_pulses.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/dm_plan/dm_plan.hpp"
#include "pipeline/stages/dm_plan/series_noise.hpp"
#include "pipeline/stages/fold/transients.hpp"

#include <bit>
#include <map>

namespace ozma::dispersed {
namespace {

constexpr double strong_snr = 10; // a weaker burst adds too little to a fold to hide a bright source

struct SinglePulse {
    IndexRange bins;
    double snr = 0;
    double centre = 0;
    double width = 0; // of a boxcar with the same sum and S/N
    double phase = 0;
    bool is_giant = false;
};

// `quiet` is a copy of the series, and loses them.
std::vector<SinglePulse> single_pulses(std::span<const float> series, std::span<float> quiet, double period) {
    std::vector<SinglePulse> pulses;
    for (const IndexRange& bins : cut_bursts(quiet, baseline_bins(period))) {
        double sum = 0;
        double squares = 1e-30;
        double moment = 0;
        for (std::size_t bin = bins.first; bin < bins.end; ++bin) {
            const double excess = series[bin] - quiet[bin];
            sum += excess;
            squares += excess * excess;
            moment += excess * excess * to_double(bin - bins.first);
        }
        const double centre = to_double(bins.first) + moment / squares;
        const double signal = std::max({squares - to_double(bins.size()), sum * sum / to_double(bins.size()), 1e-30});
        pulses.push_back({bins, std::sqrt(signal), centre, sum * sum / signal, std::fmod(centre / period, 1.0)});
    }
    return pulses;
}

// Some pulses that are neighbours in phase.
struct Bunch {
    std::size_t first = 0;
    std::size_t count = 0;
    double span = 0;       // in turns
    double log_chance = 0; // that pulses at random times have as many so close
};

// The least likely bunch of pulses that are sorted by phase. Any two fit a period and a phase.
Bunch tightest_bunch(std::span<const SinglePulse> pulses, double period, std::size_t fewest) {
    const double all = to_double(pulses.size());
    Bunch best;
    for (std::size_t count = pulses.size(); count >= fewest; count -= 1 + count / 16) {
        double span = 1;
        std::size_t start = 0;
        for (std::size_t first = 0; first < pulses.size(); ++first) {
            const std::size_t last = first + count - 1;
            const double own =
                pulses[last % pulses.size()].phase + (last < pulses.size() ? 0 : 1) - pulses[first].phase;
            std::tie(span, start) = std::min(std::pair(span, start), std::pair(own, first));
        }
        const double own = to_double(count);
        const double log_ways = all > own ? own * std::log(all / own) - (all - own) * std::log1p(-own / all) : 0;
        if (const double log_chance = log_ways + (own - 2) * std::log(span + 1 / period);
            span <= max_duty && log_chance < best.log_chance)
            best = {start, count, span, log_chance};
    }
    return best;
}

// Moves the pulses that belong to a bunch out of `pulses`: those that lie in it or next to it, and are not much wider.
// Those that are far brighter than the others go to `outliers`.
void take_bunch(std::vector<SinglePulse>& pulses, const Bunch& bunch, double period,
                std::vector<SinglePulse>& outliers) {
    std::vector<double> widths;
    std::vector<double> snrs;
    for (std::size_t i = 0; i < bunch.count; ++i) {
        widths.push_back(pulses[(bunch.first + i) % pulses.size()].width);
        snrs.push_back(pulses[(bunch.first + i) % pulses.size()].snr);
    }
    const double width = value_at_rank(widths, bunch.count / 2) + 1;
    const double most_snr = 4 * value_at_rank(snrs, 3 * (bunch.count - 1) / 4);
    const double span = bunch.span * period;
    const double middle = pulses[bunch.first].phase + bunch.span / 2;
    std::vector<SinglePulse> others;
    for (SinglePulse& pulse : pulses) {
        const double distance = std::abs(std::remainder(pulse.phase - middle, 1.0)) * period;
        pulse.is_giant = distance <= span / 2 + width / 4 && pulse.width <= 1.5 * width;
        if (distance > span + width || pulse.width > 2 * (span + width))
            others.push_back(pulse);
        else if (pulse.snr > most_snr)
            outliers.push_back(pulse);
    }
    pulses = std::move(others);
}

// Whether most of the nearest turns have half of a pulse at its phase. Only some of a source's wide pulses may stand
// out singly, too few to make a bunch.
bool recurs(std::span<const float> series, IndexRange bins, double period) {
    constexpr int each_side = 8;
    const std::size_t size = bins.size();
    const auto height_at = [&](std::size_t first) {
        const auto sum_from = [&](std::size_t bin) { return std::reduce(&series[bin], &series[bin] + size, 0.0); };
        return sum_from(first) - (sum_from(first - size) + sum_from(first + size)) / 2;
    };
    const auto fits = [&](double first) {
        return first >= to_double(size) && first + 2.0 * to_double(size) <= to_double(series.size());
    };
    if (!fits(to_double(bins.first)))
        return false;
    const double own = height_at(bins.first);
    int votes = 0;
    for (int turn = -each_side; turn <= each_side; ++turn)
        if (const double first = std::round(to_double(bins.first) + turn * period); turn != 0 && fits(first))
            votes += 2 * height_at(static_cast<std::size_t>(first)) * own > own * own ? 1 : -1;
    return votes > 1;
}

// The strong pulses that have no part in a fit. A source has several bunches if it has an interpulse, or if the period
// is not its fundamental.
std::vector<SinglePulse> left_out(std::span<const float> series, std::span<float> quiet, double period) {
    std::vector<SinglePulse> pulses = single_pulses(series, quiet, period);
    std::ranges::sort(pulses, {}, &SinglePulse::phase);
    const std::size_t most_turns =
        std::max<std::size_t>(whole_up(0.75 * std::floor(to_double(series.size()) / period)), 3);
    std::vector<SinglePulse> outliers;
    for (;;) {
        const Bunch bunch = tightest_bunch(pulses, period, std::min<std::size_t>(most_turns, 6));
        if (bunch.log_chance >= std::log(bunch.count >= most_turns ? 0.1 : 1e-6))
            break;
        take_bunch(pulses, bunch, period, outliers);
    }
    std::ranges::copy_if(pulses, std::back_inserter(outliers), [&](const SinglePulse& pulse) {
        return pulse.snr > strong_snr && !recurs(series, pulse.bins, period);
    });
    return outliers;
}

// Whether a pulse is clearly sharper in another series, where it may lie up to `reach` bins away.
bool is_sharper_in(std::span<const float> other, std::span<const float> series, const SinglePulse& pulse, float level,
                   std::size_t reach) {
    double gain = 0;
    for (std::size_t bin = pulse.bins.first - std::min(pulse.bins.first, reach);
         bin < std::min(pulse.bins.end + reach, series.size()); ++bin)
        gain += std::pow(other[bin] - level, 2) - std::pow(series[bin] - level, 2);
    return gain > 8 * pulse.snr; // noise gives each sum of squares the deviation 2 snr
}

} // namespace

// That S/N is against the noise at the burst's width, or red noise would bury a bright source with few, wide pulses.
void even_out_bursts(std::span<float> series, double longest_period) {
    std::vector<float> quiet(series.begin(), series.end());
    std::vector<SinglePulse> pulses = single_pulses(series, quiet, longest_period);
    std::erase_if(pulses, [](const SinglePulse& pulse) { return pulse.snr <= strong_snr; });
    if (pulses.empty())
        return;
    std::vector<float> noise = quiet;
    detrend(noise, noise.size(), whole_up(4 * longest_period));
    const std::vector<double> sums = running_sums(noise);
    std::map<std::size_t, double> limits; // by width
    for (const SinglePulse& pulse : pulses) {
        const std::size_t width = std::bit_floor(whole_up(pulse.width + 0.5));
        const auto [limit, is_new] = limits.try_emplace(width);
        if (is_new)
            limit->second = strong_snr * std::sqrt(excess_variance_of(sums, width, to_double(width)).safe);
        for (std::size_t bin = pulse.bins.first; bin < pulse.bins.end && pulse.snr > limit->second; ++bin)
            series[bin] = std::lerp(quiet[bin], series[bin], static_cast<float>(limit->second / pulse.snr));
    }
}

std::vector<IndexRange> cut_stray_bursts(std::span<float> series, double period) {
    std::vector<float> quiet(series.begin(), series.end());
    std::vector<IndexRange> cuts;
    for (const SinglePulse& pulse : left_out(series, quiet, period)) {
        std::copy_n(&quiet[pulse.bins.first], pulse.bins.size(), &series[pulse.bins.first]);
        cuts.push_back(pulse.bins);
    }
    return cuts;
}

std::vector<float> giant_pulses(std::span<const float> series, std::span<const std::vector<float>> beside,
                                const PulseTrain& train) {
    std::vector<float> quiet(series.begin(), series.end());
    std::vector<float> giants(series.size());
    for (const SinglePulse& pulse : left_out(series, quiet, train.period)) {
        const bool is_own =
            pulse.is_giant && std::ranges::none_of(beside, [&](const std::vector<float>& other) {
                return is_sharper_in(other, series, pulse, quiet[pulse.bins.first], whole_up(2 * train.width));
            });
        for (std::size_t bin = pulse.bins.first; bin < pulse.bins.end && is_own; ++bin)
            giants[bin] = series[bin] - quiet[bin];
    }
    return giants;
}

} // namespace ozma::dispersed
