// Finds interference that comes and goes. A loud stretch is masked only if it is not dispersed.
#pragma once

#include "pipeline/search/pulse/plan.hpp"
#include "pipeline/search/pulse/spectrogram.hpp"

namespace ozma::pulse {

struct Burst {
    IndexRange columns;
    IndexRange channels;
};

/// Finds none where the plan's DMs could not be told from none.
std::vector<Burst> find_bursts(Spectrogram spectrogram, const Plan& plan);

} // namespace ozma::pulse
