#pragma once

#include "pipeline/search/pulse/chunk.hpp"
#include "pipeline/search/stored_noise.hpp"

namespace ozma::pulse {

/// One run of a recording.
struct Source {
    const Recording& recording;
    const Axes& axes;
    const Axes::Run& run;
    const Plan& plan;

    struct Bytes {
        std::vector<std::vector<std::byte>> lanes; ///< of the run
        std::vector<Gap> gaps;
    };

    [[nodiscard]] Bytes read(IndexRange ticks) const;
    /// Among the run's.
    [[nodiscard]] std::size_t lane_of(const Channel& channel) const {
        return channel.subband / recording.info.plane_channels - run.lanes.first;
    }
};

// Threads may call these at once.
Chunk chunk_of_spectra(const Source& source, const StoredNoise& noise, std::uint64_t index);
Chunk chunk_of_voltages(const Source& source, std::uint64_t index);

} // namespace ozma::pulse
