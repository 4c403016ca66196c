#include "fft/passes.hpp"

#include "fft/twiddles.hpp"

#include <algorithm>
#include <utility>

namespace ozma::fft {
namespace {

// More scratch memory allows longer launches, and so less idle time between them. A search has a power plan for each
// thread, so power plans get less.
constexpr std::size_t store_scratch_bytes = std::size_t{128} << 20;
constexpr std::size_t power_scratch_bytes = std::size_t{16} << 20;
constexpr std::size_t max_joined_frames = 16384;
constexpr std::size_t max_trial_points = std::size_t{1} << 22;

// A slab must stay in a large GPU's last cache, whose size drivers do not report, and yet keep that GPU busy while the
// host makes the next launch.
constexpr std::size_t slab_bytes = std::size_t{8} << 20;
constexpr std::size_t lane_count = 2; // one queue's launch fills the gap between two of the other's
constexpr std::size_t min_lanes_bytes = std::size_t{128} << 20; // to repay starting and joining the lanes

// OpenCL lets two queues write to one buffer at once only through sub-buffers that do not overlap.
cl::Buffer part_of(cl_mem buffer, std::size_t offset, std::size_t bytes) {
    cl::Buffer whole(buffer, true);
    const cl_buffer_region region{whole.getInfo<CL_MEM_OFFSET>() + offset, bytes};
    if (const cl::Memory parent = whole.getInfo<CL_MEM_ASSOCIATED_MEMOBJECT>(); parent() != nullptr)
        whole = cl::Buffer(parent(), true);
    return whole.createSubBuffer(0, CL_BUFFER_CREATE_TYPE_REGION, &region);
}

} // namespace

Passes::Passes(Device& device, const Transform& transform, Sink sink, const Planning& planning)
    : context_(device.context()), points_(transform.core_points()), streams_(transform.streams),
      distance_(last_pass_distance(transform, sink == Sink::store)), sink_(sink) {
    check(transform);
    if (!transform.window.empty())
        window_ = device.make_buffer(transform.window, CL_MEM_READ_ONLY);
    else if (transform.real_output)
        window_ = device.make_buffer(make_half_turns(points_), CL_MEM_READ_ONLY);

    Workload work = workload_of(device, transform, sink, planning.frames);
    work.in_place = planning.in_place;
    const std::vector<Layout> layouts = planning.layout ? std::vector{*planning.layout} : layouts_to_try(device, work);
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
    if (layout_.join == Join::ordered)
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
    return layout_.join == Join::ordered ? std::min(frames, max_joined_frames) : frames;
}

cl_mem Passes::scratch(std::size_t pass, std::size_t frames) {
    Scratch& scratch = scratch_.at(pass % 2);
    if (scratch.frames < frames)
        scratch = {cl::Buffer(context_, CL_MEM_READ_WRITE, frames * frame_bytes()), frames};
    return scratch.buffer();
}

void Passes::launch(Sequence& sequence, std::size_t kernel, std::size_t tasks) {
    const PassLayout& pass = layout_.passes[kernel];
    sequence.launch(kernels_[kernel].get(), divide_up(tasks * streams_ * pass.teams(points_), pass.group_blocks),
                    pass.group_items());
}

void Passes::enqueue_passes(Sequence& sequence, Input input, std::size_t tasks, const StoreSink* room) {
    for (std::size_t index = 0; index + 1 < kernels_.size(); ++index) {
        const StoreSink sink =
            room != nullptr && index + 2 == kernels_.size() ? *room : StoreSink{{scratch(index, input.count)}};
        input.set(kernels_[index], window_, twiddles_);
        sink.set(kernels_[index]);
        launch(sequence, index, std::max(tasks, input.count));
        input = {.samples = sink.spectra, .first = sink.first, .count = input.count};
    }

    Kernel& last = kernels_.back();
    input.set(last, window_, twiddles_);
    if (layout_.join == Join::none)
        return launch(sequence, kernels_.size() - 1, tasks);
    cl_mem between = room != nullptr ? nullptr : scratch(0, input.count);
    if (layout_.join == Join::ordered) {
        Joint{between, {progress_()}}.set(last, sink_ == Sink::detect ? DetectSink::parameters : StoreSink::parameters);
        return launch(sequence, 0, 2 * tasks);
    }
    if (room != nullptr && 2 * frame_bytes() <= slab_bytes && input.count * frame_bytes() >= min_lanes_bytes &&
        sequence.can_fork())
        return enqueue_slabs(sequence, input, *room);
    for (const std::size_t ahead : {std::size_t{0}, tasks}) { // the whole batch as one slab
        Slab{between, 0, ahead}.set(last);
        launch(sequence, 0, tasks);
    }
}

// Each lane is a queue that takes its share of the batch slab by slab. With ' for the second pass, the launches are
//
//     lane 0   | 0 | 0' 1 | 1' 2 | 2' |
//     lane 1      | 3 | 3' 4 | 4' 5 | 5' |
void Passes::enqueue_slabs(Sequence& sequence, const Input& input, const StoreSink& room) {
    const std::size_t share = divide_up(input.count, lane_count);
    std::vector<Sequence> lanes = sequence.fork(lanes_, lane_count);
    std::array<Input, lane_count> inputs;
    std::array<cl::Buffer, lane_count> outputs;
    for (std::size_t lane = 0; lane < lane_count; ++lane) {
        Input& part = inputs.at(lane) = input;
        part.first += lane * share;
        part.count = std::min(share, input.count - lane * share);
        outputs.at(lane) =
            part_of(room.spectra.values, (room.first + lane * share) * frame_bytes(), part.count * frame_bytes());
    }

    Kernel& kernel = kernels_.front();
    const std::size_t slab_frames = (slab_bytes + frame_bytes() / 2) / frame_bytes();
    for (std::size_t behind = 0, ahead = 0; behind < share; behind = std::exchange(ahead, ahead + slab_frames))
        for (std::size_t lane = 0; lane < lane_count; ++lane) {
            const std::size_t frames = inputs.at(lane).count;
            if (behind >= frames)
                continue;
            inputs.at(lane).set(kernel, window_, twiddles_);
            StoreSink::redirect(kernel, outputs.at(lane)());
            Slab{nullptr, behind, std::min(ahead, frames)}.set(kernel);
            launch(lanes[lane], 0, std::min(ahead + slab_frames, frames) - behind);
        }
    sequence.join(lanes);
}

} // namespace ozma::fft
