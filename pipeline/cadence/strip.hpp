// Reads the spectra around a track from a scan's recording, in units of their own noise.
#pragma once

#include "pipeline/pictures/zoom.hpp"

#include <functional>

namespace ozma::cadence {

/// Times are the recording's own.
struct StripRequest {
    pictures::DriftLine line;
    std::size_t channel = 0; ///< preferred, where several hold the frequency
    double cell_hz = 0;      ///< the signal's width in one spectrum
    double half_cells = 0;   ///< how far to each side it is needed
};

/// Rows of time, each of which is centred on the line. It has no rows if the recording does not hold the line.
struct Strip {
    struct Row {
        double time_s = 0;           ///< its middle
        double line_column = 0;      ///< where the line is; a stored spectrum cannot be moved by part of a bin
        std::vector<float> values{}; ///< noise has a mean of 0 and a variance of 1; NaN where there are no data
    };

    double column_hz = 0;
    double row_s = 0;
    double gamma_shape = 1; ///< of one value
    double correlation = 1; ///< how many neighbouring values are worth one independent value
    std::vector<Row> rows{};
};

/// Calls `use` with each request's index and its strip, of which it holds only a few at a time. `settings` are those of
/// the scan's search. Throws InputError.
void read_strips(const Recording& recording, const SearchSettings& settings, std::span<const StripRequest> requests,
                 const std::function<void(std::size_t, const Strip&)>& use);

} // namespace ozma::cadence
