#include "pipeline/stages/dedisperse/device_filter.hpp"

#include "fft/twiddles.hpp"
#include "kernels/sources.hpp"

namespace ozma::dispersed {
namespace {

std::size_t task_bytes(const DmPlan& plan) {
    return plan.band.polarizations * plan.coherent->size * sizeof(cl_float2);
}

std::size_t batch_tasks(const fft::Device& device, const DmPlan& plan) {
    constexpr std::size_t max_tasks = 32768; // for a launch's third dimension
    const std::size_t bytes =
        device.has_own_memory() ? std::min(device.memory_bytes() / 32, std::size_t{512} << 20) : std::size_t{16} << 20;
    return std::clamp<std::size_t>(
        bytes / task_bytes(plan), 1,
        std::min(max_tasks, plan.coherent_dms() * plan.band.channels.size() * plan.coherent->frames));
}

// One team of work-items transforms each polarization, in two radix-32 rounds with one exchange between them.
fft::Layout block_layout(const fft::Device& device, const DmPlan& plan) {
    return {.passes = {{.line = block_samples,
                        .block = block_samples,
                        .points = cell_samples,
                        .group_blocks = plan.band.polarizations}},
            .ptx = device.limits().ptx};
}

cl::Kernel build_fine_trials(fft::Device& device, const DmPlan& plan) {
    fft::Definitions define;
    define.add("GUARD", block_guard);
    define.add("HOP", block_hop);
    fft::Source source = fft::block_source(block_layout(device, plan), device.has_fma());
    source.text.append(define.text()).append(kernels::fine_trials);
    return {device.build(source), "search_fine_trials"};
}

std::vector<std::uint64_t> fixed_dms(const DmPlan& plan) {
    std::vector<std::uint64_t> dms(plan.coherent_dms());
    std::ranges::transform(plan.coherent->dms, dms.begin(), fixed_dm);
    return dms;
}

} // namespace

DeviceFilter::DeviceFilter(fft::Device& device, fft::Queue queue, const DmPlan& plan)
    : device_(device), queue_(std::move(queue)), plan_(plan), batch_tasks_(batch_tasks(device, plan)),
      inverse_(device, {plan.coherent->size}),
      program_(device.build(kernel_program(device, {}, {kernels::phasor, kernels::coherent}))),
      apply_filter_(program_, "apply_filter"), bin_powers_(program_, "bin_powers"),
      search_fine_trials_(plan.coherent->blocks() > 0 ? build_fine_trials(device, plan) : cl::Kernel()),
      twiddles_(device.make_buffer(fft::make_twiddles(block_layout(device, plan)), CL_MEM_READ_ONLY)),
      fine_filters_(device.make_buffer(fine_filters(plan), CL_MEM_READ_ONLY)),
      phases_(device.make_buffer(phase_table(plan), CL_MEM_READ_ONLY)),
      dms_(device.make_buffer(fixed_dms(plan), CL_MEM_READ_ONLY)),
      spectra_(
          device.make_buffer(frame_transform(plan, false).output_bytes(plan.band.streams() * plan.coherent->frames))),
      filtered_(device.make_buffer(batch_tasks_ * task_bytes(plan))), count_(device.make_buffer(sizeof(cl_uint))) {}

void DeviceFilter::transform(const Chunk& chunk) {
    for (const Frames& frames : chunk.voltages) {
        const fft::Transform transform = frame_transform(plan_, frames.packed);
        std::optional<fft::Plan>& forward =
            forward_.at(transform.format == frame_transform(plan_, false).format ? 0 : 1);
        if (!forward)
            forward.emplace(device_, transform);
        const cl::Buffer& samples = samples_.with_room(queue_, transform.input_bytes(frames.count));
        const cl::Buffer& fresh = fresh_spectra_.with_room(queue_, transform.output_bytes(frames.count));
        queue_.wait_idle();
        queue_.enqueueWriteBuffer(samples, CL_TRUE, 0, transform.input_bytes(frames.count),
                                  &chunk.bytes[frames.first_byte]);
        forward->enqueue(queue_, {.input = {samples()}, .output = {fresh()}, .frames = frames.count});
        queue_.enqueueCopyBuffer(fresh, spectra_, 0, transform.output_bytes(frames.first),
                                 transform.output_bytes(frames.count));
    }
}

void DeviceFilter::filter(const Chunk& chunk, const FineRules& rules, const cl::Buffer& intake) {
    const Coherent& coherent = *plan_.coherent;
    const std::size_t polarizations = plan_.band.polarizations;
    const cl_uint channels = as_uint(plan_.band.channels.size());
    const std::size_t bin = plan_.octaves.front().bin;
    const std::size_t tasks = coherent.dms.size() * channels * chunk.frames;
    const std::size_t most = fft::divide_up(tasks, fft::divide_up(tasks, batch_tasks_));
    for (std::size_t first = 0; first < tasks; first += most) {
        const std::size_t count = std::min(most, tasks - first);
        fft::set_arguments(apply_filter_, 0, spectra_, as_uint(frame_transform(plan_, false).size),
                           as_uint(first_bin(plan_)), weights_.on_device(),
                           as_uint(chunk.weights.size() / plan_.band.streams()), phases_, dms_, channels,
                           as_uint(chunk.frames), as_uint(first), filtered_);
        launch_along(queue_, apply_filter_, coherent.size, polarizations, count);
        inverse_.enqueue(queue_, {{filtered_()}, {filtered_()}, count * polarizations, fft::Direction::inverse});
        fft::set_arguments(bin_powers_, 0, filtered_, as_uint(coherent.size), as_uint(polarizations),
                           as_uint(coherent.lead), as_uint(bin), as_uint(coherent.step / bin),
                           gamma_shapes_.on_device(), channels, as_uint(chunk.frames), as_uint(first), intake,
                           as_uint(plan_.chunk_bins()));
        launch_along(queue_, bin_powers_, coherent.step / bin, count);
        if (rules.boxcars.empty())
            continue;
        fft::set_arguments(search_fine_trials_, 0, filtered_, as_uint(coherent.size), as_uint(coherent.lead),
                           as_uint(coherent.blocks()), as_uint(first), twiddles_, fine_filters_,
                           as_uint(coherent.fine_trials), boxcars_.on_device(), as_uint(rules.boxcars.size()),
                           as_uint(rules.covered), rules.cover_limits,
                           probes_.with_room(queue_, tasks * coherent.blocks()), count_,
                           hits_.with_room(queue_, hit_room_), as_uint(hit_room_));
        fft::Sequence(queue_).launch(search_fine_trials_, count * coherent.blocks(),
                                     polarizations * block_samples / cell_samples);
    }
}

FineResult DeviceFilter::run(const Chunk& chunk, const cl::Buffer& intake) {
    const FineRules rules(plan_, chunk);
    std::vector<float> gamma_shapes;
    for (const Level& level : chunk.levels)
        gamma_shapes.push_back(level.gamma_shape);
    gamma_shapes_.send(queue_, std::move(gamma_shapes));
    weights_.send(queue_, chunk.weights);
    boxcars_.send(queue_, rules.boxcars);
    transform(chunk);
    if (rules.boxcars.empty()) {
        filter(chunk, rules, intake);
        return {};
    }

    FineResult result{{}, std::vector<float>(plan_.coherent_dms() * chunk.frames * plan_.coherent->blocks())};
    cl_uint count = 0;
    do {
        hit_room_ = std::max<std::size_t>(hit_room_, 2 * std::size_t{count});
        queue_.enqueueFillBuffer(count_, cl_uint{0}, 0, sizeof count);
        filter(chunk, rules, intake);
        fft::sleep_until_done(queue_);
        read_back(queue_, count_, 0, std::span(&count, 1));
        if (count > result.probes.size() * (block_hop / cell_samples))
            throw MismatchError("the fine trials have more hits than cells");
    } while (count > hit_room_);
    result.hits.resize(count);
    if (count > 0)
        read_back(queue_, hits_.on_device(), 0, std::span(result.hits));
    read_back(queue_, probes_.on_device(), 0, std::span(result.probes));
    std::ranges::sort(result.hits, {}, [](const Hit& hit) { return std::pair(hit.task, hit.start); });
    return result;
}

} // namespace ozma::dispersed
