#pragma once

#include "pipeline/search/peaks/lane_scanner.hpp"
#include "pipeline/search/result.hpp"
#include "pipeline/search/settings.hpp"
#include "pipeline/search/survey_totals.hpp"
#include "pipeline/stream/part.hpp"

namespace ozma {

/// What sees every tile of a search once, and makes the result's mean spectrum and waterfall.
class Survey {
public:
    /// It keeps a reference to the totals.
    Survey(SurveyTotals& totals, Part part) : totals_(totals), part_(part) {}
    Survey(const Survey&) = delete;
    Survey& operator=(const Survey&) = delete;
    virtual ~Survey() = default;

    /// Threads may scan at once, each with its own engine, while one adds. Blanks in stored spectra are filled in
    /// place.
    [[nodiscard]] virtual std::vector<LaneScan> scan(Engine& engine, const std::vector<LoadedLane>& tile) = 0;
    /// Each lane's tiles must be added in order.
    void add(std::uint64_t index, const std::vector<LaneScan>& tile);
    [[nodiscard]] bool has(std::uint64_t index) const { return totals_.tiles[index] != 0; }
    /// It uses the totals up.
    [[nodiscard]] virtual SearchResult finish(Parallelism parallelism) = 0;

protected:
    virtual void add_powers(const LaneScan& scan, std::vector<double>& sums) const = 0;
    [[nodiscard]] virtual bool wants(const Crossing& /*crossing*/) const { return false; }
    [[nodiscard]] SurveyTotals& totals() const { return totals_; }

private:
    SurveyTotals& totals_;
    Part part_;
};

/// How a job's recording is surveyed: by the peaks search if the job has it, or else for an overview.
struct SurveyPlan {
    /// `noise` is for stored spectra. It keeps references to the axes and the settings.
    SurveyPlan(const Axes& its_axes, const TileShape& shape, const SearchSettings& its_settings,
               const std::optional<StoredNoise>& its_noise);

    /// The spectra of one lane in a full tile.
    [[nodiscard]] std::size_t tile_spectra() const { return tiling.shape().samples / axes.fft_size(); }
    [[nodiscard]] MemoryNeeds memory_needs() const;
    [[nodiscard]] SurveyTotals no_totals() const;
    [[nodiscard]] std::unique_ptr<Survey> make(SurveyTotals& totals, Part part) const;

    /// Reads a tile into the engine, and scans it.
    std::vector<LaneScan> scan_tile(Survey& survey, Engine& engine, const Recording& recording,
                                    std::uint64_t index) const;
    /// The part's share, in rising order, once the tiles are ranked by `key`.
    using TileKey = std::function<std::pair<std::size_t, std::size_t>(const Tile&)>;
    [[nodiscard]] std::vector<std::uint64_t> tiles_of(Part part, const TileKey& key) const;
    void add_extent(std::uint64_t index, Extents& extents) const;
    /// Throws InputError if the part's do not fit this plan.
    void merge(SurveyTotals& all, const SurveyTotals& part) const;

    const Axes& axes;
    Tiling tiling;
    const SearchSettings& settings;
    std::optional<StoredNoise> noise;
    EngineSpec spec;
};

} // namespace ozma
