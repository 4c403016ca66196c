#pragma once

#include "pipeline/stages/track_sum/device_cells.hpp"

#include <atomic>

namespace ozma::drift {

/// Answers questions about a device's cells, a batch at a time. Threads may ask at once.
class DeviceReader {
public:
    explicit DeviceReader(DeviceCells& cells);

    /// Adds the macros that its kernels need.
    static void define(fft::Definitions& definitions);
    /// On the host.
    static std::uint64_t memory_bytes();

    void cut(std::span<const Cut> cuts, std::vector<float>& cells);
    std::vector<std::vector<PowerSum>> sum(std::span<const Comb> combs);
    std::vector<Summit> climb(std::span<const WindowClimb> climbs);

private:
    // The pinned memory of one question. There are a few, so that one thread copies while another's kernel runs.
    struct Desk {
        std::mutex mutex;
        GrowingBuffer<std::byte> table;
        GrowingBuffer<float> answer;
    };

    /// Uploads the table, has `launch` answer with so many floats, and appends those to `answer`.
    template <typename Launch>
    void ask(std::span<const std::byte> table, std::size_t floats, std::vector<float>& answer, Launch launch);
    /// Asks one of the kernels in sums.cl, with so many work-groups by so many.
    std::vector<float> ask_for_sums(cl::Kernel& kernel, std::span<const std::byte> table, std::size_t floats,
                                    std::array<std::size_t, 2> groups);

    DeviceCells& cells_;
    cl::Kernel cut_;
    cl::Kernel sum_combs_;
    cl::Kernel climb_tracks_;
    cl::Buffer lanczos_weights_;
    std::array<Desk, 4> desks_;
    std::atomic<std::size_t> questions_ = 0;
};

} // namespace ozma::drift
