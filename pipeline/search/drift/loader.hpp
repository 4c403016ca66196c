#pragma once

#include "pipeline/search/drift/coverage.hpp"
#include "pipeline/search/drift/tile_map.hpp"

namespace ozma::drift {

/// Reads a recording into a window. The first time that it reads one of its part's tiles, the survey has it too.
class Loader {
public:
    /// What it works with. All must outlive it.
    struct Parts {
        const Recording& recording;
        const SurveyPlan& survey_plan; ///< by which the recording is tiled
        const TileMap& map;
        Survey& survey;
        Backend& backend;
        const TrackPlan& plan;
        PowerWindow& power_window;
    };

    Loader(const Parts& parts, Part part, Parallelism parallelism);

    /// Fills these columns with one segment. `progress` hears the share that is done.
    void load(std::size_t segment, Columns columns, Coverage& coverage, const std::function<void(double)>& progress);
    /// Gives the survey the tiles that the drift search has no use for.
    void load_the_rest();

private:
    struct Worker {
        std::unique_ptr<SpectraStage> engine;
        PowerWindow::Filler fill;
    };

    struct Loaded {
        std::vector<LaneScan> scans;
        std::vector<RowBatch> batches;
    };

    [[nodiscard]] Loaded load_tile(Worker& worker, std::uint64_t index, IndexRange rows, Columns columns) const;
    void run(std::span<const std::uint64_t> tiles, IndexRange rows, Columns columns,
             const std::function<void(const Loaded&)>& take);

    Parts parts_;
    Parallelism parallelism_;
    std::vector<Worker> workers_; // which keep their buffers from one load to the next
    std::vector<bool> to_survey_; // [tile]
};

} // namespace ozma::drift
