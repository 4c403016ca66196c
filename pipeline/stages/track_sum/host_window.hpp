#pragma once

#include "pipeline/input/page_buffer.hpp"
#include "pipeline/input/scratch_file.hpp"
#include "pipeline/stages/track_sum/power_window.hpp"

namespace ozma::drift {

/// The window in the host's memory. Columns that do not fit are spilled to a file, which saves repeating their FFTs.
class HostPowerWindow final : public PowerWindow {
public:
    /// The window holds at most `capacity` columns. Nothing is spilled without a `scratch_folder`.
    HostPowerWindow(const TrackPlan& plan, std::size_t capacity, std::size_t threads = 1,
                    std::optional<std::filesystem::path> scratch_folder = {});

    void move_to(Columns window) override;
    bool spill(Columns columns) override;
    Filler make_filler() override;
    std::vector<TrackCrossing> find(Columns starts, std::span<const float> thresholds) override;
    std::vector<float> cut(std::size_t chirp, std::size_t first_row, std::span<const Column> firsts,
                           std::size_t width) override;
    void remove(const SignalModel& model) override;

    /// `line` is chirp * rows + row. The columns must be in the window, or among the spilled ones.
    void store(std::size_t line, Column first, std::span<const float> values);

private:
    [[nodiscard]] std::size_t lines() const { return plan_.chirps.size() * plan_.rows; }
    [[nodiscard]] std::span<float> cells(std::size_t line, Columns columns);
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
