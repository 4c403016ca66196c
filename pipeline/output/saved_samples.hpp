// Writes a short recording to disk in a usual format, from which `ozma search` gives the same result with no options.
#pragma once

#include "pipeline/input/recording.hpp"

namespace ozma {

/// No less than save_samples() writes for such a recording.
std::uint64_t saved_bytes(const RecordingInfo& info);

/// The files are named `stem` and the format's extension, and appear whole or not at all. Returns them, the one to open
/// first. Throws std::exception.
std::vector<std::filesystem::path> save_samples(const Recording& recording, const std::filesystem::path& stem);

} // namespace ozma
