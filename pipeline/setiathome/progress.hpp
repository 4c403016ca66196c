#pragma once

#include "pipeline/core/names.hpp"
#include "pipeline/setiathome/signal.hpp"
#include "pipeline/setiathome/tally.hpp"

#include <array>
#include <cstdint>
#include <functional>

namespace ozma::multibeam {

/// The steps that each pair goes through. Spikes come with the spectra.
enum class Stage : std::uint8_t { spectra, autocorrelations, gaussians, triplets, pulses };

inline constexpr std::array<Named<Stage>, 5> stage_names{{{"spectra and spikes", Stage::spectra},
                                                          {"autocorrelations", Stage::autocorrelations},
                                                          {"Gaussians", Stage::gaussians},
                                                          {"triplets", Stage::triplets},
                                                          {"pulses", Stage::pulses}}};

/// The time that each stage took: on the device, or else on all threads together.
class StageTimes {
public:
    [[nodiscard]] double seconds(Stage stage) const { return seconds_.at(static_cast<std::size_t>(stage)); }
    void add(Stage stage, double seconds) { seconds_.at(static_cast<std::size_t>(stage)) += seconds; }
    void add(const StageTimes& other) {
        for (const Named<Stage>& stage : stage_names)
            add(stage.value, other.seconds(stage.value));
    }
    void store(State& state) { state("seconds", seconds_); }

private:
    std::array<double, stage_names.size()> seconds_{};
};

/// How far a search of some pairs has come. Any device can go on from it.
struct Progress {
    Tally tally{0};
    std::size_t next_pair = 0;
    StageTimes times{};
};

/// How a running search reports its progress and saves checkpoints.
struct SearchCallbacks {
    std::function<void(std::size_t next_pair)> progress = [](std::size_t) {};
    std::function<bool()> checkpoint_is_due = [] { return false; };
    std::function<void()> save{};
};

/// What a unit's search found, and how.
struct Outcome {
    SignalSet findings;
    bool overflowed = false; ///< the search stopped at the unit's max_signals, and there are no best signals
    std::size_t pairs = 0;   ///< in the unit's table
    StageTimes times{};
};

} // namespace ozma::multibeam
