#pragma once

#include "pipeline/stream/axes.hpp"

namespace ozma::drift {

/// An index on the frequency axis along which ColumnLayout lays all subbands.
using Column = std::int64_t;

struct Columns {
    Column first = 0;
    Column end = 0;

    [[nodiscard]] bool empty() const { return end <= first; }
    [[nodiscard]] std::size_t size() const { return empty() ? 0 : static_cast<std::size_t>(end - first); }
    [[nodiscard]] bool holds(Column column) const { return first <= column && column < end; }
    [[nodiscard]] Columns within(Columns other) const {
        return {std::max(first, other.first), std::min(end, other.end)};
    }
};

/// The multiple of `step` at or below `column`.
constexpr Column round_down(Column column, Column step) {
    return column - (column % step + step) % step;
}

constexpr Column round_up(Column column, Column step) {
    return round_down(column + step - 1, step);
}

/// Lays subbands side by side. Those that touch in frequency touch here, so a track may run from one into the next.
/// Between others, and at both ends, lies a gap that no track crosses.
class ColumnLayout {
public:
    struct Piece {
        std::size_t subband = 0;
        Column origin = 0; ///< of the subband's bin 0
        Columns columns;   ///< those that are searched
    };

    /// Each bin takes `bin_columns` columns. Columns within `gap` of a wanted bin are searched too.
    ColumnLayout(const Axes& axes, std::size_t bin_columns, Column gap);

    /// From left to right. A lane's pieces are neighbours.
    [[nodiscard]] const std::vector<Piece>& pieces() const { return pieces_; }
    /// Includes the gaps at both ends.
    [[nodiscard]] Columns all() const { return {0, end_}; }
    [[nodiscard]] std::size_t nearest_piece(double column) const;
    [[nodiscard]] IndexRange pieces_in(Columns columns) const;

    /// The most bins that lie side by side without a gap.
    static std::size_t widest_band(const Axes& axes);

private:
    std::vector<Piece> pieces_;
    Column end_ = 0;
};

} // namespace ozma::drift
