#pragma once

#include "pipeline/search/drift/examine.hpp"
#include "pipeline/search/drift/findings.hpp"

namespace ozma::drift {

/// Turns signals into candidates, and joins those that run on from one time segment into the next.
class CandidateList {
public:
    /// Keeps references to its arguments. A borderline signal that `findings` already holds will not be added again.
    CandidateList(const TrackPlan& plan, const SearchSettings& settings, DriftFindings& findings);

    /// Roughly the memory that the list takes with --max-candidates signals.
    static std::uint64_t memory_bytes(const SearchSettings& settings);

    void add(const Signal& signal, std::size_t time_segment, bool borderline);
    void add(const FoundTrack& entry);
    /// Joins tracks across time segments. Call it only when no more signals will come for the time segments so far.
    void join();

    /// Neither list is in any particular order.
    struct Sorted {
        std::vector<Candidate> reported;
        std::vector<Candidate> left_out; ///< by the user's cuts or selection
    };

    [[nodiscard]] Sorted finish();

private:
    [[nodiscard]] double cell_hz(const Candidate& candidate) const;
    [[nodiscard]] bool has_zero_drift(const Candidate& candidate) const;
    [[nodiscard]] bool is_fastest(const Candidate& candidate) const;
    [[nodiscard]] bool passes_cuts(const FoundTrack& entry) const;
    void join_time_segment(std::vector<FoundTrack> entries);
    void close(std::vector<FoundTrack>& entries);
    void keep_strongest(std::vector<FoundTrack>& entries);

    const TrackPlan& plan_;
    const SearchSettings& settings_;
    DriftFindings& findings_;
    std::size_t earlier_; // how many of the loose tracks were there at construction; they come first
};

} // namespace ozma::drift
