// The memory that the pulse and pulsar searches take, and the threads that it leaves room for.
#pragma once

#include "pipeline/search/pulse/run_series.hpp"

namespace ozma::pulse {

/// It plans for the longest run.
class PulseMemory {
public:
    /// Unless it `dedisperses`, the work reads no samples. Keeps references to its arguments.
    PulseMemory(const Schedule& schedule, const Work& work, bool dedisperses);

    [[nodiscard]] Consumer::Access access() const;
    void claim(MemoryPlan& memory) const;
    /// Also chooses the threads.
    void claim_spare(MemoryPlan& memory);

    [[nodiscard]] std::size_t stage_threads() const { return stage_threads_; }
    [[nodiscard]] PeriodSearches::Threads period_threads() const { return period_threads_; }

private:
    void claim_for_dedispersion(MemoryPlan& memory) const;
    [[nodiscard]] bool host_works() const;
    [[nodiscard]] bool uploads_slices() const;
    [[nodiscard]] bool is_chunk_on_card() const;
    [[nodiscard]] std::uint64_t frame_samples() const;
    [[nodiscard]] std::uint64_t unpacked_bytes() const;
    [[nodiscard]] std::uint64_t chunk_bytes() const;
    [[nodiscard]] std::uint64_t filter_bytes() const;

    const Schedule& schedule_;
    const Work& work_;
    const dispersed::DmPlan& plan_;
    bool dedisperses_;
    dispersed::FourierSearch::Needs fourier_needs_;
    std::size_t stage_threads_ = 1;
    PeriodSearches::Threads period_threads_;
};

} // namespace ozma::pulse
