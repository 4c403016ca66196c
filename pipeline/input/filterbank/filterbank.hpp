#pragma once

#include "pipeline/input/filterbank/spectra_file.hpp"
#include "pipeline/input/recording.hpp"

namespace ozma {

inline constexpr std::uint64_t max_coarse_bins = std::uint64_t{1} << 24;

using SpectraFiles = std::vector<std::unique_ptr<SpectraFile>>;

/// Throws InputError unless the header's sizes are within the limits.
void check_sizes(const SpectraFile& file);

/// One recording of consecutive files, each placed by its start time. Each coarse channel is a channel group.
/// `described` has what the reader has noted so far. Throws InputError.
std::unique_ptr<Recording> join_spectra(SpectraFiles files, RecordingInfo described, const InputSettings& settings);

} // namespace ozma
