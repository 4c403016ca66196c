#include "pipeline/search/pulse/runs.hpp"

#include "pipeline/number.hpp"

#include <fmt/core.h>

namespace ozma::pulse {

Runs::Runs(const Axes& axes, const PulseSettings& settings) {
    for (const Axes::Run& run : axes.runs()) {
        if (run.lanes.size() == 0)
            continue;
        longest = longest == nullptr || run.samples > longest->samples ? &run : longest;
        if (run.samples >= fewest_samples(axes.recording()) && has_room_for_a_sweep(Band(axes, run), settings)) {
            all.push_back(&run);
            samples += run.samples;
        } else {
            ++too_short;
        }
    }
    if (longest->samples < fewest_samples(axes.recording()))
        throw InputError(fmt::format("is too short for a pulse search, which takes {} {} in one stretch",
                                     fewest_samples(axes.recording()),
                                     axes.recording().spectra ? "spectra" : "samples"));
    if (!all.empty()) // otherwise that one's plan says why not
        longest = std::ranges::max(all, {}, &Axes::Run::samples);
}

Plan Runs::plan_of(const Axes::Run& run, const Axes& axes, const SearchSettings& settings) const {
    return {Band(axes, run), settings.pulse, settings.false_alarms * real(run.samples) / real(samples)};
}

} // namespace ozma::pulse
