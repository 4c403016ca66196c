// Steps and bursts in voltages, which are found in a spectrogram of the streams' powers.
#pragma once

#include "pipeline/stages/condition/voltage_meter.hpp"
#include "pipeline/stages/dm_plan/chunk.hpp"

namespace ozma::dispersed {

/// The parts that each channel is cut into for the spectrogram: several, where there are few channels.
std::size_t strip_parts(const Band& band);
/// The runs of samples in one of its columns.
std::size_t column_runs(const DmPlan& plan);

/// Sets the streams' factors so that they even out steps in the gain and blank the bursts.
void level_and_mask(const DmPlan& plan, VoltageMeter& meter, Chunk& chunk);

} // namespace ozma::dispersed
