#pragma once

#include "pipeline/input/recording.hpp"

namespace ozma {

/// Lets what the user says stand in place of what the file does. Throws InputError, which does not name the file,
/// where a setting cannot apply or something needed is still unknown.
void apply_overrides(RecordingInfo& info, const InputSettings& settings);

/// Throws InputError unless this is a usable sample rate.
void check_sample_rate(double sample_rate_hz);

} // namespace ozma
