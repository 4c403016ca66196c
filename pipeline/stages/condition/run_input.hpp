#pragma once

#include "pipeline/stages/dm_plan/chunk.hpp"
#include "pipeline/stages/noise/stored_noise.hpp"

namespace ozma::dispersed {

/// One run of a recording.
struct RunInput {
    const Recording& recording;
    const Axes& axes;
    const Axes::Run& run;
    const DmPlan& plan;
    std::size_t threads = 1; ///< for one chunk

    struct Bytes {
        std::vector<std::vector<std::byte>> lanes; ///< of the run
        std::vector<Gap> gaps;
    };

    /// What the reader of a chunk reads.
    [[nodiscard]] IndexRange samples_for(std::uint64_t chunk) const;
    void read(IndexRange samples, Bytes& bytes) const;
    /// Among the run's.
    [[nodiscard]] std::size_t lane_of(const Channel& channel) const {
        return channel.subband / recording.info.group_channels - run.lanes.first;
    }
};

/// What a thread keeps from one chunk to the next. Fresh pages would cost more than the work that is done in them.
struct Workspace {
    RunInput::Bytes bytes;
    std::vector<std::vector<float>> values;
};

// Each keeps the memory of the chunk that it is given, and replaces the rest.
void read_spectra(const RunInput& source, const StoredNoise& noise, std::uint64_t index, Workspace& workspace,
                  Chunk& chunk);
void read_voltages(const RunInput& source, std::uint64_t index, Workspace& workspace, Chunk& chunk);

} // namespace ozma::dispersed
