// What SearchModule::dedisperse takes and gives.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

namespace ozma {

struct SeriesRequest {
    std::size_t run = 0; ///< among the axes' runs
    double dm = 0;
    /// Gets the samples, piece by piece. They have the times of the top of the band, and the first begins with the run.
    std::function<void(std::span<const float>)> take;
};

struct SeriesLayout {
    double sample_s = 0;
    std::uint64_t samples = 0;
};

} // namespace ozma
