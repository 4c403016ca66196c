#pragma once

#include "pipeline/search/drift/coverage.hpp"
#include "pipeline/search/survey.hpp"

namespace ozma::drift {

/// Reads a recording into a plane. The first time that it reads a tile, the survey has it too.
class Loader {
public:
    /// What it works with. All must outlive it.
    struct Parts {
        const Recording& recording;
        const Axes& axes; ///< the survey's, by which the recording is tiled
        const Tiling& tiling;
        Survey& survey;
        Backend& backend;
        const Plan& plan;
        Plane& plane;
        const std::optional<StoredNoise>& noise;
    };

    Loader(const Parts& parts, Parallelism parallelism);

    /// The columns at which one tile's lanes end and another's begin, rising up to the layout's end.
    [[nodiscard]] std::vector<Column> tile_borders() const;

    /// Fills these columns with one segment. `progress` hears the share that is done.
    void load(std::size_t segment, Columns columns, Coverage& coverage, const std::function<void(double)>& progress);
    /// Gives the survey the tiles that the drift search has no use for.
    void load_the_rest();

private:
    struct Worker {
        std::unique_ptr<Engine> engine;
        Plane::Filler fill;
    };

    struct Loaded {
        std::vector<LaneScan> scans;
        std::vector<Batch> batches;
    };

    [[nodiscard]] IndexRange segments_of(const Tile& tile) const;
    [[nodiscard]] std::vector<Batch::Channel> channels_of(std::size_t lane, Columns columns) const;
    [[nodiscard]] Loaded load_tile(Worker& worker, std::uint64_t index, IndexRange rows, Columns columns) const;
    void run(std::span<const std::uint64_t> tiles, IndexRange rows, Columns columns,
             const std::function<void(const Loaded&)>& take);

    Parts parts_;
    Parallelism parallelism_;
    std::vector<std::vector<Layout::Piece>> pieces_; // [lane of the survey]
    std::vector<Worker> workers_;                    // which keep their buffers from one load to the next
    std::vector<bool> surveyed_;                     // [tile]
};

} // namespace ozma::drift
