// Finds interference that comes and goes. A loud stretch is masked only if it is not dispersed.
#pragma once

#include "pipeline/search/pulse/plan.hpp"

namespace ozma::pulse {

inline constexpr std::size_t most_strips = 64;

/// A chunk's power in a few strips of the band, scaled as Level describes but for its mean.
struct Spectrogram {
    struct Strip {
        IndexRange channels;      ///< that it is made of, or is a part of
        double delay = 0;         ///< in columns, at DM 1
        double shape = 0;         ///< of one cell; 0 if there are no data
        std::vector<float> cells; ///< NaN where there are none
    };
    std::vector<Strip> strips;
    std::size_t column_ticks = 1;
};

struct Burst {
    IndexRange columns;
    IndexRange channels;
};

/// Enough cells for a median, from all over.
std::vector<float> some_present(std::span<const float> cells);

/// Finds none where the plan's DMs could not be told from none.
std::vector<Burst> find_bursts(Spectrogram spectrogram, const Plan& plan);

} // namespace ozma::pulse
