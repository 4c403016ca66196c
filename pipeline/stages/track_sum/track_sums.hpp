#pragma once

#include "pipeline/stages/track_sum/power_window.hpp"

namespace ozma::drift {

/// A view of rows of floats. `at` points into the first row, and rows are `pitch` floats apart.
struct Rows {
    const float* at = nullptr;
    std::size_t pitch = 0;
};

/// Evaluates a plan's Taylor trees on the host. Each thread has its own.
class TrackSums {
public:
    explicit TrackSums(const TrackPlan& plan);

    /// How many starts to give one call of find().
    static std::size_t usual_starts(const TrackPlan& plan);
    /// How far beyond the last start's margin a call may read. What it reads there is not used.
    static std::size_t slack(const TrackPlan& plan);
    static std::uint64_t memory_bytes(const TrackPlan& plan);

    /// As PowerWindow::find. `cells` is [chirp][row], at the first start.
    std::vector<TrackCrossing> find(Rows cells, Columns starts, std::span<const float> thresholds);

private:
    Rows boxes_of(Rows cells, std::size_t starts, const Layer& layer);
    /// Fills `best_sums_`, and returns the input of the tree's last stage.
    Rows find_best(const TaylorTree& tree, Rows input, std::size_t starts);

    const TrackPlan& plan_;
    std::array<std::vector<float>, 2> stages_; // used in turn
    std::vector<float> best_sums_;             // [start in the strip]
    std::vector<float> steps_;                 // the half boxcars that make up `boxes_`
    std::vector<float> boxes_;                 // [row][step]
    std::pair<std::size_t, bool> boxed_;       // the `box` and `highest` of the layer that `boxes_` is for
};

} // namespace ozma::drift
