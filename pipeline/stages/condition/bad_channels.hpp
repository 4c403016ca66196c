// Channel masks for stored spectra. A channel is bad if it varies far more than its neighbours do, on any time scale.
// A transmitter that blinks may add little to a channel's deviation, but much to its Allan variance at half its period.
#pragma once

#include "pipeline/stages/condition/channel_noise.hpp"
#include "pipeline/stages/dm_plan/dm_plan.hpp"

namespace ozma::dispersed {

/// Marks the bad ones among `channels`, which were measured on these spectra.
void drop_bad_channels(const SpectraView& spectra, const DmPlan& plan, std::vector<ChannelNoise>& channels);

} // namespace ozma::dispersed
