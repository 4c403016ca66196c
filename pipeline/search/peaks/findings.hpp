#pragma once

#include "pipeline/search/peaks/weighted_sums.hpp"
#include "pipeline/search/planned_search.hpp"
#include "pipeline/stages/noise/data_share.hpp"

namespace ozma::peaks {

/// What the search keeps besides the job's SpectrumTotals, whose sums it lays out as [stream][bin].
struct PeakFindings {
    /// Each list is empty until there is something to add to it.
    struct Lane {
        std::vector<std::uint64_t> blanks{}; ///< [bin] of stored spectra: how many values were missing
        std::vector<Excess> excess{};        ///< [channel], of the weighted sums
        WeightedSums<double> weighted{};
        double noisy_spectra = 0; ///< the weight that stored spectra lost by scattering more than usual

        void store(State& state) {
            state("blanks", blanks)("excess", excess)("weighted", weighted)("noisy_spectra", noisy_spectra);
        }
    };

    std::vector<Lane> lanes;
    SpikeList spikes;
    /// A part of a job keeps its crossings unjoined, since a spike may run on into another part.
    std::vector<SpikeCrossing> crossings{};
};

/// What the search covered, of the bins that the job selected in the spectra that were whole.
struct PeakOutcome {
    DataShare share;
    std::vector<double> bands_hz{}; ///< [band][2]: the low and high edge of each run of bins that were not dead
};

/// Turns the sums and the spikes into the result's mean spectrum and candidates. It uses the findings up.
void conclude_peaks(const StreamPlan& stream, const PeakRules& rules, JobFindings& findings, std::size_t threads,
                    SearchResult& result);

} // namespace ozma::peaks
