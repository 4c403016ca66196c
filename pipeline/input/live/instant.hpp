#pragma once

#include "pipeline/core/utc_time.hpp"

#include <functional>

namespace ozma {

struct Instant {
    double steady_s = 0; ///< on a clock that nobody sets
    UtcTime utc{};
};

/// Any thread may call it.
using ReadClock = std::function<Instant()>;

inline Instant read_system_clock() {
    return {std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(),
            std::chrono::system_clock::now()};
}

} // namespace ozma
