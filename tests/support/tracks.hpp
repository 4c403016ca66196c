// Drifting signals, and what a search makes of them.
#pragma once

#include "pipeline/stages/track_sum/grid.hpp"
#include "tests/support/signals.hpp"

#include <random>

namespace ozma::test {

using drift::DriftSettings;

struct Line {
    double start_hz = 0;
    double drift_hz_per_s = 0;
};

/// As search_for(), for drifting signals.
SearchResult search_drift(const Recording& recording, double max_drift, SearchSettings settings = {});

/// The lines that have no drift candidate of their own, and the drift candidates that have no line. Both ends of a
/// candidate's track must be within `slack_hz` of its line.
struct Mismatches {
    std::vector<std::string> missed;
    std::vector<std::string> extra;

    bool operator==(const Mismatches&) const = default;
};

inline const Mismatches none_wrong;

std::ostream& operator<<(std::ostream& stream, const Mismatches& wrong);

Mismatches mismatches(const SearchResult& result, const std::vector<Line>& lines, double slack_hz = 1);

/// The drift candidate that starts nearest to this frequency.
const Candidate& track_near(const SearchResult& result, double start_hz);

/// Spectra of 1 Hz and 1 s, each value a sum of `gamma_shape` powers, for a SIGPROC file.
class Spectra {
public:
    Spectra(std::size_t rows, std::size_t bins, double gamma_shape, unsigned seed = 1);

    /// Adds `excess` times the noise to each spectrum, spread over the bins that the line crosses in it.
    Spectra& line(double start_bin, double bins_per_row, double excess);
    /// Adds it to the one bin where the line is in the middle of each spectrum.
    Spectra& points(double start_bin, double bins_per_row, double excess);
    Spectra& shaped(const std::function<double(double)>& gain_of_bin);
    /// Bin 0 is at 1000 MHz.
    [[nodiscard]] std::string fil(double step_hz = 1, double start_mjd = 60000) const;

private:
    std::size_t bins_;
    std::vector<float> values_;
};

} // namespace ozma::test
