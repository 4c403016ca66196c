#pragma once

#include "pipeline/input/recording.hpp"

namespace ozma {

/// A checksum of a recording's file sizes and of 2 MB from all through the files, or of every byte if they are no
/// larger.
std::uint32_t fingerprint(const RecordingInfo& info);

/// The change times of a recording's files, as text. Empty if the fingerprint covers every byte.
std::string change_times(const RecordingInfo& info);

/// When any of these files, or its entry in a folder, was last changed. Unlike a time of writing, that cannot be set
/// back.
std::optional<UtcTime> latest_change(std::span<const std::filesystem::path> files);
/// The same of a recording, unless its fingerprint covers every byte.
std::optional<UtcTime> latest_change(const RecordingInfo& info);

} // namespace ozma
