// The single-pulse search: turns dedispersed series, and the fine trials' hits, into events.
#pragma once

#include "pipeline/stages/dedisperse/dedisperser.hpp"
#include "pipeline/storage/state.hpp"

#include <cstddef>

namespace ozma::dispersed {

/// A DM that is fewer errors than this from 0 cannot be told from it.
constexpr double least_dm_errors = 3;

/// What a pulse measures once it is freed from the grids. The fields mean what an Event's do.
struct PulseFit {
    double time = 0;
    double dm = 0;
    double dm_error = 0; ///< one standard deviation; infinite if the pulse shows no sweep to measure
    double width = 0;
    double energy = 0;
    double gamma_shape = 0;
    IndexRange channels{}; ///< that the pulse fills
    bool crosses = true;   ///< it still reaches the threshold

    void store(State& state) {
        state("time", time)("dm", dm)("dm_error", dm_error)("width", width)("energy", energy)(
            "gamma_shape", gamma_shape)("first_channel", channels.first)("end_channel", channels.end)("crosses",
                                                                                                      crosses);
    }
};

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
    bool undispersed = false; ///< it belongs to a signal at DM 0, or is the brink of a step in the level
    bool masked = false;      ///< it is a burst that was masked, and so no series holds it
    bool isolated = false;    ///< its series falls back on both sides of it, so it is no part of another pulse's tail
    double band_fraction = 1; ///< of the channels, that its series sums
    std::optional<PulseFit> fit{};

    [[nodiscard]] double ratio() const { return 1 + energy / width; }
    void store(State& state) {
        state("time", time)("dm", dm)("width", width)("energy", energy)("least_energy", threshold_energy)(
            "gamma_shape", gamma_shape)("dm_trial", dm_trial)("members", members)("undispersed", undispersed);
        state("masked", masked)("band_fraction", band_fraction)("fit", fit);
        if (!state.lacks("isolated"))
            state("isolated", isolated);
    }
};

/// An event that would be a pulse if there were no others but those of a list. The numbers are places in that list.
struct Leader {
    std::size_t event = 0;
    std::vector<std::size_t> members{}; ///< the other events that it explains
};

/// Scales that put the threshold at a score of 1, for `bins` bins of an octave's series that have this gamma shape.
/// `sigma` chooses the threshold. Without noise, they are 0.
BoxcarScales boxcar_scales(const Octave& octave, std::size_t bins, double gamma_shape, double Boxcar::*sigma);

/// Whether a boxcar fails to stand above the median level on one of its sides, by half of its `excess` over a baseline.
/// The values still hold that baseline, which cannot follow a step and so leaves an excess at the step's brink.
bool is_on_a_step(std::span<const float> values, IndexRange boxcar, double excess);

/// Subtracts the series' baseline in place, and returns the best event of each stretch in which a boxcar crosses.
/// `common` gives the series' start time, DM and band. The series is as long as its boxcars need.
std::vector<Event> events_in(std::span<float> series, const Octave& octave, const BoxcarScales& scaling,
                             double gamma_shape, Event common);

/// The events for those masked bursts that the plan's search would have found.
std::vector<Event> events_of(std::span<const MaskedBurst> bursts, const DmPlan& plan);

/// The events for the hits that lie in the chunk, and still cross once its gains are allowed for.
std::vector<Event> events_of(std::span<const Hit> hits, const DmPlan& plan, const Chunk& chunk);

} // namespace ozma::dispersed
