#pragma once

#include "pipeline/result/waterfall.hpp"
#include "pipeline/search/peaks/spike_list.hpp"

namespace ozma {

/// What a survey has added up.
struct SurveyTotals {
    /// Each is empty until there is something to add to it.
    struct Lane {
        std::uint64_t spectra = 0;
        std::vector<double> sums{};          ///< [stream][bin]; in an overview, [channel][merged bin]
        std::vector<std::uint64_t> blanks{}; ///< [bin]
        std::vector<Excess> excess{};        ///< [channel]
    };

    std::vector<std::uint8_t> tiles; ///< 1 for each that has been added
    std::vector<Lane> lanes;
    Waterfall waterfall;
    SpikeList spikes;
    /// Those of a part of a job. They wait here, since a spike may run on into another part.
    std::vector<SpikeCrossing> crossings{};
};

} // namespace ozma
