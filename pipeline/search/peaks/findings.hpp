// A lane's sums take about 30 bytes for each bin. So in a wide band, a lane is finished as soon as all its tiles are
// in: its candidates are found, its mean spectrum goes to a temporary file, and its sums are freed.
#pragma once

#include "pipeline/result/spooled_spectrum.hpp"
#include "pipeline/search/peaks/lane_scanner.hpp"
#include "pipeline/search/peaks/subband_search.hpp"

namespace ozma::peaks {

/// The most lanes whose sums are worth keeping at once. A band with more is wide.
std::size_t lanes_at_once(const StreamPlan& stream);
bool is_wide(const StreamPlan& stream);

/// What the search keeps besides the job's SpectrumTotals, whose sums it lays out as [stream][bin].
struct PeakFindings {
    std::vector<JobTotals> lanes;
    SpikeList spikes;
    /// A part of a job keeps its crossings unjoined, since a spike may run on into another part.
    std::vector<SpikeCrossing> crossings{};

    // Of the lanes that are finished.
    std::vector<std::vector<SubbandOutcome>> outcomes{}; ///< [lane][channel]; empty for the others
    std::vector<Candidate> candidates{};
    bool overflowed = false;
    std::optional<SpooledSpectrum> spooled{}; ///< of a wide band, once it is needed

    [[nodiscard]] bool is_finished(std::size_t lane) const { return !outcomes[lane].empty(); }
};

/// Adds a PeakFindings that has nothing yet.
void prepare_findings(const StreamPlan& stream, JobFindings& findings);
// These two throw InputError at findings that do not fit the job.
void store_findings(const StreamPlan& stream, const PeakRules& rules, State& state, JobFindings& findings);
void merge_findings(const StreamPlan& stream, JobFindings& all, const JobFindings& part);

/// Finishes lanes. It keeps references to all that it is given.
class LaneFinisher {
public:
    /// All subbands of one lane.
    struct Finished {
        std::size_t lane;
        std::vector<SubbandResult> subbands{};
        bool overflowed = false;
    };

    /// A band that is not wide has its mean spectrum put in `mean_spectrum`, which has room for it.
    LaneFinisher(const StreamPlan& stream, const PeakRules& rules, JobFindings& findings,
                 const ExecutionOptions& execution, std::span<float> mean_spectrum = {});

    /// The host's memory for each thread that finishes a subband.
    static std::uint64_t thread_bytes(const StreamPlan& stream);

    /// For a lane that has only this one tile. Threads may call it at once, and add() follows.
    [[nodiscard]] Finished finish_alone(LaneScan scan) const;
    void add(Finished finished);
    /// Finishes some lanes from their totals among the findings, unless they are finished already.
    void finish(const std::function<bool(std::size_t lane)>& is_complete, std::size_t threads);

private:
    [[nodiscard]] SubbandResult finish_subband(std::size_t subband, const SubbandMeans& means,
                                               std::vector<Spike> spikes) const;

    const StreamPlan& stream_;
    const PeakRules& rules_;
    SpectrumTotals& totals_;
    PeakFindings& found_;
    std::span<float> mean_spectrum_;
};

/// Turns the findings into the result's mean spectrum and candidates, and uses them up.
void conclude_peaks(const StreamPlan& stream, const PeakRules& rules, JobFindings& findings,
                    const ExecutionOptions& execution, std::size_t threads, SearchResult& result);

} // namespace ozma::peaks
