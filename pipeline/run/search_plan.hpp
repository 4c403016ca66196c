#pragma once

#include "pipeline/search/module.hpp"
#include "pipeline/search/planned_search.hpp"
#include "pipeline/storage/checkpoints.hpp"
#include "pipeline/stream/tile_order.hpp"

namespace ozma {

/// A job's searches of one recording, with their grids and thresholds. The whole job, its parts and their merging all
/// go by the same plan:
///
///     scan(part) -> JobFindings -> merge() -> refine() -> conclude() -> SearchResult
class SearchPlan {
public:
    struct Member {
        const SearchModule& module;
        std::unique_ptr<Search> search;
    };

    /// Keeps a reference to the recording. Throws InputError if the settings do not fit it.
    SearchPlan(const Recording& recording, SearchSettings settings, const Observer& observer = {});

    [[nodiscard]] const StreamPlan& stream() const { return stream_; }
    /// The first makes the mean spectrum. It is an overview unless one of the job's searches does that.
    [[nodiscard]] std::span<const Member> members() const { return members_; }

    /// Tells of each search's plan.
    void announce(const Observer& observer) const;
    /// Such as "time" or "channel".
    [[nodiscard]] std::string cut_by(std::size_t parts) const;
    [[nodiscard]] std::vector<std::uint64_t> tiles_of(Part part) const;
    [[nodiscard]] Extents extents_of(Part part) const;

    /// Throws InputError if the job would lack memory or temporary space on FFTW. The message has the largest need.
    void check_resources(const ExecutionOptions& execution) const;

    /// Does a part's work. Threads may call it at once.
    ///
    /// If an OpenCL device fails or disagrees with FFTW, what it did is done again on FFTW, with a warning. Under
    /// `execution.verify` the DeviceError is thrown instead.
    [[nodiscard]] JobFindings scan(Part part, const ExecutionOptions& execution, const CheckpointSettings& checkpoints,
                                   const Observer& observer) const;

    [[nodiscard]] JobFindings no_findings() const;
    /// Writes findings, or reads them into empty ones. A search whose group is missing is left as not yet begun.
    void store(State& state, JobFindings& findings) const;
    /// Parts must come in order. Throws InputError if the part's findings do not fit this plan.
    void merge(JobFindings& all, const JobFindings& own, Part part) const;

    /// Whether merged findings hold candidates that only the samples can settle; and what does that.
    [[nodiscard]] bool needs_refinement(const JobFindings& findings) const;
    void refine(JobFindings& findings, const ExecutionOptions& execution, const Observer& observer) const;

    /// The observer hears the warnings that it has not had from scan().
    [[nodiscard]] SearchResult conclude(JobFindings findings, const ExecutionOptions& execution,
                                        const Observer& observer = {}) const;

private:
    StreamPlan stream_;
    TileOrder by_lane_; // a part takes as few lanes as it can, since their sums are most of its findings
    std::vector<Member> members_;
};

} // namespace ozma
