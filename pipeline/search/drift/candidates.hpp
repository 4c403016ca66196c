#pragma once

#include "pipeline/search/drift/examine.hpp"
#include "pipeline/search/drift/findings.hpp"

namespace ozma::drift {

/// Turns signals into candidates, and joins those that run on from one segment into the next.
class CandidateList {
public:
    /// Keeps references to its arguments. A borderline signal that the findings hold by now is not added again.
    CandidateList(const TrackPlan& plan, const SearchSettings& settings, DriftFindings& findings);

    /// About the most that it takes, where signals are as many as may be kept.
    static std::uint64_t memory_bytes(const SearchSettings& settings);

    void add(const Signal& signal, std::size_t segment, bool borderline);
    void add(const Entry& entry);
    /// For when all signals are in, up to the end of some segment.
    void join();

    /// In any order.
    struct Sorted {
        std::vector<Candidate> reported;
        std::vector<Candidate> left_out; ///< by the user's cuts or selection
    };

    [[nodiscard]] Sorted finish();

private:
    [[nodiscard]] double cell_hz(const Candidate& candidate) const;
    [[nodiscard]] bool stays_put(const Candidate& candidate) const;
    [[nodiscard]] bool passes_cuts(const Entry& entry) const;
    void join_segment(std::vector<Entry> entries);
    void close(std::vector<Entry>& entries);
    void keep_strongest(std::vector<Entry>& entries);

    const TrackPlan& plan_;
    const SearchSettings& settings_;
    DriftFindings& findings_;
    std::size_t earlier_; // loose ones that it began with, which come first
};

} // namespace ozma::drift
