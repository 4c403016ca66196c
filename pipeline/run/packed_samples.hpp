// The file that takes a unit's own samples to a machine that has no access to the recording.
#pragma once

#include "pipeline/storage/archive.hpp"
#include "pipeline/storage/unit_label.hpp"

namespace ozma {

/// The samples stay as they were recorded. Stored spectra must have their noise. Returns the checksum.
std::uint32_t pack_samples(const Recording& recording, const Extents& extents, UnitLabel label,
                           ArchiveWriter::Sink sink);

/// It stands for the whole recording, but throws InputError for samples that it lacks. Opening throws InputError too,
/// unless the file is whole and is that unit's.
std::unique_ptr<Recording> open_packed_samples(const std::filesystem::path& path, const UnitLabel& label,
                                               std::uint32_t checksum);

/// One that lacks all samples.
std::unique_ptr<Recording> recording_without_samples(RecordingInfo info);

} // namespace ozma
