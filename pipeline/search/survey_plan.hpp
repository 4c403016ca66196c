#pragma once

#include "pipeline/search/survey.hpp"
#include "pipeline/stream/search_settings.hpp"

namespace ozma {

/// How a job's recording is surveyed: by the peaks search if the job has it, or else for an overview.
struct SurveyPlan {
    /// `noise` is for stored spectra. It keeps references to the axes and the settings.
    SurveyPlan(const Axes& its_axes, const TileShape& shape, const SearchSettings& its_settings,
               const std::optional<StoredNoise>& its_noise);

    /// The spectra of one lane in a full tile.
    [[nodiscard]] std::size_t tile_spectra() const { return tiling.shape().samples / axes.fft_size(); }
    /// What the sums of one lane take as floats; and its strips of the waterfall, from one tile.
    [[nodiscard]] std::uint64_t row_bytes() const { return spec.row_size() * sizeof(float); }
    [[nodiscard]] std::uint64_t strip_bytes() const;
    [[nodiscard]] MemoryNeeds memory_needs() const;
    [[nodiscard]] SurveyTotals no_totals() const;
    [[nodiscard]] std::unique_ptr<Survey> make(SurveyTotals& totals, Part part) const;

    /// Reads a tile into the engine, and scans it.
    std::vector<LaneScan> scan_tile(Survey& survey, SpectraStage& engine, const Recording& recording,
                                    std::uint64_t index) const;
    void add_extent(std::uint64_t index, Extents& extents) const;
    /// Throws InputError if the part's do not fit this plan.
    void merge(SurveyTotals& all, const SurveyTotals& part) const;

    const Axes& axes;
    Tiling tiling;
    const SearchSettings& settings;
    std::optional<StoredNoise> noise;
    SpectraSpec spec;
};

} // namespace ozma
