#pragma once

#include "pipeline/simulate/simulation.hpp"

#include <complex>

namespace ozma {

/// A simulation's pulse as it is recorded, at each of its times.
class PulseTrain {
public:
    /// `number` tells the simulation's pulses apart. Throws InputError if the pulse does not fit the simulation.
    PulseTrain(const Simulation& simulation, std::size_t number);

    void add_to(std::uint64_t first_sample, std::span<std::complex<double>> samples) const;
    /// An upper bound on the amplitude, even where the sweeps of several pulses overlap.
    [[nodiscard]] double peak() const { return peak_; }

private:
    std::vector<std::complex<double>> wave_;
    double start_ = 0; // the sample at which the first pulse's wave starts
    double period_ = 0;
    double peak_ = 0;
};

} // namespace ozma
