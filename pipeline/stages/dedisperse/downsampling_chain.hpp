#pragma once

#include "pipeline/result/digest.hpp"
#include "pipeline/stages/dedisperse/dedisperser.hpp"
#include "pipeline/stages/dedisperse/work_range.hpp"
#include "pipeline/stages/dm_plan/event.hpp"
#include "pipeline/storage/state.hpp"

namespace ozma::dispersed {

/// Some trials' stretches of the folded octave: [trial][`pitch`], of which `bins` count.
struct SeriesPiece {
    IndexRange trials;
    IndexRange bins;
    std::size_t pitch = 0;
    double gamma_shape = 0; ///< of one bin
    std::span<const float> values;
};

/// Drives a dedisperser: passes each chunk's power down the octaves, and searches each whenever it has a length of
/// bins.
class DownsamplingChain {
public:
    struct Sinks {
        std::function<void(std::span<const Event>)> events;
        std::function<void(const SeriesPiece&)> series; ///< for the work range's folds
        Digest* digest = nullptr;
    };

    DownsamplingChain(const DmPlan& plan, const DedispersionTables& tables, const WorkRange& work_range,
                      Dedisperser& stage, std::size_t threads, Sinks sinks);

    /// Of those that the work range reads.
    [[nodiscard]] std::size_t next_chunk() const { return gamma_shapes_.size(); }
    void add(const Chunk& chunk);
    void finish();
    /// With what the dedisperser holds of earlier chunks.
    void store(State& state);

private:
    struct Progress {
        std::size_t filled = 0;  // fresh bins
        std::size_t skipped = 0; // of those, the ones before the run, which make the searched lengths start with it
        std::int64_t first = 0;  // the bin that the next series start with
    };

    void follow_levels(const Chunk& chunk);
    [[nodiscard]] std::vector<float> offsets_in(std::size_t octave) const;
    void feed(Move move);
    void search(std::size_t index, IndexRange bins);
    [[nodiscard]] double gamma_shape_near(std::size_t octave, IndexRange bins) const;

    const DmPlan& plan_;
    const DedispersionTables& tables_;
    WorkRange work_range_;
    Dedisperser& stage_;
    std::size_t threads_;
    Sinks sinks_;
    std::vector<Progress> progress_;  // [octave]
    std::vector<float> gamma_shapes_; // [chunk]: of one sample of all channels
    std::vector<Level> last_levels_;
    std::vector<double> offsets_; // [channel]: of one sample
};

} // namespace ozma::dispersed
