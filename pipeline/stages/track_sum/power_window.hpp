// The boundary between the drift search and its arithmetic.
#pragma once

#include "pipeline/stages/spectra/spectra_stage.hpp"
#include "pipeline/stages/track_sum/track_plan.hpp"

namespace ozma::drift {

/// Some frames of one lane in a sample buffer, and where their powers go.
struct RowBatch {
    struct Row {
        std::size_t row = 0; ///< in the segment
        std::vector<std::uint32_t> frames;
    };

    struct Channel {
        std::size_t channel = 0; ///< in the lane
        Column origin = 0;       ///< of its bin 0
        Columns columns;         ///< those that are wanted
    };

    std::vector<Row> rows;
    std::vector<Channel> channels;
    std::vector<std::uint8_t> live; ///< [stream]: 0 if it is silent
};

/// The best track of a group of starts.
struct TrackCrossing {
    std::size_t layer = 0;
    Column column = 0;       ///< where it starts; the first of a box
    std::uint32_t slope = 0; ///< in the layer's tree
    float sum = 0;
};

/// What a signal adds to the powers around it, or somewhat more. kernels/drift/window.cl has the same formula.
struct SignalModel {
    /// In units of the noise.
    struct Row {
        float offset = 0; ///< of its middle, from `origin`
        float core = 0;   ///< its excess there
        float skirt = 0;  ///< d columns beyond the core, its excess is skirt / d^2 + shoulder / d^6
        float shoulder = 0;
        std::array<float, 2> flanks{}; ///< columns below and above the core that count as core in this row
    };

    Column origin = 0;
    std::vector<Row> rows;
    std::vector<float> half_widths; ///< [chirp]: columns on each side that are core
    std::int32_t radius = 0;        ///< columns on each side that are changed

    /// The columns that it changes in a row.
    [[nodiscard]] Columns columns(std::size_t row) const {
        const Column middle = origin + static_cast<Column>(std::floor(rows[row].offset));
        return {middle - radius, middle + radius + 1};
    }

    /// Lowers some of those, from `first` on, by the signal's share of each, but not below the noise's mean.
    /// `gamma_shape` is the powers in a cell.
    void lower(std::span<float> cells, Column first, std::size_t chirp, std::size_t row, float gamma_shape) const {
        const Row& at = rows[row];
        for (float& cell : cells) {
            const float distance = static_cast<float>(first++ - origin) - at.offset;
            const float beyond = std::abs(distance) - half_widths[chirp];
            const float fall = 1 / (beyond * beyond);
            const float excess = beyond > at.flanks[distance < 0 ? 0 : 1] + 0.01F
                                     ? std::min(at.core, (at.skirt + at.shoulder * fall * fall) * fall)
                                     : at.core;
            cell = cell > 0 ? std::max((cell + gamma_shape) / (1 + excess) - gamma_shape, 0.0F) : cell;
        }
    }
};

/// A window of columns onto one segment's powers, [chirp][row][column]. A cell is the sum of its powers, each divided
/// by the noise's level and less 1. So noise sums to 0, and so do missing data.
class PowerWindow {
public:
    /// Adds a batch's powers. Each thread has its own; they may work at once, on different rows or lanes.
    using Filler = std::function<void(SampleBuffer&, const RowBatch&)>;

    PowerWindow() = default;
    PowerWindow(const PowerWindow&) = delete;
    PowerWindow& operator=(const PowerWindow&) = delete;
    virtual ~PowerWindow() = default;

    /// Moves the window up the band. The columns that it leaves are lost, and new ones are empty.
    /// An empty window forgets everything.
    virtual void move_to(Columns window) = 0;
    /// Asks for more columns to be filled than fit. If that is granted, the window takes them in as it moves.
    virtual bool set_aside(Columns /*columns*/) { return false; }
    virtual Filler make_filler() = 0;

    /// The tracks that start in `starts` and exceed their layer's threshold, in any order. Both ends are aligned, and a
    /// margin inside the window.
    virtual std::vector<TrackCrossing> find(Columns starts, std::span<const float> thresholds) = 0;
    /// [row][width]: the cells from each row's first column on, and 0 outside the window. Threads may call it at once.
    virtual std::vector<float> cut(std::size_t chirp, std::size_t first_row, std::span<const Column> firsts,
                                   std::size_t width) = 0;
    virtual void remove(const SignalModel& shadow) = 0;
    /// Waits for any check that is still under way. No result holds before this returns.
    virtual void finish() {}
};

} // namespace ozma::drift
