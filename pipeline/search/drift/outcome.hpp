#pragma once

#include "pipeline/core/digest.hpp"
#include "pipeline/result/candidate.hpp"
#include "pipeline/stream/selection.hpp"

namespace ozma::drift {

/// What a drift search covered, and how finely.
struct Outcome {
    double resolution_hz = 0;
    double spectrum_s = 0;
    bool smeared = false; ///< the spectra were stored, so a signal is spread over what it crosses in one
    double max_drift_hz_per_s = 0;
    double start_s = 0;
    double duration_s = 0;
    double track_s = 0; ///< the longest time that a track is summed over
    double threshold_snr = 0;
    std::vector<Interval> bands_hz{};  ///< that were searched, masked parts included
    std::vector<Candidate> left_out{}; ///< by cuts and masks; a cadence needs to know of them in OFF scans
    Digest digest{};                   ///< of the best tracks; it holds only if there is no signal
};

} // namespace ozma::drift
