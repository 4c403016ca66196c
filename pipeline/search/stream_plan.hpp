#pragma once

#include "pipeline/stages/spectra/spectra_stage.hpp"
#include "pipeline/stream/part.hpp"
#include "pipeline/stream/search_settings.hpp"

namespace ozma {

/// The axes of a job's mean spectrum. Throws InputError if the settings do not fit the recording.
Axes search_axes(const RecordingInfo& info, const SearchSettings& settings);

/// How a job's recording is cut into spectra and tiles, which all its searches go by.
struct StreamPlan {
    /// Measures the noise of stored spectra, unless the recording has it. Keeps a reference to the recording.
    StreamPlan(const Recording& its_recording, SearchSettings its_settings);
    StreamPlan(const StreamPlan&) = delete;
    StreamPlan& operator=(const StreamPlan&) = delete;

    /// The spectra of one lane in a full tile.
    [[nodiscard]] std::size_t tile_spectra() const { return tiling.shape().samples / axes.fft_size(); }
    void add_extent(std::uint64_t tile, Extents& extents) const;

    const Recording& recording;
    const SearchSettings settings; ///< with one search's share of the false alarms
    const Axes axes;
    const std::optional<StoredNoise> noise; ///< of stored spectra
    const Tiling tiling;
    SpectraSpec spec; ///< for a tile's spectra on `axes`
};

} // namespace ozma
