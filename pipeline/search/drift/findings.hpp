#pragma once

#include "pipeline/result/candidate.hpp"
#include "pipeline/result/digest.hpp"
#include "pipeline/stages/noise/data_share.hpp"
#include "pipeline/stages/track_sum/grid.hpp"
#include "pipeline/stream/selection.hpp"

namespace ozma::drift {

/// A signal in one time segment or, after joining, in several.
struct FoundTrack {
    Candidate candidate; ///< its `subband` and `bin` are on the plan's axes
    PowerSum sum;
    bool unsteady = false;
    bool wide = false;
    bool wanted = true; ///< at least half of it is in the selected frequencies
    std::size_t time_segment = 0;
    Track track;
    double half_width = 0;   ///< a track that stays within this many columns is the same signal
    bool borderline = false; ///< it is so near the start of its WorkRange that the range before may have it too

    void store(State& state) {
        state("candidate", candidate)("excess", sum.excess)("mean", sum.mean)("variance", sum.variance)(
            "unsteady", unsteady)("wide", wide)("wanted", wanted)("segment", time_segment)("start", track.start)(
            "slope", track.slope)("half_width", half_width)("borderline", borderline);
    }
};

/// Columns of one time segment that were dead, or had too little weight to be called searched.
struct Unsearched {
    Column first = 0;
    Column end = 0;
    double spectra = 0; ///< in the time segment

    void store(State& state) { state("first", first)("end", end)("spectra", spectra); }
};

struct DriftFindings {
    Column done = 0;                 ///< columns searched, counting on from one time segment to the next
    std::vector<FoundTrack> loose{}; ///< not yet joined with tracks of the previous time segment
    std::vector<FoundTrack> open{};  ///< may continue in the next time segment
    std::vector<FoundTrack> closed{};
    bool overflowed = false;
    bool crowded = false; ///< some weak signals were given up on
    Digest digest{};
    DataShare losses{}; ///< only those that were measured, counted in spectra times columns
    std::vector<Unsearched> unsearched{};
};

/// What a drift search covered, and how finely.
struct Outcome {
    double resolution_hz = 0;
    double spectrum_s = 0;
    bool smeared = false; ///< stored spectra, which smear a signal over the bins that it crosses
    double max_drift_hz_per_s = 0;
    double start_s = 0;
    double duration_s = 0;
    double track_s = 0; ///< the longest time that a track is summed over
    double threshold_snr = 0;
    std::vector<Interval> bands_hz{};  ///< that were searched: not masked, dead or far down-weighted
    std::vector<Candidate> left_out{}; ///< by cuts and masks; a cadence needs to know of them in OFF scans
    Digest digest{};                   ///< of the best tracks; comparable only if no signal was found
    DataShare share{};
};

} // namespace ozma::drift
