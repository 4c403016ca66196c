#pragma once

#include "pipeline/setiathome/signal.hpp"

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

} // namespace ozma::multibeam
