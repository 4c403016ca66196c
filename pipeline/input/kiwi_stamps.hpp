// The GPS time stamps that a KiwiSDR puts before each chunk of samples.
#pragma once

#include "pipeline/input/file_sequence.hpp"

namespace ozma {

struct StampedData {
    Extent extent;
    std::optional<double> week_s; ///< GPS time of its first sample, from the start of the week
};

struct StampedTimes {
    std::optional<double> start_of_week_s;  ///< of the recording's first sample
    std::vector<std::uint64_t> lost_before; ///< [chunk]: samples
};

/// Finds the start time and the lost samples from the GPS stamps that a KiwiSDR puts before each chunk. A stamp counts
/// only if the next one confirms it: the first few are junk, and so are all without a GPS fix.
StampedTimes follow_stamps(std::span<const StampedData> chunks, std::size_t step_bytes, double sample_rate_hz);

} // namespace ozma
