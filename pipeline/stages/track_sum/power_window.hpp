// The interface between the drift search and its arithmetic, which runs on the host or on a device.
#pragma once

#include "pipeline/stages/spectra/spectra_stage.hpp"
#include "pipeline/stages/track_sum/climb.hpp"
#include "pipeline/stages/track_sum/track_plan.hpp"

namespace ozma::drift {

/// Some frames of one lane in a sample buffer, and where their powers go.
struct RowBatch {
    struct Row {
        std::size_t row = 0; ///< in the time segment
        std::vector<std::uint32_t> frames;
    };

    struct Channel {
        std::size_t channel = 0; ///< in the lane
        Column origin = 0;       ///< of its bin 0
        Columns columns;         ///< those that are wanted
    };

    std::vector<Row> rows;
    std::vector<Channel> channels;
    std::vector<std::uint8_t> live;              ///< [stream]: 0 if it is silent
    const std::vector<bool>* is_blank = nullptr; ///< as in Block, if stored spectra have blanks
    const cl::Buffer* blank_bits = nullptr;      ///< the same on a device
};

/// The best track of a group of starts.
struct TrackCrossing {
    std::size_t layer = 0;
    Column column = 0;       ///< where it starts; the first of a box
    std::uint32_t slope = 0; ///< in the layer's tree
    float sum = 0;
};

/// An upper estimate of the power that one signal adds around its track. Dividing it out of the window uncovers weaker
/// signals. In each row the excess is flat over a core, and falls off outside it:
///
///              ____________
///             |    core    |
///     ___..--'              '--..___   skirt / d^2 + shoulder / d^6, at d columns from the core
///
/// kernels/drift/window.cl has the same formula.
struct SignalModel {
    /// Powers are in units of the noise's mean.
    struct Row {
        float offset = 0; ///< of its middle, from `origin`
        float core = 0;   ///< its excess there
        float skirt = 0;  ///< the side lobes of an FFT without a window
        float shoulder = 0;
        std::array<float, 2> flanks{}; ///< columns below and above the core that count as core in this row
    };

    Column origin = 0;
    std::vector<Row> rows;
    std::vector<float> half_widths; ///< [chirp]: columns on each side that are core
    std::int32_t radius = 0;        ///< columns on each side that are changed

    /// The columns that lower() changes in a row.
    [[nodiscard]] Columns columns(std::size_t row) const {
        const Column middle = origin + static_cast<Column>(std::floor(rows[row].offset));
        return {middle - radius, middle + radius + 1};
    }

    /// Divides the signal out of `cells`, which start at column `first`, but takes none below the noise's mean. Each
    /// cell sums `gamma_shape` powers.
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

/// States the cells of some columns against another level of the noise, in every row and chirp.
struct Division {
    Column first = 0;
    std::vector<float> levels;       ///< [column], over the present one
    std::span<const RowNoise> noise; ///< [row]
    /// [row]: the fraction of the way from those levels back to 1 that holds in it. Empty if all are 0.
    std::vector<float> fills{};

    [[nodiscard]] Columns columns() const { return {first, first + static_cast<Column>(levels.size())}; }
    [[nodiscard]] float fill(std::size_t row) const { return fills.empty() ? 0 : fills[row]; }

    /// Changes the `cells` that have data. They start at column `from`. kernels/drift/window.cl has the same formula.
    void apply(std::span<float> cells, Column from, std::size_t row) const {
        const float powers = noise[row].powers;
        for (float& cell : cells)
            if (const float level = levels[static_cast<std::size_t>(from++ - first)]; cell != 0 && level != 1)
                cell = (cell + powers) / (level + fill(row) * (1 - level)) - powers;
    }
};

/// Asks for `width` cells of some consecutive rows, from each row's first column on.
struct Cut {
    std::size_t chirp = 0;
    std::size_t first_row = 0;
    std::vector<Column> firsts;
    std::size_t width = 0;

    [[nodiscard]] std::size_t cells() const { return firsts.size() * width; }
};

/// Cuts that add up to this many bytes make a round trip to a device worth its while.
inline constexpr std::size_t cut_batch_bytes = std::size_t{2} << 20;

/// A sliding range of columns of one time segment's powers, [chirp][row][column]. A cell holds the sum of
/// (power / noise level - 1) over its powers. So noise averages 0, and missing data are exactly 0.
class PowerWindow {
public:
    /// Adds a batch's powers, and returns the noise's loudness, [row][channel]. Each thread has its own; they may work
    /// at once, on different rows or lanes.
    using Filler = std::function<std::vector<float>(SampleBuffer&, const RowBatch&)>;

    PowerWindow() = default;
    PowerWindow(const PowerWindow&) = delete;
    PowerWindow& operator=(const PowerWindow&) = delete;
    virtual ~PowerWindow() = default;

    /// Moves the window up the band. The columns that it leaves are lost, and new ones are empty.
    /// An empty window forgets everything.
    virtual void move_to(Columns window) = 0;
    /// Asks to fill more columns than fit, by spilling them to a file. If it returns true, move_to() reads them back.
    virtual bool spill(Columns /*columns*/) { return false; }
    virtual Filler make_filler() = 0;

    /// The tracks that start in these parts and exceed their layer's threshold, in any order. The parts must rise and
    /// lie apart. Their ends must be multiples of the plan's alignment, and lie a margin inside the window.
    virtual std::vector<TrackCrossing> find(std::span<const Columns> parts, std::span<const float> thresholds) = 0;

    // Threads may call these at once. Cells outside the window are 0.

    /// Appends [cut][row][width] to `cells`.
    virtual void cut(std::span<const Cut> cuts, std::vector<float>& cells) = 0;
    std::vector<float> cut_one(const Cut& one) {
        std::vector<float> cells;
        cells.reserve(one.cells());
        cut({&one, 1}, cells);
        return cells;
    }
    /// [comb][tooth].
    virtual std::vector<std::vector<PowerSum>> sum(std::span<const Comb> combs) = 0;
    /// [climb].
    virtual std::vector<Summit> climb(std::span<const WindowClimb> climbs) = 0;

    virtual void remove(const SignalModel& model) = 0;
    /// No two may share a column.
    virtual void divide(std::span<const Division> divisions) = 0;
    /// Waits for any check that is still running. No result may be trusted before this returns.
    virtual void finish() {}
};

/// Calls `use(index, cells)` for each cut. They are fetched in batches, into `room`.
template <typename Use>
void for_each_cut(PowerWindow& power_window, std::span<const Cut> cuts, std::vector<float>& room, Use use) {
    for (std::size_t first = 0, end = 0; first < cuts.size(); first = end) {
        std::size_t cells = cuts[end++].cells();
        while (end < cuts.size() && (cells + cuts[end].cells()) * sizeof(float) <= cut_batch_bytes)
            cells += cuts[end++].cells();
        room.clear();
        room.reserve(cells);
        power_window.cut(cuts.subspan(first, end - first), room);
        for (std::size_t index = first, used = 0; index < end; used += cuts[index++].cells())
            use(index, std::span<const float>(room).subspan(used, cuts[index].cells()));
    }
}

} // namespace ozma::drift
