#pragma once

#include "pipeline/core/digest.hpp"
#include "pipeline/result/candidate.hpp"
#include "pipeline/stages/dm_plan/event.hpp"
#include "pipeline/stages/dm_plan/mask_map.hpp"
#include "pipeline/stages/dm_plan/profile.hpp"
#include "pipeline/stages/fold/fold_scan.hpp"

namespace ozma {
class Archive;
}

namespace ozma::pulse {

/// What crossed in one run, before it is known which of those are one source.
struct RunCrossings {
    std::size_t run = 0; ///< among those that are searched
    std::vector<dispersed::Event> events{};
    std::vector<dispersed::FoldCrossing> folds{};
    double fold_shape = 0; ///< of one bin of the folded octave
};

struct PulseFindings {
    std::size_t runs_done = 0;
    std::vector<Candidate> candidates{};
    /// Those of a part of a job wait here, since a source may cross in another part too.
    std::vector<RunCrossings> crossings{};
    bool overflowed = false;
    bool any_noise = false;
    double masked_samples = 0;
    double samples = 0;
    dispersed::MaskMap masks{};
    Digest digest{};
};

} // namespace ozma::pulse
