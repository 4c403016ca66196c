#pragma once

#include <complex>
#include <span>
#include <vector>

namespace ozma::pictures {

/// Brings one bin of a long FFT to 0 Hz and keeps one sample in `step`, at a tenth of that FFT's cost.
///
/// Its filter is a triangle two steps wide. Over the middle eighth of the band that remains, it is flat to 3%, and
/// what folds in from elsewhere is down by 47 dB or more.
class Mixer {
public:
    static constexpr std::size_t least_step = 8;
    static constexpr std::size_t most_step = 1024; // its tables stay in the nearest cache
    static constexpr double usable_share = 0.125;

    /// `bin` counts from 0 Hz. `step` is a power of two within those limits, and divides `size`.
    Mixer(std::size_t size, std::int64_t bin, std::size_t step);

    /// Adds whole steps of samples, which start at the FFT's sample `first`, to its `size / step` mixed ones.
    void add(std::span<const std::complex<float>> samples, std::size_t first,
             std::span<std::complex<float>> mixed) const;

private:
    std::size_t step_;
    std::vector<float> cosines_; // these have each value twice, once for each part of a sample
    std::vector<float> sines_;
    std::vector<float> ramp_;
    std::vector<std::complex<float>> turns_; // at the start of each step
};

} // namespace ozma::pictures
