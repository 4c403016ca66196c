#pragma once

#include "pipeline/search/peaks/lane_scanner.hpp"
#include "pipeline/search/result.hpp"
#include "pipeline/search/settings.hpp"

#include <chrono>

namespace ozma {

/// What sees every tile of a search once, and makes the result's mean spectrum and waterfall.
class Survey {
public:
    Survey() = default;
    Survey(const Survey&) = delete;
    Survey& operator=(const Survey&) = delete;
    virtual ~Survey() = default;

    [[nodiscard]] virtual const EngineSpec& engine_spec() const = 0;
    /// Threads may scan at once, each with its own engine, while one adds. Blanks in stored spectra are filled in
    /// place.
    [[nodiscard]] virtual std::vector<LaneScan> scan(Engine& engine, const std::vector<LoadedLane>& tile) = 0;
    /// Each lane's tiles must be added in order.
    virtual void add(const std::vector<LaneScan>& tile) = 0;
    [[nodiscard]] virtual SearchResult finish(Parallelism parallelism) = 0;
};

/// The spectra of one lane in a full tile.
std::size_t tile_spectra(const Axes& axes, const Tiling& tiling);

EngineSpec survey_spec(const Axes& axes, const Tiling& tiling, Window window);

/// The peaks search if the settings have it, or else an overview.
std::unique_ptr<Survey> make_survey(const Axes& axes, const Tiling& tiling, const SearchSettings& settings,
                                    const std::optional<StoredNoise>& noise);
MemoryNeeds survey_needs(const Axes& axes, const Tiling& tiling, const SearchSettings& settings);

/// Reads a tile into the engine, and scans it.
std::vector<LaneScan> scan_tile(Survey& survey, Engine& engine, const Tiling& tiling, const Recording& recording,
                                const Axes& axes, std::uint64_t index);

/// Puts the most significant first, and keeps no more than `most`.
void rank_candidates(SearchResult& result, std::size_t most);

/// How a result came about.
struct Circumstances {
    const Recording& recording;
    const Backend& backend;
    const SearchSettings& settings;
    const std::optional<StoredNoise>& noise;
    std::chrono::steady_clock::time_point start;
};

/// Ranks the candidates, records the circumstances, and gives the observer all warnings.
void conclude(SearchResult& result, const Circumstances& how, const Observer& observer);

} // namespace ozma
