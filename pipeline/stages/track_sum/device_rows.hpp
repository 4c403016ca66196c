#pragma once

#include "fft/chirp_plan.hpp"
#include "pipeline/compute/buffers.hpp"
#include "pipeline/stages/track_sum/row_maker.hpp"

namespace ozma::drift {

/// The window on a device: [chirp][row][pitch].
struct DeviceCells {
    cl::Buffer buffer;
    std::size_t pitch = 0;
    Columns window;
};

/// Makes the window's cells from samples on an OpenCL device.
class DeviceRows {
public:
    DeviceRows(fft::Device& device, const cl::Program& program, const TrackPlan& plan);

    static std::uint64_t memory_bytes(const TrackPlan& plan, bool own_memory);

    /// `loudness` receives [listed frame][stream].
    void enqueue(const fft::Queue& queue, const cl::Buffer& samples, const RowBatch& batch, const DeviceCells& cells,
                 const cl::Buffer& loudness);

private:
    void send(const fft::Queue& queue, const RowBatch& batch, Column first_column);
    void enqueue_levels(const fft::Queue& queue, std::size_t frames);

    const TrackPlan& plan_;
    PowerRule rule_;
    std::size_t block_bins_;
    std::size_t blocks_;
    std::size_t streams_;
    std::size_t most_frames_;
    fft::ChirpPlan fft_;
    cl::Kernel measure_blocks_;
    cl::Kernel take_medians_;
    cl::Kernel raise_at_steps_;
    cl::Kernel take_loudness_;
    cl::Kernel add_rows_;
    ListBuffer<fft::ChirpedFrame> frames_; // [chirp][frame][even or odd]
    ListBuffer<cl_uint> rows_;
    ListBuffer<cl_int4> channels_;
    ListBuffer<std::uint8_t> live_;
    cl::Buffer spectra_;
    cl::Buffer medians_;
    cl::Buffer levels_; // at first, the logarithms that the blocks give
};

/// Turns the loudness that DeviceRows gives into that of rows, [row][channel].
std::vector<float> loudness_of_rows(const TrackPlan& plan, const RowBatch& batch, std::span<const float> of_spectra);

} // namespace ozma::drift
