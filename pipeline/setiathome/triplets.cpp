// Finds triplets: three evenly spaced high points in one segment of a bin's power over time.
//
// A point is hot if it reaches triplet_thresh times the segment's mean, and cold otherwise. Any two hot points make a
// triplet if the point midway is hot too, and each of the two gaps has a cold point:
//
//       . . # . . . # . . . # . .
//         first   middle   last
#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/setiathome/finders.hpp"

namespace ozma::multibeam {
namespace {

struct Levels {
    std::vector<double> sums; // [bin]
    std::vector<float> tops;  // [bin]
};

OZMA_VECTORIZED void measure(const Powers& powers, std::size_t start, Levels& levels) {
    levels.sums.assign(powers.length.bins, 0);
    levels.tops.assign(powers.length.bins, 0);
    for (std::size_t frame = start; frame < start + powers.length.segments.width; ++frame) {
        const std::span<const float> row = powers.frame(frame);
        for (std::size_t bin = 0; bin < row.size(); ++bin) {
            levels.sums[bin] += row[bin];
            levels.tops[bin] = std::max(levels.tops[bin], row[bin]);
        }
    }
}

// Adds the triplets of one bin's segment to `found`, until that has as many as a result can hold.
void search_column(const Powers& powers, std::size_t start, std::size_t bin, double mean, std::vector<Signal>& found) {
    const auto power = [&](std::size_t i) { return powers.frame(start + i)[bin]; };
    const double hot_power = powers.unit.triplet_thresh * mean;
    std::vector<std::size_t> hot;
    for (std::size_t i = 0; i < powers.length.segments.width; ++i)
        if (power(i) >= hot_power)
            hot.push_back(i);
    if (hot.size() < 3)
        return;

    std::vector<std::size_t> cold_before{0};
    for (std::size_t i = 0; i < powers.length.segments.width; ++i)
        cold_before.push_back(cold_before.back() + (power(i) < hot_power ? 1 : 0));
    const auto cold_between = [&](std::size_t a, std::size_t b) { return cold_before[b] > cold_before[a + 1]; };

    for (auto first = hot.begin(); first != hot.end(); ++first)
        for (auto last = first + 1; last != hot.end() && found.size() < powers.unit.max_signals; ++last) {
            const std::size_t twice_middle = *first + *last;
            if (!cold_between(*first, twice_middle / 2) || !cold_between(twice_middle / 2, *last))
                continue;
            float top = std::max(power(*first), power(*last));
            for (std::size_t middle = twice_middle / 2; middle <= (twice_middle + 1) / 2; ++middle)
                if (power(middle) >= hot_power) {
                    top = std::max(top, power(middle));
                    found.push_back(
                        {.kind = Kind::triplet,
                         .peak_power = top / mean,
                         .mean_power = mean,
                         .period_s = to_double(*last - *first) / 2 * powers.length.frame_s,
                         .bin = bin,
                         .time_s = powers.time_s(to_double(start) + to_double(twice_middle) / 2),
                         .score = top / mean,
                         .log_chance = log_sum_chance(3, (power(*first) + power(middle) + power(*last)) / mean),
                         .segment_start = start});
                }
        }
}

} // namespace

SignalSet find_triplets(const Powers& powers) {
    const Segments& segments = powers.length.segments;
    SignalSet findings;
    Levels levels;
    for (std::size_t segment = 0; segment < segments.count; ++segment) {
        measure(powers, segments.start(segment), levels);
        std::vector<Signal> found;
        for (std::size_t bin = 1; bin < powers.length.bins && found.size() < powers.unit.max_signals; ++bin) {
            const double mean = levels.sums[bin] / to_double(segments.width);
            if (mean > 0 && levels.tops[bin] >= powers.unit.triplet_thresh * mean)
                search_column(powers, segments.start(segment), bin, mean, found);
        }
        findings.reported.insert(findings.reported.end(), found.begin(), found.end());
        std::ranges::stable_sort(findings.reported, {}, &Signal::bin);
        findings.reported.resize(std::min(findings.reported.size(), powers.unit.max_signals));
    }
    for (const Signal& signal : findings.reported)
        findings.offer(signal);
    return findings;
}

} // namespace ozma::multibeam
