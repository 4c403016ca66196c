#include "pipeline/evidence/traces.hpp"

namespace ozma::evidence {

Scale Sky::strips(std::size_t count) const {
    const Interval hz = band.frequencies_of({0, band.channels.size()});
    return {"Frequency", "Hz", hz.low, (hz.high - hz.low) / real(count), count};
}

IndexRange Sky::ticks_of(Interval time_s, double dm) const {
    const auto tick = [&](double when_s, double swept_ticks) {
        return static_cast<std::size_t>(
            std::clamp(std::round((when_s - run.start_s) / band.tick_s + swept_ticks), 0.0, real(band.ticks)));
    };
    return {tick(time_s.low, std::min(dm * band.sweep, 0.0) - 1),
            tick(time_s.high, std::max(dm * band.sweep, 0.0) + 1)};
}

Effort effort_of(const Sky& sky, const Trial& trial) {
    return sky.band.stored ? effort_of_spectra(sky, trial) : effort_of_voltages(sky, trial);
}

void trace(const Sky& sky, const Trial& trial, const TakeTrace& take) {
    if (sky.ticks_of(trial.time_s, trial.dm).size() > 0)
        (sky.band.stored ? trace_spectra : trace_voltages)(sky, trial, take);
}

} // namespace ozma::evidence
