#pragma once

#include "pipeline/core/digest.hpp"
#include "pipeline/result/picture.hpp"

namespace ozma::pulse {

/// What a pulse search covered. With several captures, it is that of the longest.
struct Outcome {
    Interval dm{};
    std::size_t dm_trials = 0;
    double sweep_s = 0; ///< across the band at DM 1
    Interval width_s{};
    std::optional<Interval> period_s{};
    double snr_loss = 0;
    double threshold_sigma = 0;   ///< of the narrowest boxcar
    double masked_fraction = 0;   ///< of all that was selected, in time and frequency
    double searched_s = 0;        ///< in all captures
    std::optional<Panel> masks{}; ///< where that share lies, if there is any
    Digest digest{};              ///< of the fine trials and the series
};

} // namespace ozma::pulse
