#pragma once

#include "fft/passes.hpp"

namespace ozma::fft {

/// One call's buffers and settings.
struct DetectBatch {
    cl::Buffer samples; ///< Transform::chirp_frames frames
    cl::Buffer chirps;  ///< Chirp values, of which `count` are used from `first` on
    std::size_t first = 0;
    std::size_t count = 0;
    cl::Buffer weights; ///< [frame] floats
    float threshold = 0;
    cl::Buffer powers; ///< result, [count][frame][bin] floats |X|^2; null if they are not wanted
    /// Floats, indexed as `chirps` is, and not negative. Each is raised to its chirp's largest weighted power, bin 0
    /// left out, if that is above the threshold.
    cl::Buffer peaks;
};

/// Transforms one stream's frames under each of many chirps, and squares the bins. Use it on one in-order queue.
class DetectPlan {
public:
    DetectPlan(Device& device, const Transform& transform);

    void enqueue(const Queue& queue, const DetectBatch& batch);

    [[nodiscard]] const Layout& layout() const { return passes_.layout(); }

private:
    std::size_t chirp_frames_;
    Passes passes_;
};

} // namespace ozma::fft
