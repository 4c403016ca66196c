#pragma once

#include "pipeline/search/candidate.hpp"
#include "pipeline/search/drift/examine.hpp"

namespace ozma::drift {

/// Turns signals into candidates, and joins those that run on from one segment into the next.
class CandidateList {
public:
    /// Keeps references to its arguments.
    CandidateList(const Plan& plan, const SearchSettings& settings) : plan_(plan), settings_(settings) {}

    /// Segments must come in order.
    void add(const Signal& signal, std::size_t segment);
    void end_segment();

    /// In any order. Their `subband` and `bin` are on the plan's axes.
    struct Sorted {
        std::vector<Candidate> reported;
        std::vector<Candidate> left_out; ///< by the user's cuts or selection
    };

    [[nodiscard]] Sorted finish();
    [[nodiscard]] bool overflowed() const { return overflowed_; }

private:
    struct Entry {
        Candidate candidate;
        Sum sum;
        bool unsteady = false;
        bool wide = false;
        bool wanted = true; // at least half of it is in the selected frequencies
    };

    [[nodiscard]] double cell_hz(const Candidate& candidate) const;
    [[nodiscard]] bool stays_put(const Candidate& candidate) const;
    [[nodiscard]] bool passes_cuts(const Entry& entry) const;
    void close(std::vector<Entry>& entries);
    void keep_strongest(std::vector<Entry>& entries);

    const Plan& plan_;
    const SearchSettings& settings_;
    std::vector<Entry> closed_;
    std::vector<Entry> open_; // reach the end of the segment before
    std::vector<Entry> latest_;
    bool overflowed_ = false;
};

} // namespace ozma::drift
