#pragma once

#include "pipeline/core/names.hpp"

#include <array>
#include <cstdint>

namespace ozma {
class Archive;
}

namespace ozma::multibeam {

/// The steps that each pair goes through. Spikes come with the spectra.
enum class Stage : std::uint8_t { spectra, autocorrelations, gaussians, triplets, pulses };

inline constexpr std::array<Named<Stage>, 5> stage_names{{{"spectra and spikes", Stage::spectra},
                                                          {"autocorrelations", Stage::autocorrelations},
                                                          {"Gaussians", Stage::gaussians},
                                                          {"triplets", Stage::triplets},
                                                          {"pulses", Stage::pulses}}};

/// A device's time, or that of all threads together.
class StageTimes {
public:
    [[nodiscard]] double seconds(Stage stage) const { return seconds_.at(static_cast<std::size_t>(stage)); }
    void add(Stage stage, double seconds) { seconds_.at(static_cast<std::size_t>(stage)) += seconds; }
    void add(const StageTimes& other) {
        for (const Named<Stage>& stage : stage_names)
            add(stage.value, other.seconds(stage.value));
    }
    void transfer(Archive& archive);

private:
    std::array<double, stage_names.size()> seconds_{};
};

} // namespace ozma::multibeam
