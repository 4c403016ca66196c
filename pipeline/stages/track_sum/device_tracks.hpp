#pragma once

#include "fft/definitions.hpp"
#include "pipeline/stages/track_sum/device_rows.hpp"

namespace ozma::drift {

/// Evaluates a plan's Taylor trees on an OpenCL device.
class DeviceTracks {
public:
    /// The window's rows are `pitch` apart.
    DeviceTracks(fft::Device& device, const cl::Program& program, const TrackPlan& plan, std::size_t pitch);

    /// Adds the macros that tracks.cl needs.
    static void define(fft::Definitions& definitions);
    /// How far beyond the last start's margin a call may read. What it reads there is not used.
    static std::size_t slack(const TrackPlan& plan);
    /// The memory taken on a device that shares the host's.
    static std::uint64_t memory_bytes(const TrackPlan& plan);

    /// As PowerWindow::find.
    std::vector<TrackCrossing> find(const fft::Queue& queue, const DeviceCells& cells, Columns starts,
                                    std::span<const float> thresholds);

private:
    struct Stage {
        cl::Buffer terms;
        cl::Buffer first_terms;
    };

    void enqueue_strip(const fft::Queue& queue, const DeviceCells& cells, std::size_t layer, Columns strip,
                       float threshold);

    const TrackPlan& plan_;
    std::size_t strip_starts_;
    std::vector<std::vector<Stage>> stages_; // [layer][stage]
    std::array<cl::Buffer, 2> sums_;         // used in turn
    cl::Buffer count_;
    cl::Buffer crossings_;
    cl::Kernel sum_stage_;
    cl::Kernel keep_best_;
};

} // namespace ozma::drift
