#pragma once

#include "fft/passes.hpp"

namespace ozma::fft {

/// One call's buffers and settings. Spectra and weights cover the plan's band.
struct PowerBatch {
    cl::Buffer samples;
    cl::Buffer frame_list;      ///< [frames] cl_uint: which frames of `samples` to transform
    std::size_t frames = 0;     ///< entries in the list
    std::size_t row_frames = 1; ///< entries summed into each row; the last row may have fewer
    cl::Buffer weights{};       ///< [stream][bin] floats; or null, for no peaks
    float threshold = 0;
    cl::Buffer rows;    ///< result, [row][stream][bin] floats: sums of |X|^2
    cl::Buffer peaks{}; ///< result, [frames][stream] floats: the largest weight |X|^2, or `threshold` if that is larger
    std::size_t first_listed = 0; ///< the first entry of `frame_list` to take
};

/// Unpacks, transforms, squares, sums and thresholds in one kernel. The spectrum of real samples ends below size / 2.
/// Use a plan on one in-order queue at a time.
class PowerPlan {
public:
    PowerPlan(Device& device, const Transform& transform, Band band, const Planning& planning = {});

    void enqueue(const Queue& queue, const PowerBatch& batch);

    [[nodiscard]] const Layout& layout() const { return passes_.layout(); }

private:
    void enqueue_part(const Queue& queue, const PowerBatch& batch, std::size_t first, std::size_t count);

    std::size_t size_;
    std::size_t streams_;
    Band band_;
    Passes passes_;
    std::size_t max_runs_;
    cl::Kernel prepare_;
    cl::Kernel collect_rows_;
    cl::Buffer weights_;  // [stream][size], in the kernel's order
    cl::Buffer run_sums_; // [max_runs][stream][size], likewise
};

} // namespace ozma::fft
