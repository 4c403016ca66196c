#pragma once

#include "fft/passes.hpp"

#include <cstdint>

namespace ozma::fft {

enum class Direction : std::uint8_t { forward, inverse };

/// One call's buffers and settings. Where Transform::can_be_in_place(), the output may be the input.
struct Batch {
    Buffers input;
    Buffers output;
    std::size_t frames = 0;
    Direction direction = Direction::forward;
    float scale = 1;
};

/// Batched transforms from stored samples to complex float spectra. A plan's calls must run one after another.
class Plan {
public:
    Plan(Device& device, const Transform& transform, const Planning& planning = {});

    /// Throws std::invalid_argument, with nothing enqueued, unless the buffers suit the transform.
    void enqueue(Sequence& sequence, const Batch& batch);
    void enqueue(const Queue& queue, const Batch& batch);

    [[nodiscard]] const Layout& layout() const { return passes_.layout(); }

private:
    Transform transform_;
    Passes passes_;
    std::optional<Passes> in_place_passes_; // if passes_ cannot work in place
};

} // namespace ozma::fft
