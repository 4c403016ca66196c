// Streams a run through the octaves of a plan. Wide pulses need neither fine bins nor close DMs, so each octave has
// bins twice as long as the one before, and its own trials.
//
//     chunk -> intake -> octave 0 -- sum pairs --> octave 1 -- sum pairs --> octave 2 ...
//                           |                         |                         |
//                       dedisperse                dedisperse                dedisperse
//                           +-------------------------+-------------------------+--> events, and series to fold
//
// Whenever an octave has gathered its fresh bins, one stretch or several, it is searched, passes those bins on to the
// next octave, and slides its rows back. The dedisperser only scores each series; those that score near the threshold
// are read back and searched closely on the host. The series run on beyond both ends of the run, for the sweeps that
// enter or leave it.
//
// A device would be idle while the host looks at its scores. So a search is only announced when its octave is full, and
// is concluded when that octave needs room again. Searches are concluded in the order in which they were announced.
#pragma once

#include "pipeline/result/digest.hpp"
#include "pipeline/stages/dedisperse/boxcars.hpp"
#include "pipeline/stages/dedisperse/dedisperser.hpp"
#include "pipeline/stages/dedisperse/tables.hpp"
#include "pipeline/storage/state.hpp"

#include <deque>

namespace ozma::dispersed {

/// The work that one part of a job does in one run.
struct WorkRange {
    /// The whole run.
    WorkRange(const DmPlan& plan, const DedispersionTables& tables);
    WorkRange(const DmPlan& plan, const DedispersionTables& tables, IndexRange own_chunks, IndexRange its_fold_trials,
              IndexRange its_fourier_trials = {});

    [[nodiscard]] bool owns(std::size_t chunk) const { return own.first <= chunk && chunk < own.end; }
    /// Whether this part searches the octave's stretch that starts at `first_bin`.
    [[nodiscard]] bool owns(const DmPlan& plan, std::size_t octave, std::int64_t first_bin) const;

    IndexRange own;               ///< the chunks that are searched for single pulses
    IndexRange fold_trials;       ///< the folded octave's trials that are folded
    IndexRange fourier_trials;    ///< those of FourierPlan::trials that are searched
    std::vector<IndexRange> kept; ///< [octave]: trials that cover all whose series those two need
    IndexRange read;              ///< the chunks that must be read for all that, with the reach of the sweeps
};

/// A stretch of some trials' series. `values` is [trial][pitch], and each row starts with `bins`.
struct SeriesPiece {
    std::size_t octave = 0;
    IndexRange trials;
    IndexRange bins;
    std::size_t pitch = 0;
    double gamma_shape = 0; ///< of one bin
    std::span<const float> values;
};

class StretchSearch;

class DownsamplingChain {
public:
    struct Sinks {
        std::function<void(std::span<const Event>)> events;
        std::function<void(const SeriesPiece&)> series; ///< of the trials that the work range keeps
        Digest* digest = nullptr;
        /// Picks the events that are worth fitting.
        std::function<std::vector<Leader>(std::span<const Event>)> leaders{};
    };

    DownsamplingChain(const DmPlan& plan, const DedispersionTables& tables, const WorkRange& work_range,
                      Dedisperser& stage, std::size_t threads, Sinks sinks);

    /// The index in the run of the chunk that add() expects next.
    [[nodiscard]] std::size_t next_chunk() const { return gamma_shapes_.size() / plan_.groups.size(); }
    void add(const Chunk& chunk);
    /// Pads the octaves until all bins have been searched.
    void finish();
    /// Concludes all searches, so that the sinks have their findings.
    void settle();
    /// Saves or restores a settled chain's progress, and the rows that the dedisperser holds.
    void store(State& state);

private:
    struct Progress {
        std::size_t filled = 0;  // fresh bins
        std::size_t skipped = 0; // leading fresh bins that are padding, so that a stretch starts at bin 0
        std::int64_t first = 0;  // the bin that the next series start with
        bool is_full = false;    // its search has yet to be concluded
    };

    void follow_levels(const Chunk& chunk);
    [[nodiscard]] std::vector<float> offsets_in(std::size_t octave) const;
    void feed(Move move);
    void announce_search(std::size_t index, std::int64_t first);
    void search(std::size_t index, const TrialBatch& batch, std::span<const StretchSearch> stretches,
                std::span<const BoxcarScales> scalings);
    [[nodiscard]] IndexRange kept_in(std::size_t octave, std::int64_t first) const;
    void conclude_next();
    [[nodiscard]] std::vector<double> gamma_shapes_near(std::size_t octave, std::int64_t first) const;

    const DmPlan& plan_;
    const DedispersionTables& tables_;
    WorkRange work_range_;
    Dedisperser& stage_;
    std::size_t threads_;
    Sinks sinks_;
    std::vector<Progress> progress_;  // [octave]
    std::vector<float> gamma_shapes_; // [chunk][group]: of one sample
    std::vector<Level> last_levels_;
    std::vector<double> offsets_;               // [channel]: of one sample
    std::deque<std::function<void()>> waiting_; // conclusions, and findings that must not overtake them
};

} // namespace ozma::dispersed
