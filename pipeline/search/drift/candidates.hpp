#pragma once

#include "pipeline/search/candidate.hpp"
#include "pipeline/search/digest.hpp"
#include "pipeline/search/drift/examine.hpp"

namespace ozma::drift {

/// A signal in one segment or, once they are joined, in several.
struct Entry {
    Candidate candidate; ///< its `subband` and `bin` are on the plan's axes
    Sum sum;
    bool unsteady = false;
    bool wide = false;
    bool wanted = true; ///< at least half of it is in the selected frequencies
    std::size_t segment = 0;
    Track track;
    double half_width = 0;   ///< a track that stays so near is the same signal
    bool borderline = false; ///< the work on the other side of a border may have it too
};

struct Findings {
    Column done = 0;            ///< along all segments' columns, one after another
    std::vector<Entry> loose{}; ///< not yet joined with those of the segment before
    std::vector<Entry> open{};  ///< reach the end of the last segment that was joined
    std::vector<Entry> closed{};
    bool overflowed = false;
    bool crowded = false; ///< some weak signals were given up on
    Digest digest{};
};

/// Turns signals into candidates, and joins those that run on from one segment into the next.
class CandidateList {
public:
    /// Keeps references to its arguments. A borderline signal that the findings hold by now is not added again.
    CandidateList(const Plan& plan, const SearchSettings& settings, Findings& findings);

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

    const Plan& plan_;
    const SearchSettings& settings_;
    Findings& findings_;
    std::vector<Entry> earlier_; // the loose ones that it began with
};

} // namespace ozma::drift
