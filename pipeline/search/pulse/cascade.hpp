#pragma once

#include "pipeline/search/digest.hpp"
#include "pipeline/search/pulse/dedisperser.hpp"
#include "pipeline/search/pulse/event.hpp"
#include "pipeline/search/pulse/share.hpp"
#include "pipeline/storage/archive.hpp"

namespace ozma::pulse {

/// Some trials' stretches of the folded octave: [trial][`pitch`], of which `bins` count.
struct SeriesPiece {
    IndexRange trials;
    IndexRange bins;
    std::size_t pitch = 0;
    double shape = 0; ///< of one bin
    std::span<const float> values;
};

/// Drives a back end: passes each chunk's power down the octaves, and searches each whenever it has a length of bins.
class Cascade {
public:
    struct Sinks {
        std::function<void(std::span<const Event>)> events;
        std::function<void(const SeriesPiece&)> series; ///< for the share's folds
        Digest* digest = nullptr;
    };

    Cascade(const Plan& plan, const Forest& forest, const Share& share, Dedisperser& back_end, std::size_t threads,
            Sinks sinks);

    /// Of those that the share reads.
    [[nodiscard]] std::size_t next_chunk() const { return shapes_.size(); }
    void add(const Chunk& chunk);
    void finish();
    /// With what the back end holds of earlier chunks.
    void transfer(Archive& archive);

private:
    struct Progress {
        std::size_t filled = 0;  // fresh bins
        std::size_t skipped = 0; // of those, the ones before the run, which make the searched lengths start with it
        std::int64_t first = 0;  // the bin that the next series start with
    };

    void transfer_rows(Archive& archive, std::size_t octave);
    void follow_levels(const Chunk& chunk);
    [[nodiscard]] std::vector<float> offsets_in(std::size_t octave) const;
    void feed(Move move);
    void search(std::size_t index, IndexRange bins);
    [[nodiscard]] double shape_near(std::size_t octave, IndexRange bins) const;

    const Plan& plan_;
    const Forest& forest_;
    Share share_;
    Dedisperser& back_end_;
    std::size_t threads_;
    Sinks sinks_;
    std::vector<Progress> progress_; // [octave]
    std::vector<float> shapes_;      // [chunk]: of one tick of all channels
    std::vector<Level> last_levels_;
    std::vector<double> offsets_; // [channel]: of one tick
};

} // namespace ozma::pulse
