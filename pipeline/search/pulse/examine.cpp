#include "pipeline/search/pulse/examine.hpp"

#include "pipeline/number.hpp"
#include "pipeline/search/pulse/filters.hpp"
#include "pipeline/search/pulse/scatter.hpp"
#include "pipeline/search/statistics.hpp"

namespace ozma::pulse {

Screen screen_for(const Octave& octave, std::size_t bins, double shape) {
    constexpr std::size_t baseline_widths = 32; // of the widest boxcar, in a block of the baseline
    Screen screen{bins, std::min(std::max<std::size_t>(baseline_widths * octave.widest_bins(), 128), bins),
                  std::vector<float>(octave.widest_bins())};
    for (const Boxcar& boxcar : octave.boxcars) {
        const std::size_t width = boxcar.width / octave.bin;
        screen.scales[width - 1] = static_cast<float>(1 / excess_threshold(real(width) * shape, boxcar.sigma));
    }
    return screen;
}

std::vector<Event> events_in(std::span<float> series, const Octave& octave, const Screen& screen, double shape,
                             Event common) {
    detrend(series, screen.bins, screen.block);
    const std::vector<double> sums = running_sums(series);
    std::vector<Event> events;
    for (const Boxcar& boxcar : octave.boxcars) {
        const std::size_t width = boxcar.width / octave.bin;
        const auto excess_at = [&](std::size_t start) { return sums[start + width] - sums[start]; };
        double limit = 1 / screen.scales[width - 1];
        std::optional<Scatter> scatter;
        for (std::size_t start = 0; start < screen.bins; ++start) {
            if (excess_at(start) > limit && !scatter) {
                scatter = scatter_of(std::span(sums).first(screen.bins + 1), width, real(width) * shape);
                const double safe = scatter->safe * (1 + real(width) / real(screen.block)); // with the baseline's own
                limit = safe * excess_threshold(real(width) * shape / safe, boxcar.sigma);
            }
            if (!(excess_at(start) > limit))
                continue;
            std::size_t best = start;
            for (; start < screen.bins && excess_at(start) > limit; ++start)
                best = excess_at(start) > excess_at(best) ? start : best;
            Event& event = events.emplace_back(common);
            event.width = real(boxcar.width);
            event.time += real(best * octave.bin) + event.width / 2;
            event.energy = excess_at(best) / shape * real(octave.bin);
            event.least_energy = limit / shape * real(octave.bin);
            event.shape = real(width) * shape / scatter->likely;
        }
    }
    return events;
}

std::vector<Event> events_of(std::span<const Hit> hits, const Plan& plan, const Chunk& chunk) {
    const Coherent& coherent = *plan.coherent;
    const FineRules rules(plan, chunk);
    std::vector<Event> events;
    for (const Hit& hit : hits) {
        const FineBoxcar& boxcar = rules.boxcars.at(hit.boxcar);
        const std::size_t dm = hit.task / chunk.frames;
        const std::size_t start = hit.task % chunk.frames * coherent.step + hit.start;
        const double width = boxcar.width;
        const double gain = start / chunk.gain_ticks < chunk.gains.size() ? chunk.gains[start / chunk.gain_ticks] : 1;
        if (start < chunk.ticks && hit.sum > gain * boxcar.limit)
            events.push_back({.time = real(chunk.first_tick + start) + width / 2,
                              .dm = coherent.dms.at(dm) + coherent.fine_offset(hit.trial),
                              .width = width,
                              .energy = hit.sum / gain - width,
                              .least_energy = boxcar.limit - width,
                              .shape = boxcar.shape,
                              .dm_trial = dm * coherent.fine_trials + hit.trial});
    }
    return events;
}

} // namespace ozma::pulse
