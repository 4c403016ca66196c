#pragma once

#include "fft/passes.hpp"

#include <cstdint>

namespace ozma::fft {

enum class Direction : std::uint8_t { forward, inverse };

/// Batched transforms from stored samples to complex float spectra. Use a plan on one in-order queue at a time.
class Plan {
public:
    Plan(Device& device, const Transform& transform);

    /// Enqueues `frames` transforms. output: [frame][stream][size] complex floats.
    /// With one stream of cf32, `input` and `output` may be the same buffer.
    void enqueue(const cl::CommandQueue& queue, const cl::Buffer& input, const cl::Buffer& output, std::size_t frames,
                 Direction direction = Direction::forward);

    [[nodiscard]] const Layout& layout() const { return passes_.layout(); }

private:
    Transform transform_;
    Passes passes_;
};

} // namespace ozma::fft
