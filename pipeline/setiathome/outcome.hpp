#pragma once

#include "pipeline/setiathome/signal.hpp"
#include "pipeline/setiathome/stages.hpp"

namespace ozma::multibeam {

/// What a unit's search found, and how.
struct Outcome {
    SignalSet findings;
    bool overflowed = false; ///< the search stopped at the unit's max_signals, and there are no best signals
    std::size_t pairs = 0;   ///< in the unit's table
    StageTimes times{};
};

} // namespace ozma::multibeam
