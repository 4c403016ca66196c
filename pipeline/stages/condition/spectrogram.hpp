#pragma once

#include "pipeline/stream/selection.hpp"

#include <span>

namespace ozma::dispersed {

inline constexpr std::size_t most_strips = 64;

/// Power over time in one part of the band, scaled as Level describes but for its mean.
struct Strip {
    IndexRange channels;      ///< that it is made of, or is a part of
    double delay = 0;         ///< in columns, at DM 1
    double gamma_shape = 0;   ///< of one cell; 0 if there are no data
    std::vector<float> cells; ///< NaN where there are none

    /// Takes off the mean of the cells that are like noise. Missing ones become 0.
    void centre();
    [[nodiscard]] double sum_in(IndexRange columns) const;
    /// False only if no stretch of a centred strip exceeds so many sigmas.
    [[nodiscard]] bool may_be_loud(double sigma) const;
};

/// A chunk's power in a few strips.
struct Spectrogram {
    std::vector<Strip> strips;
    std::size_t column_samples = 1;

    [[nodiscard]] std::size_t columns() const { return strips.front().cells.size(); }
    /// By a column and a part of its length, on each side.
    [[nodiscard]] IndexRange padded(IndexRange stretch, std::size_t parts) const;
    /// Centres the strips and sorts them by their delays. Returns their sum.
    Strip arrange();
};

/// Enough cells for a median, from all over.
std::vector<float> some_present(std::span<const float> cells);

} // namespace ozma::dispersed
