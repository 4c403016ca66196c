// Joins the ON scans' tracks into signals.
#pragma once

#include "pipeline/cadence/tracks.hpp"

namespace ozma::cadence {

struct Link {
    std::size_t scan = 0;
    std::size_t track = 0;
    std::size_t strongest = 0; ///< of the tracks that this signal gave in this scan; a curve may give several
};

/// One signal's tracks, in order of time, and at most one from each ON scan.
struct Chain {
    std::vector<Link> links;
    bool is_bent = false; ///< by more than the Earth's rotation explains
};

/// Puts every candidate of the ON scans into one chain, which may be its own. The scans are in order of time.
std::vector<Chain> link_tracks(std::span<const ScanTracks> scans);

/// Where a signal should be around some time.
struct Prediction {
    TrackLine line;
    double bend_hz_per_s2 = 0; ///< the rate at which its drift changes
};

Prediction predict(std::span<const ScanTracks> scans, const Chain& chain, double time_s);

} // namespace ozma::cadence
