#pragma once

#include <cstdint>
#include <vector>

namespace ozma {

/// A peak in one spectrum that stands above its tile's limits.
struct Crossing {
    std::size_t subband = 0;
    std::uint64_t spectrum = 0;
    std::size_t bin = 0;
    std::size_t first_bin = 0; ///< of the run of neighbours that cross with it
    std::size_t end_bin = 0;
    double raw_power = 0; ///< |X|^2, summed over polarizations
    double power = 0;     ///< over the noise
    double sigma = 0;
};

/// What the bins that crossed their limits, peaks or not, put into one subband's sums. Empty while none has.
struct Excess {
    std::vector<float> power;           ///< [polarization][bin]
    std::vector<std::uint32_t> spectra; ///< [bin]: how often it crossed

    void add(const Excess& other);
};

inline void Excess::add(const Excess& other) {
    if (spectra.empty()) {
        *this = other;
        return;
    }
    for (std::size_t i = 0; i < other.power.size(); ++i)
        power[i] += other.power[i];
    for (std::size_t i = 0; i < other.spectra.size(); ++i)
        spectra[i] += other.spectra[i];
}

} // namespace ozma
