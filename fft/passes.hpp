#pragma once

#include "fft/device.hpp"
#include "fft/transform.hpp"

#include <vector>

namespace ozma::fft {

/// The frames that one call transforms.
struct FrameRange {
    cl::Buffer samples;
    cl::Buffer list; ///< frame numbers, for the power sink; `first` and `count` then refer to this list
    std::size_t first = 0;
    std::size_t count = 0;
    float sign = 1; ///< -1 conjugates the samples
};

/// A transform's compiled passes, with their tables and the buffers between them. The plans add a sink's arguments.
class Passes {
public:
    /// Takes the best layout that the device can build. Throws std::invalid_argument for an unsupported transform.
    Passes(Device& device, const Transform& transform, Sink sink);

    [[nodiscard]] const Layout& layout() const { return layout_; }
    [[nodiscard]] const cl::Program& sink_program() const { return passes_.back().program; }

    /// The most frames that one call may take.
    [[nodiscard]] std::size_t max_frames() const { return max_frames_; }

    /// Enqueues every pass. The last runs `tasks` teams for each block and stream, with `sink_arguments`.
    template <typename... Arguments>
    void enqueue(const cl::CommandQueue& queue, const FrameRange& frames, std::size_t tasks,
                 const Arguments&... sink_arguments) {
        set_arguments(passes_.back().kernel, first_sink_argument, sink_arguments...);
        enqueue_passes(queue, frames, tasks);
    }

private:
    struct Pass {
        cl::Program program;
        cl::Kernel kernel;
        cl::Buffer twiddles;
    };
    static constexpr cl_uint first_sink_argument = 7;

    bool compile(Device& device, const Transform& transform, Sink sink);
    void enqueue_passes(const cl::CommandQueue& queue, FrameRange frames, std::size_t tasks);

    std::size_t size_;
    std::size_t streams_;
    std::size_t max_frames_ = 0;
    Layout layout_;
    std::vector<Pass> passes_;
    cl::Buffer window_;
    std::vector<cl::Buffer> scratch_; // up to two, used in turn: [max_frames][stream][size] complex floats
};

} // namespace ozma::fft
