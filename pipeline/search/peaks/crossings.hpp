#pragma once

#include "pipeline/core/number.hpp"
#include "pipeline/storage/state.hpp"

#include <cstdint>

namespace ozma::peaks {

/// A peak in one spectrum that stands above its tile's limits.
struct SpikeCrossing {
    std::size_t subband = 0;
    std::uint64_t spectrum = 0;
    std::size_t bin = 0;
    std::size_t first_bin = 0; ///< of the run of neighbours that cross with it
    std::size_t end_bin = 0;
    double raw_power = 0; ///< |X|^2, summed over polarizations
    double power = 0;     ///< over the noise
    double sigma = 0;

    void store(State& state) {
        state("subband", subband)("spectrum", spectrum)("bin", bin)("first_bin", first_bin)("end_bin", end_bin)(
            "raw_power", raw_power)("power", power)("sigma", sigma);
    }
};

/// The power that bins over the spike limit, peaks or not, have added to one subband's sums. Empty if there were none.
struct Excess {
    std::vector<float> power;           ///< [polarization][bin]
    std::vector<std::uint32_t> spectra; ///< [bin]: how often it crossed

    void operator+=(const Excess& other) {
        add_to(power, other.power);
        add_to(spectra, other.spectra);
    }

    void store(State& state) { state("power", power)("spectra", spectra); }
};

} // namespace ozma::peaks
