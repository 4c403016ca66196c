#pragma once

#include "pipeline/input/page_buffer.hpp"
#include "pipeline/input/scratch_file.hpp"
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

    /// As PowerWindow::find, for one part. `cells` is [chirp][row], at the first start.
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

/// The window in the host's memory. Columns that do not fit are spilled to a file, which saves repeating their FFTs.
class HostPowerWindow final : public PowerWindow {
public:
    /// The window holds at most `capacity` columns. Nothing is spilled without a `scratch_folder`.
    HostPowerWindow(const TrackPlan& plan, std::size_t capacity, std::size_t threads = 1,
                    std::optional<std::filesystem::path> scratch_folder = {});

    void move_to(Columns window) override;
    bool spill(Columns columns) override;
    Filler make_filler() override;
    std::vector<TrackCrossing> find(std::span<const Columns> parts, std::span<const float> thresholds) override;
    void cut(std::span<const Cut> cuts, std::vector<float>& values) override;
    std::vector<std::vector<PowerSum>> sum(std::span<const Comb> combs) override;
    std::vector<Summit> climb(std::span<const WindowClimb> climbs) override;
    void remove(const SignalModel& model) override;
    void divide(std::span<const Division> divisions) override;

    /// `line` is chirp * rows + row. The columns must be in the window, or among the spilled ones.
    void store(std::size_t line, Column first, std::span<const float> values);

private:
    [[nodiscard]] std::size_t lines() const { return plan_.chirps.size() * plan_.rows; }
    [[nodiscard]] std::span<float> cells(std::size_t line, Columns columns);
    /// Appends the cells of these columns, which may reach out of the window.
    void append_cells(std::size_t line, Columns columns, std::vector<float>& values);
    [[nodiscard]] std::uint64_t file_offset(std::size_t line, Column column) const;

    const TrackPlan& plan_;
    std::size_t pitch_;
    std::size_t threads_;
    PageBuffer cells_;
    Columns window_;
    std::optional<std::filesystem::path> scratch_folder_;
    std::optional<ScratchFile> file_; // [line][column] of `spilled_`
    Columns spilled_;
};

} // namespace ozma::drift
