#pragma once

#include "pipeline/result/candidate.hpp"
#include "pipeline/stream/selection.hpp"

namespace ozma::report {

/// Which candidates a report lists. One that lacks a value passes no cut on it.
struct Cuts {
    std::vector<Kind> kinds{}; ///< all, if empty
    std::vector<Flag> without{};
    std::optional<double> min_sigma{};
    std::optional<double> min_snr{};
    std::optional<Interval> time_s{};
    std::optional<Interval> frequency_hz{};
    std::optional<Interval> drift_hz_per_s{};
    std::optional<Interval> dm{};

    [[nodiscard]] bool passes(const Candidate& candidate) const;
    /// The cuts in words; empty if there are none.
    [[nodiscard]] std::string description() const;
};

} // namespace ozma::report
