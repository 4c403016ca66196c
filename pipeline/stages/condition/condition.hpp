// The conditioning stage for dispersed signals: it levels a chunk of a run by its own noise, and masks interference.
#pragma once

#include "pipeline/stages/dm_plan/chunk.hpp"
#include "pipeline/stream/consumer.hpp"

namespace ozma::dispersed {

/// One run of a recording, and the plan for it.
struct RunInput {
    const Axes& axes;
    const Axes::Run& run;
    const DmPlan& plan;
    std::optional<StoredNoise> noise; ///< of stored spectra
    std::size_t threads = 1;          ///< how many work on one chunk

    /// The band's samples that a chunk is made from, with its margins or the overlap that its filters need.
    [[nodiscard]] IndexRange samples_for(std::uint64_t chunk) const;
    /// samples_for(), as the slice that the driver is asked for.
    [[nodiscard]] Slice slice_for(std::uint64_t chunk) const;
    /// Which of the run's lanes holds a channel.
    [[nodiscard]] std::size_t lane_of(const Channel& channel) const {
        return channel.subband / axes.recording().group_channels - run.lanes.first;
    }
};

/// No RunInput::samples_for() of this plan is longer.
std::size_t max_slice_samples(const DmPlan& plan);

} // namespace ozma::dispersed
