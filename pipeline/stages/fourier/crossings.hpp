// Where sums of harmonics cross their thresholds, and what those are.
#pragma once

#include "pipeline/stages/fourier/plane.hpp"

#include <map>

namespace ozma {
class State;
}

namespace ozma::dispersed {

struct FourierCrossing {
    std::size_t trial = 0;     ///< of FourierPlan::trials
    Spin spin;                 ///< of its first harmonic
    std::vector<float> powers; ///< of its harmonics
    double log_chance = 0;     ///< that noise gives their sum in one trial

    void store(State& state);
};

/// The grids of a plan's octaves, and the thresholds that share its false alarms evenly among the stages.
class FourierTrials {
public:
    /// Keeps a reference to the plan.
    explicit FourierTrials(const DmPlan& plan);

    [[nodiscard]] const DmPlan& plan() const { return plan_; }
    [[nodiscard]] const AccelGrid& grid(std::size_t octave) const { return grids_.at(octave); }
    [[nodiscard]] const AccelGrid& finest() const { return grids_.begin()->second; }
    [[nodiscard]] const PlaneLimits& limits() const { return limits_; }
    /// The logarithm of the chance that noise may have in one sum of so many harmonics.
    [[nodiscard]] double log_chance(std::size_t harmonics) const;
    /// For a hit in a plane with the grid `own`.
    [[nodiscard]] FourierCrossing crossing_of(const PlaneHit& hit, const AccelGrid& own, std::size_t trial,
                                              std::size_t wedge) const;
    /// Roughly what searching all series takes on the host, in the steps of forecast.hpp.
    [[nodiscard]] double host_steps(bool has_gpu) const;

private:
    const DmPlan& plan_;
    std::map<std::size_t, AccelGrid> grids_;
    std::vector<double> log_chances_; // [stage]
    PlaneLimits limits_;
};

/// One source crosses at many DMs and accelerations. This keeps the best crossing at each frequency and number of
/// harmonics, and if those are very many, the strongest. The order in which they came does not matter.
void keep_best(std::vector<FourierCrossing>& crossings);

/// Throws InputError if a stranger's crossing does not fit the plan.
void check_crossing(const FourierCrossing& crossing, const DmPlan& plan);

} // namespace ozma::dispersed
