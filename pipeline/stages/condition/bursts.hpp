// Finds interference that comes and goes. A loud stretch is masked only if it is not dispersed.
#pragma once

#include "pipeline/stages/condition/spectrogram.hpp"
#include "pipeline/stages/dm_plan/dm_plan.hpp"

namespace ozma::dispersed {

struct Burst {
    IndexRange columns;
    IndexRange channels;
};

/// Finds none where the plan's DMs could not be told from none.
std::vector<Burst> find_bursts(Spectrogram spectrogram, const DmPlan& plan);

} // namespace ozma::dispersed
