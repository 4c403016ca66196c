// The file that takes a unit's own samples to a machine that has no access to the recording.
#pragma once

#include "pipeline/storage/archive.hpp"
#include "pipeline/storage/unit_label.hpp"

namespace ozma {

/// Writes the extents of a recording as they were recorded. The noise of stored spectra must have been measured.
/// Returns the checksum.
std::uint32_t pack_samples(const Recording& recording, const Extents& extents, UnitLabel label,
                           ArchiveWriter::Sink sink);

/// The result describes the whole recording, but throws InputError for samples that it lacks. Opening throws InputError
/// too, unless the file is whole and is that unit's.
std::unique_ptr<Recording> open_packed_samples(const std::filesystem::path& path, const UnitLabel& label,
                                               std::uint32_t checksum);

/// A recording that has only its description, which is enough for planning.
std::unique_ptr<Recording> recording_without_samples(RecordingInfo info);

} // namespace ozma
