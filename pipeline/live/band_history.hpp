// Segments' mean spectra, made coarse enough to draw.
#pragma once

#include "pipeline/result/result.hpp"

#include <deque>

namespace ozma::live {

/// The first panel of a line's picture.
Panel spectrum_around(const SearchResult& result, const Candidate& line);

/// A segment's mean spectrum in some hundred cells of frequency, in decibels. Channels that overlap share cells.
struct CoarseSpectrum {
    explicit CoarseSpectrum(const SearchResult& result);

    Scale x;
    std::vector<float> mean;    ///< of the bins in each cell
    std::vector<float> highest; ///< likewise
};

/// One row for each of the latest segments.
class RecentWaterfall {
public:
    /// The segment ends at `end_s`, and is `step_s` after the one before unless some were skipped.
    void add(const CoarseSpectrum& spectrum, double end_s, double step_s);
    /// Its times count back from the last row's end. Empty until there is a row.
    [[nodiscard]] std::optional<Panel> panel() const;

private:
    std::optional<Scale> x_;
    double end_s_ = 0;
    double step_s_ = 1;
    std::deque<std::vector<float>> rows_;
};

} // namespace ozma::live
