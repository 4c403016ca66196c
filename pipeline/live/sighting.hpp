#pragma once

#include "pipeline/live/mean_powers.hpp"
#include "pipeline/stream/search_settings.hpp"

namespace ozma::live {

/// Noise does not hide a signal of this significance, so it has ended once it has faded.
inline constexpr double clear_sigma = 12;

/// A line on one that is so many times wider is another signal.
inline constexpr double most_width_ratio = 8;

/// A stretch of the stream, and what its search gave.
struct SearchedStretch {
    IndexRange samples;
    std::unique_ptr<Recording> recording; ///< reads the ring, with times that count from the folder's start
    SearchSettings settings;
    SearchResult result;
};

/// A candidate of one stretch. The same signal may be seen in many.
struct Sighting {
    Candidate row;
    IndexRange samples; ///< of the stream. A line has all of its stretch
    std::shared_ptr<const SearchedStretch> stretch;

    /// A line that is known to have ended has a width.
    [[nodiscard]] bool is_lasting() const {
        return row.kind == Kind::drift || (row.kind == Kind::line && !row.width_s);
    }
    /// The width of a bin of its search.
    [[nodiscard]] double bin_hz() const {
        return stretch->result.track_bin_hz.value_or(std::abs(stretch->result.axes.bin_step_hz()));
    }
    [[nodiscard]] double bandwidth_hz() const { return std::max(row.bandwidth_hz.value_or(0), bin_hz()); }
    [[nodiscard]] double contrast_in(const SearchResult& result) const {
        return contrast_at(result, row.subband, row.frequency_hz, bandwidth_hz());
    }
    /// No signal that is further away is its neighbour.
    [[nodiscard]] double reach_hz() const { return (most_width_ratio + 1) * bandwidth_hz(); }
};

/// Whether two narrowband signals are as close as two pieces of one may be, if its frequency moves.
inline bool are_neighbours(double hz, double width_hz, double other_hz, double other_width_hz, double bin_hz) {
    const auto [narrow, wide] = std::minmax(width_hz, other_width_hz);
    return std::abs(hz - other_hz) <=
           1.5 * bin_hz + (wide < most_width_ratio * narrow ? 0.75 * (narrow + wide) : narrow);
}

} // namespace ozma::live
