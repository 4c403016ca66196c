#pragma once

#include "pipeline/compute/buffers.hpp"
#include "pipeline/stages/noise/even_scatter.hpp"

namespace ozma {

/// The device's form of even_scatter(), for one queue. The device measures the blocks and moves the values. In between,
/// the host traces the level through the blocks, and sees values only where the level has an edge.
class DeviceEvening {
public:
    /// Keeps a reference to the queue. This and the calls throw cl::Error.
    DeviceEvening(fft::Device& device, const fft::Queue& queue);

    /// Evens `spectra`, [frame][bin]. The host repeats the `checked` stretches, and throws MismatchError if they
    /// differ.
    void run(const Evening& evening, const cl::Buffer& spectra, IndexRange checked);

private:
    // As in evening.cl.
    struct Stretch {
        cl_uint frame, first_bin, size, blocks, first_node, first_factor;
    };
    // Of one stretch.
    struct Edges {
        std::size_t stretch;
        std::vector<std::size_t> ramps;
        std::vector<IndexRange> needed{}; // its values that bear on them
    };

    void list_stretches(const Evening& evening);
    [[nodiscard]] std::vector<Edges> trace_levels(const Evening& evening, const cl::Buffer& spectra);
    void fill_in_edges(const Evening& evening, const cl::Buffer& spectra, std::span<const Edges> all);

    const fft::Queue& queue_;
    cl::Program program_;
    cl::Kernel measure_stretches_{program_, "measure_stretches"};
    cl::Kernel gather_edges_{program_, "gather_edges"};
    cl::Kernel even_stretches_{program_, "even_stretches"};
    std::vector<Stretch> stretches_;
    std::size_t nodes_ = 0;
    std::vector<float> levels_;
    ListBuffer<Stretch> listed_;
    ListBuffer<float> factors_;
    ListBuffer<float> values_; // each kernel's in turn: the blocks' logarithms, the edges' powers, and the levels
    ListBuffer<cl_uint4> pieces_;
    ListBuffer<cl_uint> edges_;
};

} // namespace ozma
