#pragma once

#include "pipeline/core/digest.hpp"
#include "pipeline/result/candidate.hpp"
#include "pipeline/stages/track_sum/column_layout.hpp"
#include "pipeline/stages/track_sum/track.hpp"

namespace ozma::drift {

/// A signal in one segment or, once they are joined, in several.
struct Entry {
    Candidate candidate; ///< its `subband` and `bin` are on the plan's axes
    Sum sum;
    bool unsteady = false;
    bool wide = false;
    bool wanted = true; ///< at least half of it is in the selected frequencies
    std::size_t segment = 0;
    Track track;
    double half_width = 0;   ///< a track that stays so near is the same signal
    bool borderline = false; ///< the work on the other side of a border may have it too
};

struct DriftFindings {
    Column done = 0;            ///< along all segments' columns, one after another
    std::vector<Entry> loose{}; ///< not yet joined with those of the segment before
    std::vector<Entry> open{};  ///< reach the end of the last segment that was joined
    std::vector<Entry> closed{};
    bool overflowed = false;
    bool crowded = false; ///< some weak signals were given up on
    Digest digest{};
};

} // namespace ozma::drift
