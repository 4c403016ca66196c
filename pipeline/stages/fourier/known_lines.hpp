#pragma once

#include "pipeline/stages/fourier/crossings.hpp"

namespace ozma::dispersed {

/// The harmonics of the sources that have been found so far. One source crosses at many multiples and fractions of its
/// frequency, and wherever a sum meets one of its lines. These tell which powers are theirs.
class KnownLines {
public:
    /// `powers` are from the fundamental up.
    void add(const Spin& spin, std::span<const double> powers);
    /// Whether they may give a notable part of this power, at this spin.
    [[nodiscard]] bool account_for(const Spin& spin, double power) const { return account_for(combs_, spin, power); }
    /// Zeroes the crossing's powers that the newest source accounts for, and updates its chance.
    void strike_from(FourierCrossing& crossing) const;

private:
    struct Comb {
        Spin spin;
        std::vector<double> powers;
        bool goes_on = false; // beyond those, at the last one's power
    };

    static bool account_for(std::span<const Comb> combs, const Spin& spin, double power);

    std::vector<Comb> combs_;
};

} // namespace ozma::dispersed
