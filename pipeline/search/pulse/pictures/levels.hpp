#pragma once

#include "pipeline/search/pulse/pictures/traces.hpp"
#include "pipeline/stages/condition/channel_noise.hpp"

namespace ozma::pictures {

/// Measures the noise in some `bins` of stored spectra as the search does, in up to `most` spectra that are spread over
/// the run's `samples`.
dispersed::Scaling measure_levels(const PulseRun& pulse_run, std::size_t channel_group,
                                  std::span<const std::size_t> bins, IndexRange samples, std::size_t most);

} // namespace ozma::pictures
