// What a search of many pairs keeps as it goes, and what it ends with.
#pragma once

#include "pipeline/core/names.hpp"
#include "pipeline/setiathome/signal.hpp"

#include <array>
#include <cstdint>
#include <functional>
#include <limits>

namespace ozma::multibeam {

/// Joins the pairs' findings into the result that searching one pair after another would give.
class Tally {
public:
    explicit Tally(std::size_t max_signals) : max_signals_(max_signals) {}

    /// A pair with reported signals must be added once, after all earlier such pairs and before any later pair.
    void add(std::size_t pair, const SignalSet& found) {
        for (const Signal& signal : found.reported) {
            if (overflowed())
                return;
            findings_.reported.push_back(signal);
            if (signal.kind == Kind::gaussian)
                first_gaussian_pair_ = std::min(first_gaussian_pair_, pair);
            if (!is_open(signal.kind, pair))
                offer(pair, signal);
        }
        add_best(pair, found);
    }

    /// Takes only the best of each kind, from a pair whose reported signals have been added already.
    void add_best(std::size_t pair, const SignalSet& found) {
        for (const std::optional<Signal>& best : found.best)
            if (best && is_open(best->kind, pair))
                offer(pair, *best);
    }

    /// Whether an unreported signal of this pair can be the best of its kind. Once a Gaussian has been reported, the
    /// unreported Gaussians of later pairs cannot.
    [[nodiscard]] bool is_open(Kind kind, std::size_t pair) const {
        return kind != Kind::gaussian || pair <= first_gaussian_pair_;
    }
    [[nodiscard]] bool overflowed() const { return findings_.reported.size() >= max_signals_; }
    [[nodiscard]] const SignalSet& findings() const { return findings_; }
    void store(State& state) {
        state("reported", findings_.reported)("first_gaussian_pair", first_gaussian_pair_);
        for (const Named<Kind>& kind : kind_names)
            state("best", findings_.best[kind.value])("best_pair", best_pairs_[kind.value]);
    }

private:
    void offer(std::size_t pair, const Signal& signal) {
        const double best = findings_.best_score(signal.kind);
        if (signal.score > best || (signal.score == best && pair < best_pairs_[signal.kind])) {
            findings_.best[signal.kind] = signal;
            best_pairs_[signal.kind] = pair;
        }
    }

    std::size_t max_signals_;
    SignalSet findings_;
    ByKind<std::size_t> best_pairs_{};
    std::size_t first_gaussian_pair_ = std::numeric_limits<std::size_t>::max();
};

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
