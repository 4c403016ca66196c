// From one subband's means and spikes to its share of the result.
#pragma once

#include "pipeline/result/candidate.hpp"
#include "pipeline/search/peaks/weighted_sums.hpp"
#include "pipeline/search/stream_plan.hpp"
#include "pipeline/stages/noise/data_share.hpp"

namespace ozma::peaks {

/// What the search covered, of the bins that the job selected in the spectra that were whole.
struct PeakOutcome {
    DataShare share{};
    std::vector<double> bands_hz{}; ///< [band][2]: the low and high edge of each run of bins that were not dead
};

struct SubbandOutcome {
    PeakOutcome coverage{};
    std::size_t blank_bins = 0;
    std::vector<float> thresholds{}; ///< as a SearchResult has them; empty if no line was sought

    void store(State& state) {
        state("share", coverage.share)("bands_hz", coverage.bands_hz)("blank_bins", blank_bins)("thresholds",
                                                                                                thresholds);
    }
};

struct SubbandResult {
    SubbandOutcome outcome{};
    std::vector<Candidate> candidates{};
};

/// The subband's row of the result's mean spectrum.
std::vector<float> mean_per_sample(const StreamPlan& stream, const SubbandMeans& means);

/// Finds its lines, and decides between them and its spikes.
SubbandResult search_subband(const StreamPlan& stream, const PeakRules& rules, std::size_t subband,
                             const SubbandMeans& means, std::vector<Spike> spikes);

} // namespace ozma::peaks
