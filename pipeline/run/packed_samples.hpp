// The file that takes a unit's own samples, or what a split has made of them, to a machine that has no access to the
// recording.
#pragma once

#include "pipeline/search/planned_search.hpp"
#include "pipeline/storage/archive.hpp"
#include "pipeline/storage/unit_label.hpp"

namespace ozma {

/// What a unit carries if its searches did some of their work when the job was split.
struct Preparation {
    std::vector<std::byte> findings;             ///< that the unit starts from: the image of a State
    std::vector<std::shared_ptr<UnitData>> data; ///< of each search that has any
};

/// The same, as a worker has it.
struct PackedPreparation {
    std::vector<std::byte> findings;
    std::vector<PackedData> data;
};

/// Writes the extents of a recording as they were recorded. The noise of stored spectra must have been measured.
/// Returns the checksum.
std::uint32_t pack_samples(const Recording& recording, const Extents& extents, UnitLabel label,
                           ArchiveWriter::Sink sink, const Preparation* preparation = nullptr);

/// The result describes the whole recording, but throws InputError for samples that it lacks. Opening throws InputError
/// too, unless the file is whole and is that unit's.
std::unique_ptr<Recording> open_packed_samples(const std::filesystem::path& path, const UnitLabel& label,
                                               std::uint32_t checksum);

/// Null unless the recording is a unit that has one. It lasts as long as the recording.
const PackedPreparation* preparation_in(const Recording& recording);

/// A recording that has only its description, which is enough for planning.
std::unique_ptr<Recording> recording_without_samples(RecordingInfo info);

} // namespace ozma
