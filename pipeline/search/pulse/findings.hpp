#pragma once

#include "pipeline/search/candidate.hpp"
#include "pipeline/search/digest.hpp"
#include "pipeline/search/pulse/event.hpp"
#include "pipeline/search/pulse/mask_map.hpp"
#include "pipeline/search/pulse/profile.hpp"

namespace ozma {
class Archive;
}

namespace ozma::pulse {

/// Where a fast fold crossed its threshold.
struct Crossing {
    std::size_t trial = 0;
    std::size_t range = 0;
    Train train;      ///< in the range's bins
    double limit = 0; ///< on its S/N

    void transfer(Archive& archive);
};

/// What crossed in one run, before it is known which of those are one source.
struct Crossings {
    std::size_t run = 0; ///< among those that are searched
    std::vector<Event> events{};
    std::vector<Crossing> folds{};
    double fold_shape = 0; ///< of one bin of the folded octave
};

struct Findings {
    std::size_t runs_done = 0;
    std::vector<Candidate> candidates{};
    /// Those of a part of a job wait here, since a source may cross in another part too.
    std::vector<Crossings> crossings{};
    bool overflowed = false;
    bool any_noise = false;
    double masked_samples = 0;
    double samples = 0;
    MaskMap masks{};
    Digest digest{};
};

} // namespace ozma::pulse
