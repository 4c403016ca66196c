#pragma once

#include "pipeline/input/target.hpp"

#include <cstdint>

namespace ozma {

/// Describes spectra that are stored [time][product][channel].
struct FilterbankHeader {
    std::uint64_t spectra = 0;
    std::uint64_t products = 1; ///< nifs
    std::uint64_t channels = 0;
    std::uint64_t coarse_bins = 0; ///< nfpc: channels that come from one FFT; 0 if unknown
    bool zero_in_middle = true;    ///< 0 Hz is in the middle bin of each coarse channel
    unsigned bits = 32;
    std::optional<double> first_mhz; ///< the centre of the first channel
    double step_mhz = 0;
    double start_mjd = 0; ///< 0 if unknown
    double spectrum_s = 0;
    Target source;
};

/// From SIGPROC's keywords `barycentric` and `pulsarcentric`.
inline TimeFrame time_frame_of(std::optional<double> barycentric, std::optional<double> pulsarcentric) {
    if (pulsarcentric == 1)
        return TimeFrame::pulsarcentric;
    return barycentric == 1 ? TimeFrame::barycentric : TimeFrame::topocentric;
}

} // namespace ozma
