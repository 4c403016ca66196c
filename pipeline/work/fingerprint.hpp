#pragma once

#include "pipeline/input/recording.hpp"

namespace ozma {

/// Of its files' sizes and of 2 MB from all through them; of every byte if they are no larger.
std::uint32_t fingerprint(const RecordingInfo& info);

/// When its files were last changed, as far as the fingerprint could miss that.
std::string change_times(const RecordingInfo& info);

} // namespace ozma
