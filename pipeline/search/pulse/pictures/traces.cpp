#include "pipeline/search/pulse/pictures/traces.hpp"

#include <bit>

namespace ozma::pictures {

const Axes::Run& run_of(const Axes& axes, const Candidate& pulse) {
    return *(std::ranges::upper_bound(axes.runs(), pulse.first_sample, {}, &Axes::Run::first_sample) - 1);
}

PulseRun run_holding(const PictureContext& context, const Axes& axes, const Candidate& pulse) {
    const Axes::Run& run = run_of(axes, pulse);
    return {context, axes, run, dispersed::Band(axes, run)};
}

std::size_t PulseRun::channel_parts(double bin_samples, std::size_t max_strips) const {
    const double room = std::min(to_double(max_strips) / to_double(band.channels.size()), bin_samples);
    return band.stored || room < 1 ? 1 : std::bit_floor(static_cast<std::size_t>(room));
}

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
