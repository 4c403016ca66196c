// The bandpass of each stream of voltages, and the lines in it, from the mean of windowed FFTs.
#pragma once

#include "pipeline/stages/condition/voltage_meter.hpp"

namespace ozma::dispersed {

/// The noise of one stream, in the bins of a short FFT.
struct StreamNoise {
    std::vector<float> levels;        ///< power per sample; 0 where a bin is left out
    std::vector<float> powers{};      ///< [FFT segment]: its power over the mean; 1 where it is blank
    double line_power = 0;            ///< the lines' total power over the noise's
    std::vector<std::size_t> lines{}; ///< bins that are left out for interference
};

/// One for each stream. With `masks`, bins that stand out are dropped.
std::vector<StreamNoise> measure_noise(VoltageMeter& meter, const Band& band, const PackedVoltages& voltages,
                                       std::size_t bins, bool masks);

} // namespace ozma::dispersed
