#pragma once

#include <cstddef>
#include <optional>

namespace ozma::peaks {

/// The parameters and thresholds of one peaks search.
struct PeakRules {
    std::size_t bins = 0;
    std::size_t polarizations = 1;
    bool complex = true;
    double gamma_shape = 1;    ///< powers summed in one bin of one polarization's spectrum: more, if it was stored
    double bins_per_value = 1; ///< see window.hpp
    /// The log of the chance that noise passes one trial. A recording of one spectrum has no spikes, only lines.
    std::optional<double> spike_log_chance;
    double line_log_chance = 0;
};

} // namespace ozma::peaks
