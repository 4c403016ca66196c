#pragma once

#include "pipeline/storage/state.hpp"
#include <cstddef>

namespace ozma::dispersed {

/// A boxcar that crossed its threshold. Energies are in units of one sample's noise power, so that boxcars of all
/// widths can be compared.
struct Event {
    double time = 0; ///< of its centre
    double dm = 0;
    double width = 0;
    double energy = 0;           ///< in excess of the noise
    double threshold_energy = 0; ///< the least that would have crossed
    double gamma_shape = 0;      ///< of the boxcar's sum in noise, from the measured variance
    std::size_t dm_trial = 0;
    std::size_t members = 1;  ///< itself and the events that it has absorbed
    bool undispersed = false; ///< an absorbed event at a far lower DM was nearly as strong

    [[nodiscard]] double ratio() const { return 1 + energy / width; }
    void store(State& state) {
        state("time", time)("dm", dm)("width", width)("energy", energy)("least_energy", threshold_energy)(
            "gamma_shape", gamma_shape)("dm_trial", dm_trial)("members", members)("undispersed", undispersed);
    }
};

} // namespace ozma::dispersed
