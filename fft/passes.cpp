#include "fft/passes.hpp"

#include "fft/twiddles.hpp"

#include <algorithm>

namespace ozma::fft {
namespace {

// More scratch memory allows longer launches, and so less idle time between them. A search has a power plan for each
// thread, so power plans get less.
constexpr std::size_t store_scratch_bytes = std::size_t{128} << 20;
constexpr std::size_t power_scratch_bytes = std::size_t{16} << 20;
constexpr std::size_t max_joined_frames = 16384;
constexpr std::size_t max_trial_points = std::size_t{1} << 22;

} // namespace

Passes::Passes(Device& device, const Transform& transform, Sink sink, const Planning& planning)
    : context_(device.context()), points_(transform.points()), streams_(transform.streams), sink_(sink) {
    check(transform);
    if (!transform.window.empty())
        window_ = device.make_buffer(transform.window, CL_MEM_READ_ONLY);

    const std::vector<Layout> layouts =
        planning.layout ? std::vector{*planning.layout}
                        : layouts_to_try(device, workload_of(device, transform, sink, planning.frames));
    for (const Layout& layout : layouts) {
        try {
            layout_ = layout;
            prepare(device, transform, sink == Sink::power ? 1 : planning.frames);
            break;
        } catch (const cl::Error&) {
            if (&layout == &layouts.back())
                throw;
        }
    }
    twiddles_ = device.make_buffer(make_twiddles(layout_), CL_MEM_READ_ONLY);
    if (layout_.joined)
        progress_ = device.make_buffer(std::vector<cl_uint>(max_joined_frames));
}

// A kernel's own limits are known only once it is compiled, and some drivers tell them only by refusing a launch.
// So the kernels are launched once, with no frames.
void Passes::prepare(Device& device, const Transform& transform, std::size_t frames) {
    kernels_.clear();
    for (const Source& source : kernel_sources(transform, layout_, sink_, device.has_fma())) {
        const cl::Kernel kernel(device.build(source), "transform");
        if (!device.can_launch(kernel, layout_.passes[kernels_.size()].group_items()))
            throw cl::Error(CL_INVALID_WORK_GROUP_SIZE, "fitting the FFT to the device");
        kernels_.emplace_back(kernel);
    }

    const Queue queue = device.make_queue();
    Sequence sequence(queue);
    const std::size_t tasks = std::clamp<std::size_t>(frames, 1, divide_up(max_trial_points, points_ * streams_));
    if (sink_ == Sink::store)
        enqueue(sequence, {}, tasks, StoreSink{});
    else if (sink_ == Sink::detect)
        enqueue(sequence, {}, tasks, DetectSink{});
    else
        enqueue(sequence, {}, tasks, PowerSink{});
    sleep_until_done(queue);
}

std::size_t Passes::max_frames(bool has_room) const {
    const bool needs_scratch = layout_.passes.size() > (has_room ? 2 : 1);
    const std::size_t scratch_bytes = sink_ == Sink::power ? power_scratch_bytes : store_scratch_bytes;
    const std::size_t points = needs_scratch ? scratch_bytes / sizeof(cl_float2) : max_launch_points;
    const std::size_t frames = std::max<std::size_t>(1, points / (points_ * streams_));
    return layout_.joined ? std::min(frames, max_joined_frames) : frames;
}

cl_mem Passes::scratch(std::size_t pass, std::size_t frames) {
    Scratch& scratch = scratch_.at(pass % 2);
    if (scratch.frames < frames)
        scratch = {cl::Buffer(context_, CL_MEM_READ_WRITE, frames * streams_ * points_ * sizeof(cl_float2)), frames};
    return scratch.buffer();
}

void Passes::enqueue_passes(Sequence& sequence, Input input, std::size_t tasks, const StoreSink* room) {
    for (std::size_t index = 0; index < kernels_.size(); ++index) {
        const PassLayout& pass = layout_.passes[index];
        Kernel& kernel = kernels_[index];
        const bool last = index + 1 == kernels_.size();
        input.set(kernel, window_, twiddles_);
        if (layout_.joined)
            Joint{room != nullptr ? nullptr : scratch(index, input.count), {progress_()}}.set(
                kernel, sink_ == Sink::detect ? DetectSink::parameters : StoreSink::parameters);
        if (!last) {
            const StoreSink sink =
                room != nullptr && index + 2 == kernels_.size() ? *room : StoreSink{{scratch(index, input.count)}};
            sink.set(kernel);
            input = {.samples = sink.spectra, .first = sink.first, .count = input.count};
        }
        const std::size_t teams = (last ? tasks : std::max(tasks, input.count)) * streams_ * pass.teams(points_);
        sequence.launch(kernel.get(), divide_up(teams, pass.group_blocks) * (layout_.joined ? 2 : 1),
                        pass.group_items());
    }
}

} // namespace ozma::fft
