#include "pipeline/search/pulse/pictures/traces.hpp"

namespace ozma::pictures {

Scale PulseRun::strips(std::size_t count) const {
    const Interval hz = band.frequencies_of({0, band.channels.size()});
    return {"Frequency", "Hz", hz.low, (hz.high - hz.low) / to_double(count), count};
}

IndexRange PulseRun::samples_of(Interval time_s, double dm) const {
    const auto sample = [&](double when_s, double swept_samples) {
        return static_cast<std::size_t>(std::clamp(std::round((when_s - run.start_s) / band.sample_s + swept_samples),
                                                   0.0, to_double(band.samples)));
    };
    return {sample(time_s.low, std::min(dm * band.sweep, 0.0) - 1),
            sample(time_s.high, std::max(dm * band.sweep, 0.0) + 1)};
}

Effort effort_of(const PulseRun& pulse_run, const Trial& trial) {
    return pulse_run.band.stored ? effort_of_spectra(pulse_run, trial) : effort_of_voltages(pulse_run, trial);
}

void trace(const PulseRun& pulse_run, const Trial& trial, const TakeTrace& take) {
    if (pulse_run.samples_of(trial.time_s, trial.dm).size() > 0)
        (pulse_run.band.stored ? trace_spectra : trace_voltages)(pulse_run, trial, take);
}

} // namespace ozma::pictures
