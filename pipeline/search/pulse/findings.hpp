#pragma once

#include "pipeline/result/candidate.hpp"
#include "pipeline/result/digest.hpp"
#include "pipeline/result/picture.hpp"
#include "pipeline/search/pulse/clusters.hpp"
#include "pipeline/search/pulse/schedule.hpp"
#include "pipeline/stages/dedisperse/boxcars.hpp"
#include "pipeline/stages/dm_plan/mask_map.hpp"
#include "pipeline/stages/fold/fold_scan.hpp"
#include "pipeline/stages/fold/folding.hpp"
#include "pipeline/stages/fold/profile.hpp"
#include "pipeline/stages/fourier/crossings.hpp"

namespace ozma::pulse {

/// The crossings of one run, before they are grouped into pulses and sources.
struct RunCrossings {
    std::size_t run = 0; ///< its index among the runs that are searched
    std::vector<dispersed::Event> events{};
    std::vector<dispersed::FoldCrossing> folds{};
    double fold_gamma_shape = 0; ///< of one bin of the folded octave
    std::vector<dispersed::FourierCrossing> harmonic_sums{};
    double sample_gamma_shape = 0; ///< of one sample of their series

    [[nodiscard]] bool has_periods() const { return !folds.empty() || !harmonic_sums.empty(); }
    void store(State& state) {
        state("run", run)("events", events)("folds", folds)("fold_gamma_shape", fold_gamma_shape);
        if (!state.lacks("sample_gamma_shape"))
            state("harmonic_sums", harmonic_sums)("sample_gamma_shape", sample_gamma_shape);
    }
};

/// What was searched and what was masked.
struct Coverage {
    bool any_noise = false; ///< some channel's noise could be measured
    DataShare samples{};
    dispersed::MaskMap masks{};
    Digest digest{};

    /// Throws InputError if the other's mask map has a different size.
    void add(const Coverage& other);
    void store(State& state) {
        state("any_noise", any_noise)("samples", samples)("masks", masks.cells)("digest", digest);
    }
};

struct PulseFindings {
    std::size_t runs_done = 0;
    std::vector<Candidate> candidates{};
    /// A part of a job keeps its crossings here, ungrouped, since the same source may cross in another part.
    std::vector<RunCrossings> crossings{};
    bool overflowed = false;
    Coverage coverage{};
};

/// What the Fourier search covered.
struct FourierOutcome {
    Interval period_s{};
    std::size_t dm_trials = 0;
    double max_accel_m_s2 = 0;
    double max_jerk_m_s3 = 0;
    std::size_t orbit_trials = 0; ///< pairs of acceleration and jerk
    std::size_t harmonics = 0;
    double top_hz = 0;          ///< the highest harmonic that is summed
    double all_orbits_hz = 0;   ///< and the highest that is summed at every acceleration and jerk
    double threshold_sigma = 0; ///< of the sum of most harmonics
};

/// What the pulse and pulsar searches covered. With several captures, the ranges and thresholds are those of the
/// longest.
struct Outcome {
    Interval dm{};
    std::size_t dm_trials = 0;
    double sweep_s = 0; ///< across the band at DM 1
    Interval width_s{};
    double narrowest_at_all_dms_s = 0;
    std::optional<Interval> period_s{};
    std::optional<Interval> folded_period_s{};
    std::optional<FourierOutcome> fourier{};
    double snr_loss = 0;
    double threshold_sigma = 0; ///< of the narrowest boxcar
    DataShare share{};
    double searched_s = 0;        ///< in all captures
    std::optional<Panel> masks{}; ///< a map of what was masked, if anything was
    Digest digest{};              ///< of the fine trials and the series
};

/// Adds a run's pulses as candidates. Of all runs' candidates, at least the `most` strongest are kept.
void add_pulses(Clusters& clusters, const dispersed::RunInput& input, std::size_t most, PulseFindings& findings);

/// Throws InputError if the part's findings do not fit the schedule.
void add_part(const PulseFindings& own, const Schedule& schedule, PulseFindings& all);

} // namespace ozma::pulse
