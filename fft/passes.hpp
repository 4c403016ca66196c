#pragma once

#include "fft/arguments.hpp"
#include "fft/queue.hpp"
#include "fft/tuning.hpp"

#include <array>

namespace ozma::fft {

/// Keeps the number of work-items in a launch within 32 bits.
inline constexpr std::size_t max_launch_points = std::size_t{1} << 31;

/// What decides a plan's layout.
struct Planning {
    std::size_t frames = many_frames; ///< in a usual batch
    std::optional<Layout> layout{};   ///< use this layout or fail, instead of taking the first that works
    bool in_place = false;            ///< plan for batches whose output is their input
};

/// A transform's compiled launches, with their tables and the buffers between them.
class Passes {
public:
    /// Throws std::invalid_argument for an unsupported transform, and cl::Error if the device can run no layout.
    Passes(Device& device, const Transform& transform, Sink sink, const Planning& planning);

    [[nodiscard]] const Layout& layout() const { return layout_; }
    [[nodiscard]] cl::Program sink_program() const { return kernels_.back().get().getInfo<CL_KERNEL_PROGRAM>(); }

    /// The most frames that one call may take, with or without `room`.
    [[nodiscard]] std::size_t max_frames(bool has_room = false) const;

    /// Enqueues every pass; the last runs `tasks` teams for each block and stream. `room`, if not null, is the sink's
    /// own output, and holds the last pass's input in place of a scratch buffer.
    template <typename SinkArguments>
    void enqueue(Sequence& sequence, const Input& input, std::size_t tasks, const SinkArguments& sink,
                 const StoreSink* room = nullptr) {
        sink.set(kernels_.back());
        enqueue_passes(sequence, input, tasks, room);
    }

private:
    void prepare(Device& device, const Transform& transform, std::size_t frames);
    void enqueue_passes(Sequence& sequence, Input input, std::size_t tasks, const StoreSink* room);
    void enqueue_slabs(Sequence& sequence, const Input& input, const StoreSink& room);
    void launch(Sequence& sequence, std::size_t kernel, std::size_t tasks);
    cl_mem scratch(std::size_t pass, std::size_t frames);
    [[nodiscard]] std::size_t frame_bytes() const { return distance_ * sizeof(cl_float2); }

    cl::Context context_;
    std::size_t points_;
    std::size_t streams_;
    std::size_t distance_; // between frames in a scratch buffer, at most
    Sink sink_;
    Layout layout_;
    std::vector<Kernel> kernels_;
    cl::Buffer window_;
    cl::Buffer twiddles_;
    cl::Buffer progress_;      // of joined passes
    std::vector<Queue> lanes_; // for slabs; made when first needed
    struct Scratch {
        cl::Buffer buffer; // [frame][stream][points] complex floats
        std::size_t frames = 0;
    };
    std::array<Scratch, 2> scratch_; // used in turn, and made when first needed
};

} // namespace ozma::fft
