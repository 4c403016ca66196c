#pragma once

#include <complex>
#include <span>
#include <vector>

namespace ozma::pictures {

/// A digital down-converter: mixes one bin of a long FFT to 0 Hz and decimates by `step`, at a tenth of that FFT's
/// cost.
///
/// Its filter is a triangle two steps wide. Over the middle eighth of the band that remains, it is flat to 3%, and
/// aliases are down by 47 dB or more.
class Mixer {
public:
    static constexpr std::size_t least_step = 8;
    static constexpr std::size_t most_step = 1024; // its tables stay in the nearest cache
    static constexpr double usable_fraction = 0.125;

    /// `bin` counts from 0 Hz. `step` is a power of two within those limits, and divides `size`.
    Mixer(std::size_t size, std::int64_t bin, std::size_t step);

    /// Mixes `samples`, a whole number of steps from the frame's sample `first` on, and adds them to the frame's `size
    /// / step` outputs in `mixed`.
    void add(std::span<const std::complex<float>> samples, std::size_t first,
             std::span<std::complex<float>> mixed) const;

private:
    std::size_t step_;
    std::vector<float> cosines_; // these have each value twice, once for each part of a sample
    std::vector<float> sines_;
    std::vector<float> ramp_;
    std::vector<std::complex<float>> phasors_; // at the start of each step
};

} // namespace ozma::pictures
