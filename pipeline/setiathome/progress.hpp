#pragma once

#include "pipeline/setiathome/stages.hpp"
#include "pipeline/setiathome/tally.hpp"

#include <functional>

namespace ozma::multibeam {

/// How far a search of some pairs has come. Any device can go on from it.
struct Progress {
    Tally tally{0};
    std::size_t next_pair = 0;
    StageTimes times{};
};

/// What a search tells of itself.
struct Reports {
    std::function<void(std::size_t next_pair)> progress = [](std::size_t) {};
    std::function<bool()> checkpoint_is_due = [] { return false; };
    std::function<void()> save{};
};

} // namespace ozma::multibeam
