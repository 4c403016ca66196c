// Channel masks for stored spectra. A channel is bad if it varies far more than its neighbours do, on any time scale.
// A transmitter that blinks may add little to a channel's deviation, but much to its Allan variance at half its period.
#pragma once

#include "pipeline/stages/condition/spectra_values.hpp"

namespace ozma::dispersed {

/// Marks the bad ones among `channels`, which were measured on all `samples` of these values.
void drop_bad_channels(SpectraValues& values, std::size_t samples, const DmPlan& plan,
                       std::vector<ChannelNoise>& channels);

} // namespace ozma::dispersed
