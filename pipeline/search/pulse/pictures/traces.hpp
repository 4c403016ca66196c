// Power against time in strips of a band, with the dispersion inside each strip taken out.
#pragma once

#include "pipeline/core/dispersion.hpp"
#include "pipeline/pictures/canvas.hpp"
#include "pipeline/pictures/context.hpp"
#include "pipeline/stages/dm_plan/band.hpp"

namespace ozma::pictures {

/// The run of a recording that holds a pulse.
struct PulseRun {
    const PictureContext& context;
    const Axes& axes;
    const Axes::Run& run;
    dispersed::Band band;

    [[nodiscard]] double duration_s() const { return to_double(band.samples) * band.sample_s; }
    /// How many parts to cut each channel of voltages into. With n parts, each has one sample in n, so a bin limits n.
    [[nodiscard]] std::size_t channel_parts(double bin_samples, std::size_t max_strips) const;
    /// A frequency axis that cuts the band into `count` strips.
    [[nodiscard]] Scale strips(std::size_t count) const;
    [[nodiscard]] double delay_from_top_s(double dm, double hz) const {
        return band.sweep > 0 ? dm * (delay_s(hz) - delay_s(band.top_hz)) : 0; // a series may have no frequency
    }
    [[nodiscard]] double sweep_s(double dm) const { return dm * band.sweep * band.sample_s; }
    /// The run's samples in which this interval, at the top of the band, is swept across all of it.
    [[nodiscard]] IndexRange samples_of(Interval time_s, double dm) const;
};

/// The run in which a candidate lies.
const Axes::Run& run_of(const Axes& axes, const Candidate& pulse);
PulseRun run_holding(const PictureContext& context, const Axes& axes, const Candidate& pulse);

/// The DM, the time and the resolution that a picture is made at.
struct Trial {
    double dm = 0;
    Interval time_s;     ///< at the top of the band; lower strips are read as much later as the sweep takes
    double origin_s = 0; ///< the start of bin 0, at the top of the band
    double bin_s = 0;
    Scale strips;
    std::size_t channel_parts = 1; ///< a power of two; a channel of voltages is cut into so many
};

/// Some consecutive bins of one strip. Their values have a mean near 0 and the variance 1.
struct Trace {
    std::size_t strip = 0;
    std::int64_t first_bin = 0;
    std::vector<Cell> bins;
};

/// Called on the caller's thread, and in the same order whatever the other threads do.
using TakeTrace = std::function<void(const Trace&)>;

Effort effort_of(const PulseRun& pulse_run, const Trial& trial);
void trace(const PulseRun& pulse_run, const Trial& trial, const TakeTrace& take);

// effort_of() and trace() for each kind of recording.
Effort effort_of_spectra(const PulseRun& pulse_run, const Trial& trial);
void trace_spectra(const PulseRun& pulse_run, const Trial& trial, const TakeTrace& take);
Effort effort_of_voltages(const PulseRun& pulse_run, const Trial& trial);
void trace_voltages(const PulseRun& pulse_run, const Trial& trial, const TakeTrace& take);

} // namespace ozma::pictures
