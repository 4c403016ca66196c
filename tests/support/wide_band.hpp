#pragma once

#include "tests/support/writers.hpp"

#include <random>

namespace ozma::test {

/// A .fil of 8-bit spectra in coarse channels of 2^20. Coarse channel c has a line in bin 1000 (c + 1), and a spike in
/// the bin 500 further, in spectrum c % spectra.
inline std::string wide_band(std::size_t coarse_channels, std::size_t spectra) {
    constexpr std::size_t bins = std::size_t{1} << 20;
    std::minstd_rand random(1);
    std::normal_distribution<float> normal(100, 8);
    std::string noise(2 * bins, '\0');
    std::ranges::generate(noise, [&] { return static_cast<char>(std::lround(normal(random))); });
    std::string file = fil_header({{"nchans", static_cast<int>(coarse_channels * bins)}, {"nbits", 8}},
                                  {{"foff", -2.794e-6}, {"tsamp", 18.25}});
    file.reserve(file.size() + spectra * coarse_channels * bins);
    for (std::size_t spectrum = 0; spectrum < spectra; ++spectrum)
        for (std::size_t channel = 0; channel < coarse_channels; ++channel) {
            file.append(noise, random() % bins, bins);
            char* const own = &file[file.size() - bins];
            own[1000 * (channel + 1)] = static_cast<char>(own[1000 * (channel + 1)] + 40);
            if (spectrum == channel % spectra)
                own[1000 * (channel + 1) + 500] = static_cast<char>(250);
        }
    return file;
}

} // namespace ozma::test
