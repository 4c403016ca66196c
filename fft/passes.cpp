#include "fft/passes.hpp"

#include "fft/kernel_source.hpp"
#include "fft/twiddles.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>

namespace ozma::fft {
namespace {

// Between passes, a few frames at a time stay in a large GPU's cache.
constexpr std::size_t scratch_bytes = std::size_t{16} << 20;
// Keeps the number of work-items in a launch within 32 bits.
constexpr std::size_t max_launch_points = std::size_t{1} << 31;

void check(const Transform& transform) {
    if (!std::has_single_bit(transform.size) || transform.size < min_size || transform.size > max_size)
        throw std::invalid_argument("FFT size " + std::to_string(transform.size) + " is not a power of two from " +
                                    std::to_string(min_size) + " to " + std::to_string(max_size));
    if (!std::has_single_bit(transform.format.bits) || transform.format.bits > 32)
        throw std::invalid_argument("samples must have 1, 2, 4, 8, 16 or 32 bits");
    if (transform.streams == 0)
        throw std::invalid_argument("a transform needs at least one stream");
    if (!transform.window.empty() && transform.window.size() != transform.size)
        throw std::invalid_argument("the window must be as long as the transform");
}

// The largest needs of any pass, halved: limits under which the same layout cannot come up again.
Limits tighter_than(const Layout& layout) {
    Limits used;
    for (const PassLayout& pass : layout)
        used = {std::max(used.local_bytes, pass.local_bytes()), std::max(used.group_items, pass.group_items())};
    return {used.local_bytes / 2, used.group_items / 2};
}

} // namespace

Passes::Passes(Device& device, const Transform& transform, Sink sink)
    : size_(transform.size), streams_(transform.streams) {
    check(transform);
    // A kernel's own limits are known only once it is compiled, and can be far below the device's.
    for (Limits limits = device.limits();;) {
        layout_ = choose_layout(size_, sink, limits);
        limits = tighter_than(layout_);
        try {
            if (compile(device, transform, sink))
                break;
        } catch (const cl::Error&) {
            if (limits.group_items == 0)
                throw;
        }
        if (limits.group_items == 0)
            throw cl::Error(CL_INVALID_WORK_GROUP_SIZE, "fitting the FFT to the device");
    }

    if (!transform.window.empty())
        window_ = device.make_buffer(transform.window);
    const std::size_t frame_points = size_ * streams_;
    const std::size_t points = passes_.size() > 1 ? scratch_bytes / sizeof(cl_float2) : max_launch_points;
    max_frames_ = std::max<std::size_t>(1, points / frame_points);
    while (scratch_.size() < std::min<std::size_t>(passes_.size() - 1, 2))
        scratch_.push_back(device.make_buffer(max_frames_ * frame_points * sizeof(cl_float2)));
}

bool Passes::compile(Device& device, const Transform& transform, Sink sink) {
    passes_.clear();
    for (const PassLayout& pass : layout_) {
        const KernelChoice choice{.pass = pass,
                                  .sink = &pass == &layout_.back() ? sink : Sink::store,
                                  .listed = sink == Sink::power,
                                  .has_fma = device.has_fma()};
        const cl::Program program = device.build(kernel_source(transform, choice));
        const cl::Kernel kernel(program, "transform");
        if (!device.can_launch(kernel, pass.group_items()))
            return false;
        passes_.push_back({program, kernel, device.make_buffer(make_twiddles(pass))});
    }
    return true;
}

void Passes::enqueue_passes(const cl::CommandQueue& queue, FrameRange frames, std::size_t tasks) {
    for (std::size_t index = 0; index < passes_.size(); ++index) {
        const PassLayout& layout = layout_[index];
        cl::Kernel& kernel = passes_[index].kernel;
        const bool last = index + 1 == passes_.size();
        set_arguments(kernel, 0, frames.samples, frames.list, window_, static_cast<cl_uint>(frames.first), frames.sign,
                      passes_[index].twiddles, static_cast<cl_uint>(frames.count));
        if (!last) {
            frames = {.samples = scratch_[index % 2], .list = {}, .count = frames.count};
            set_arguments(kernel, first_sink_argument, frames.samples, cl_uint{0}, 1.0F);
        }
        const std::size_t teams = (last ? tasks : frames.count) * streams_ * layout.teams(size_);
        queue.enqueueNDRangeKernel(kernel, cl::NullRange, divide_up(teams, layout.group_blocks) * layout.group_items(),
                                   layout.group_items());
    }
}

} // namespace ozma::fft
