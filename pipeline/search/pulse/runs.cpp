#include "pipeline/search/pulse/runs.hpp"

#include "pipeline/core/number.hpp"

#include <fmt/core.h>

namespace ozma::pulse {

Runs::Runs(const Axes& axes, const PulseSettings& settings) {
    for (const Axes::Run& run : axes.runs()) {
        if (run.lanes.size() == 0)
            continue;
        longest = longest == nullptr || run.samples > longest->samples ? &run : longest;
        if (run.samples >= dispersed::fewest_samples(axes.recording()) &&
            has_room_for_a_sweep(dispersed::Band(axes, run), settings)) {
            all.push_back(&run);
            samples += run.samples;
        } else {
            ++too_short;
        }
    }
    if (longest->samples < dispersed::fewest_samples(axes.recording()))
        throw InputError(fmt::format("is too short for a pulse search, which takes {} {} in one stretch",
                                     dispersed::fewest_samples(axes.recording()),
                                     axes.recording().spectra ? "spectra" : "samples"));
    if (!all.empty()) // otherwise that one's plan says why not
        longest = std::ranges::max(all, {}, &Axes::Run::samples);
}

dispersed::DmPlan Runs::plan_of(const Axes::Run& run, const Axes& axes, const SearchSettings& settings) const {
    return {dispersed::Band(axes, run), settings.pulse,
            settings.false_alarms * to_double(run.samples) / to_double(samples)};
}

} // namespace ozma::pulse
