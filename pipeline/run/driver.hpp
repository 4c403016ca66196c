#pragma once

#include "pipeline/run/sample_ring.hpp"
#include "pipeline/stages/noise/conditioner.hpp"

namespace ozma {

/// The one loop that streams a recording. It reads and uploads each tile once, for every consumer that wants it, and
/// serves overlapping slices from a ring of what it has read.
///
/// It works in rounds. A round merges the consumers' current segments in order of time, up to the point where the first
/// of them ends. The tiles are those of the first consumer that still wants any, so one that goes through the band
/// before it goes through time leads, and the others take its tiles as they pass.
class Driver {
public:
    /// What is streamed.
    struct Input {
        const Recording& recording;
        const Tiling& tiling;
        std::optional<StoredNoise> noise{}; ///< with it, the blanks in tiles of stored spectra are filled in
        bool evens_scatter = false;         ///< those tiles are also given the noise's scatter throughout
    };

    /// Plans the memory, and reads nothing yet. Keeps references. Throws MemoryError.
    Driver(const Input& input, std::vector<Consumer*> consumers, Backend backend, const ExecutionOptions& execution);

    [[nodiscard]] const Allocation& allocation() const { return allocation_; }
    /// Whether no consumer goes back in time, so that all can share one reading.
    [[nodiscard]] bool is_in_time_order() const;

    /// Starts the consumers, calls `on_ready`, and feeds them to their ends.
    void run(const Observer& observer, const std::function<void()>& on_ready);

private:
    // What a consumer's current segment still lacks.
    struct Feed {
        Consumer* consumer;
        bool is_open = false;
        std::set<std::uint64_t> tiles{};
        std::vector<Slice> slices{};
        std::size_t next_slice = 0;

        [[nodiscard]] bool is_fed() const { return tiles.empty() && next_slice == slices.size(); }
    };
    struct Task {
        std::uint64_t index; // of the tile, or of the slice in its segment
        bool is_slice;
        std::vector<Feed*> feeds;
        std::uint64_t first_sample;
        std::vector<Task> tiles{}; // that lie within the slice, and share its reading and its upload
    };
    struct Reader {
        std::unique_ptr<SampleBuffer> on_host;
        std::unique_ptr<SampleBuffer> uploaded;
        std::unique_ptr<Conditioner> conditioner;
    };

    void plan_slices(MemoryPlan& plan);
    void plan_ring(MemoryPlan& plan);
    [[nodiscard]] std::size_t slice_pitch() const;
    [[nodiscard]] const Recording& source() const { return packed_ ? *packed_ : input_.recording; }
    [[nodiscard]] std::size_t buffer_bytes(bool is_uploaded) const;
    SampleBuffer& buffer_of(std::size_t reader, bool is_uploaded);
    [[nodiscard]] std::uint64_t first_sample_of(const Tile& tile) const;
    [[nodiscard]] std::uint64_t due_sample_of(const Tile& tile) const;
    [[nodiscard]] bool can_share(const Task& task, const Slice& slice) const;
    std::vector<Task> next_round();
    void run_round(const std::vector<Task>& tasks);
    std::vector<Consumer::Commit> run_task(const Task& task, std::size_t place, std::size_t reader);
    void feed_tile(const Task& task, TileBytes bytes, std::size_t reader, std::vector<Consumer::Commit>& commits);

    Input input_;
    Backend backend_;
    std::vector<Feed> feeds_;
    Consumer::Access access_;           // of all consumers together
    std::unique_ptr<Recording> packed_; // what is read, if the device unpacks it all
    std::optional<Conditioners> conditioners_;
    std::size_t tiles_per_slice_ = 1;
    std::size_t slice_bytes_ = 0;               // of the longest, in all its lanes
    std::uint64_t ring_samples_ = 0;            // of each channel group; 0 for no ring
    std::uint64_t ring_samples_per_reader_ = 0; // on top of those
    Allocation allocation_;
    std::size_t threads_per_read_ = 1;
    std::optional<SampleRing> ring_;
    std::vector<Reader> readers_;
};

} // namespace ozma
