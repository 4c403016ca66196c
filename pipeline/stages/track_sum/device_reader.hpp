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

    std::vector<std::vector<float>> cut(std::span<const Cut> cuts);
    std::vector<std::vector<PowerSum>> sum(std::span<const Comb> combs);

private:
    // The pinned memory of one question. There are a few, so that one thread copies while another's kernel runs.
    struct Desk {
        std::mutex mutex;
        GrowingBuffer<cl_uint4> table;
        GrowingBuffer<float> answer;
    };

    /// Uploads the table, has `launch` answer with so many floats, and passes those to `take`.
    template <typename Launch, typename Take>
    void ask(std::span<const cl_uint4> table, std::size_t floats, Launch launch, Take take);

    DeviceCells& cells_;
    cl::Kernel cut_;
    cl::Kernel sum_combs_;
    cl::Buffer lanczos_weights_;
    std::array<Desk, 4> desks_;
    std::atomic<std::size_t> questions_ = 0;
};

} // namespace ozma::drift
