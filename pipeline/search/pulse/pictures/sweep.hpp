#pragma once

#include "pipeline/search/pulse/pictures/traces.hpp"

namespace ozma::pictures {

/// The panel that shows the dispersed sweep: a trial's traces, shifted back to the times when they were recorded.
class SweepPanel {
public:
    /// `around` is the time shown at the top of the band, in the trial's bins. Keeps references to the run and the
    /// trial.
    SweepPanel(const PulseRun& pulse_run, const Trial& trial, const Scale& around, const Scale& strips);

    void add(const Trace& trace);
    /// A column shows the highest of its bins, since their mean would drown a narrow pulse.
    Panel panel();

private:
    const PulseRun& pulse_run_;
    const Trial& trial_;
    Canvas canvas_;
};

} // namespace ozma::pictures
