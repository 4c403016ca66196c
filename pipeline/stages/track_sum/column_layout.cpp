#include "pipeline/stages/track_sum/column_layout.hpp"

#include "pipeline/core/number.hpp"

namespace ozma::drift {
namespace {

bool continues(const Axes& axes, std::size_t before, std::size_t after) {
    const double step_hz = axes.bin_step_hz(before);
    return axes.bin_step_hz(after) == step_hz &&
           std::abs(axes.frequency_hz(after, 0) - axes.frequency_hz(before, axes.bins())) < std::abs(step_hz) / 4;
}

// The wanted subbands, ordered so that the bins run on from one into the next. That may reverse the channels.
std::vector<std::size_t> in_order(const Axes& axes) {
    std::vector<std::size_t> subbands;
    bool backward = false;
    for (std::size_t subband = 0; subband < axes.subbands(); ++subband) {
        if (!axes.wanted_bins(subband).empty())
            subbands.push_back(subband);
        backward = backward || (subband > 0 && continues(axes, subband, subband - 1));
    }
    if (backward)
        std::ranges::reverse(subbands);
    return subbands;
}

} // namespace

ColumnLayout::ColumnLayout(const Axes& axes, std::size_t bin_columns, Column gap) {
    const auto column_of = [&](std::size_t bin) { return static_cast<Column>(bin * bin_columns); };
    const Column width = column_of(axes.bins());
    for (const std::size_t subband : in_order(axes)) {
        const std::vector<IndexRange>& wanted = axes.wanted_bins(subband);
        const Columns part =
            Columns{column_of(wanted.front().first) - gap, column_of(wanted.back().end) + gap}.within({0, width});
        const bool touches = !pieces_.empty() && end_ == pieces_.back().origin + width && part.first == 0 &&
                             continues(axes, pieces_.back().subband, subband);
        // The origin is a multiple of `gap`, so a piece's groups of starts do not depend on the pieces before it.
        const Column origin = touches ? end_ : round_up(end_ + gap - part.first, gap);
        pieces_.push_back({subband, origin, {origin + part.first, origin + part.end}});
        end_ = origin + part.end;
    }
    end_ = round_up(end_ + gap, gap);
}

std::size_t ColumnLayout::nearest_piece(double column) const {
    const auto after = std::ranges::partition_point(
        pieces_, [&](const Piece& piece) { return to_double(piece.columns.first) - 0.5 <= column; });
    const auto index = static_cast<std::size_t>(after - pieces_.begin());
    if (index == 0 || index == pieces_.size())
        return index == 0 ? 0 : index - 1;
    return 2 * column + 1 < to_double(pieces_[index - 1].columns.end + after->columns.first) ? index - 1 : index;
}

IndexRange ColumnLayout::pieces_in(Columns columns) const {
    const auto count = [&](auto is_before) {
        return static_cast<std::size_t>(std::ranges::partition_point(pieces_, is_before) - pieces_.begin());
    };
    return {count([&](const Piece& piece) { return piece.columns.end <= columns.first; }),
            count([&](const Piece& piece) { return piece.columns.first < columns.end; })};
}

std::size_t ColumnLayout::widest_band(const Axes& axes) {
    const std::vector<std::size_t> subbands = in_order(axes);
    std::size_t most = 1;
    for (std::size_t i = 1, together = 1; i < subbands.size(); ++i) {
        together = continues(axes, subbands[i - 1], subbands[i]) ? together + 1 : 1;
        most = std::max(most, together);
    }
    return most * axes.bins();
}

} // namespace ozma::drift
