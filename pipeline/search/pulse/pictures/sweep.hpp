#pragma once

#include "pipeline/search/pulse/pictures/traces.hpp"

namespace ozma::pictures {

/// A trial's traces, put back at the times when they were recorded.
class Sweep {
public:
    /// `around` is the time that it shows at the top of the band, in the trial's bins. It keeps references to the
    /// first two.
    Sweep(const PulseRun& pulse_run, const Trial& trial, const Scale& around, const Scale& strips);

    void add(const Trace& trace);
    /// A column shows the highest of its bins, since their mean would drown a narrow pulse.
    Panel panel();

private:
    const PulseRun& pulse_run_;
    const Trial& trial_;
    Canvas canvas_;
};

} // namespace ozma::pictures
