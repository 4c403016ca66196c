#pragma once

#include "pipeline/search/peaks/peak_judge.hpp"
#include "pipeline/search/peaks/spike_list.hpp"
#include "pipeline/search/planned_search.hpp"

namespace ozma::peaks {

/// What the search keeps besides the job's SpectrumTotals, whose sums it lays out as [stream][bin].
struct PeakFindings {
    /// Each list is empty until there is something to add to it.
    struct Lane {
        std::vector<std::uint64_t> blanks{}; ///< [bin] of stored spectra: how many values were missing
        std::vector<Excess> excess{};        ///< [channel]

        void store(State& state) { state("blanks", blanks)("excess", excess); }
    };

    std::vector<Lane> lanes;
    SpikeList spikes;
    /// A part of a job keeps its crossings unjoined, since a spike may run on into another part.
    std::vector<SpikeCrossing> crossings{};
};

/// Turns the sums and the spikes into the result's mean spectrum and candidates. It uses the findings up.
void conclude_peaks(const StreamPlan& stream, const PeakRules& rules, JobFindings& findings, std::size_t threads,
                    SearchResult& result);

} // namespace ozma::peaks
