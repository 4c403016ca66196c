#pragma once

#include "pipeline/stages/track_sum/device_cells.hpp"

namespace ozma::drift {

/// Evaluates a plan's Taylor trees on a device.
///
/// After the first round, a search is of thousands of short parts of the window. So that they need no launch each, the
/// parts are laid end to end with the cells that their tracks reach, and that band is searched in strips:
///
///     window   ....[ part ]..................[  part  ]...[part]........
///     band      ---[ part ]------[  part  ]---[part]---
class DeviceTracks {
public:
    explicit DeviceTracks(DeviceCells& cells);

    /// Adds the macros that tracks.cl needs.
    static void define(fft::Definitions& definitions, const fft::Device& device);
    /// The memory taken on a device that shares the host's.
    static std::uint64_t memory_bytes(const TrackPlan& plan);

    /// As PowerWindow::find.
    std::vector<TrackCrossing> find(std::span<const Columns> parts, std::span<const float> thresholds);

private:
    struct Stage {
        cl::Buffer terms;
        cl::Buffer first_terms;
    };

    void gather(const Layer& layer, Columns strip);
    void enqueue_tree(std::size_t layer, Columns strip, float threshold);
    /// The crossings since the last call, which are at most `most`. Their columns are the band's.
    std::vector<TrackCrossing> download(std::size_t most);

    DeviceCells& cells_;
    const TrackPlan& plan_;
    std::size_t strip_starts_;
    std::vector<std::vector<Stage>> stages_; // [layer][stage]
    ListBuffer<cl_uint> sources_;            // [block of the band]: its first column in the window
    cl::Buffer boxes_;                       // [row][pitch]: a strip's input to the trees
    std::array<cl::Buffer, 2> sums_;         // used in turn
    cl::Buffer count_;
    cl::Buffer crossings_;
    cl::Kernel gather_boxes_;
    cl::Kernel sum_stage_;
    cl::Kernel keep_best_;
};

} // namespace ozma::drift
