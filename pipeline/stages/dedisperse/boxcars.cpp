#include "pipeline/stages/dedisperse/boxcars.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/dedisperse/filters.hpp"
#include "pipeline/stages/dm_plan/series_noise.hpp"

#include <numeric>

namespace ozma::dispersed {
namespace {

// Whether the series falls by over `fall` within two widths of a boxcar, on each side.
bool is_isolated(std::span<const float> values, IndexRange boxcar, double fall) {
    const std::size_t width = boxcar.size();
    const auto sum_from = [&](std::size_t first) { return std::reduce(&values[first], &values[first] + width); };
    const double low = sum_from(boxcar.first) - fall;
    bool before = false;
    bool after = false;
    for (const std::size_t apart : {width, 2 * width}) {
        before = before || (apart <= boxcar.first && sum_from(boxcar.first - apart) < low);
        after = after || (boxcar.end + apart <= values.size() && sum_from(boxcar.first + apart) < low);
    }
    return before && after;
}

} // namespace

BoxcarScales boxcar_scales(const Octave& octave, std::size_t bins, double gamma_shape, double Boxcar::*sigma) {
    BoxcarScales scaling{bins, std::min(std::max<std::size_t>(baseline_widths * octave.widest_bins(), 128), bins),
                         std::vector<float>(octave.widest_bins())};
    for (const Boxcar& boxcar : octave.boxcars) {
        const std::size_t width = boxcar.width / octave.bin;
        scaling.scales[width - 1] =
            gamma_shape > 0 ? static_cast<float>(1 / excess_threshold(to_double(width) * gamma_shape, boxcar.*sigma))
                            : 0;
    }
    return scaling;
}

bool is_on_a_step(std::span<const float> values, IndexRange boxcar, double excess) {
    constexpr std::size_t side_widths = 5;
    const std::size_t width = boxcar.size();
    const auto sum_from = [&](std::size_t first) { return std::reduce(&values[first], &values[first] + width); };
    std::vector<float> before;
    std::vector<float> after;
    for (std::size_t apart = 2 * width; apart < (2 + side_widths) * width; apart += width) {
        if (apart <= boxcar.first)
            before.push_back(sum_from(boxcar.first - apart));
        if (boxcar.end + apart <= values.size())
            after.push_back(sum_from(boxcar.first + apart));
    }
    const auto is_high = [&](std::vector<float>& side) {
        return side.size() > side_widths / 2 && sum_from(boxcar.first) - median(side) < excess / 2;
    };
    return is_high(before) || is_high(after);
}

std::vector<Event> events_in(std::span<float> series, const Octave& octave, const BoxcarScales& scaling,
                             double gamma_shape, Event common) {
    const std::vector<float> with_baseline(series.begin(), series.end());
    subtract_baseline(series, scaling.bins, scaling.block, octave.widest_bins(), gamma_shape);
    const std::vector<double> sums = running_sums(series);
    std::vector<Event> events;
    for (const Boxcar& boxcar : octave.boxcars) {
        const std::size_t width = boxcar.width / octave.bin;
        const auto excess_at = [&](std::size_t start) { return sums[start + width] - sums[start]; };
        double limit = 1 / scaling.scales[width - 1];
        std::optional<ExcessVariance> variance;
        for (std::size_t start = 0; start < scaling.bins; ++start) {
            if (excess_at(start) > limit && !variance) {
                variance =
                    excess_variance_of(std::span(sums).first(scaling.bins + 1), width, to_double(width) * gamma_shape);
                const double safe =
                    variance->safe * (1 + to_double(width) / to_double(scaling.block)); // with the baseline's error
                limit = safe * excess_threshold(to_double(width) * gamma_shape / safe,
                                                common.band_fraction < 1 ? boxcar.part_sigma : boxcar.sigma);
            }
            if (!(excess_at(start) > limit))
                continue;
            std::size_t best = start;
            for (; start < scaling.bins && excess_at(start) > limit; ++start)
                best = excess_at(start) > excess_at(best) ? start : best;
            Event& event = events.emplace_back(common);
            event.isolated = is_isolated(with_baseline, {best, best + width}, std::max(limit, excess_at(best) / 2));
            event.width = to_double(boxcar.width);
            event.time += to_double(best * octave.bin) + event.width / 2;
            event.energy = excess_at(best) / gamma_shape * to_double(octave.bin);
            event.threshold_energy = limit / gamma_shape * to_double(octave.bin);
            event.gamma_shape = to_double(width) * gamma_shape / variance->likely;
            event.undispersed = is_on_a_step(with_baseline, {best, best + width}, excess_at(best));
        }
    }
    return events;
}

std::vector<Event> events_of(std::span<const MaskedBurst> bursts, const DmPlan& plan) {
    std::vector<Event> events;
    for (const MaskedBurst& burst : bursts) {
        // What is left of its S/N at the nearest DM and in the widest boxcar that are searched.
        const double smeared = burst.width + std::abs(std::clamp(0.0, plan.dm.low, plan.dm.high)) * plan.band.sweep;
        const double snr = burst.snr * std::sqrt(burst.width * std::min(smeared, plan.width.high)) / smeared;
        if (snr < plan.boxcars().back().sigma)
            continue;
        const double energy = burst.snr / std::sqrt(burst.gamma_shape) * burst.width;
        events.push_back({.time = burst.time,
                          .dm = burst.dm,
                          .width = burst.width,
                          .energy = energy,
                          .gamma_shape = burst.gamma_shape,
                          .masked = true,
                          .fit = PulseFit{burst.time, burst.dm, burst.dm_error, burst.width, energy, burst.gamma_shape,
                                          burst.channels}});
    }
    return events;
}

std::vector<Event> events_of(std::span<const Hit> hits, const DmPlan& plan, const Chunk& chunk) {
    const Coherent& coherent = *plan.coherent;
    const FineRules rules(plan, chunk);
    std::vector<Event> events;
    for (const Hit& hit : hits) {
        const FineBoxcar& boxcar = rules.boxcars.at(hit.boxcar);
        const std::size_t dm = hit.task / chunk.frames;
        const std::size_t start = hit.task % chunk.frames * coherent.step + hit.start;
        const double width = boxcar.width;
        const double gain =
            start / chunk.gain_samples < chunk.gains.size() ? chunk.gains[start / chunk.gain_samples] : 1;
        if (start < chunk.samples && hit.sum > gain * boxcar.limit)
            events.push_back({.time = to_double(chunk.first_sample + start) + width / 2,
                              .dm = coherent.dms.at(dm) + coherent.fine_offset(hit.trial),
                              .width = width,
                              .energy = hit.sum / gain - width,
                              .threshold_energy = boxcar.limit - width,
                              .gamma_shape = boxcar.gamma_shape,
                              .dm_trial = dm * coherent.fine_trials + hit.trial});
    }
    return events;
}

} // namespace ozma::dispersed
