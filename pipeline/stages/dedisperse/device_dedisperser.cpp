#include "fft/definitions.hpp"
#include "fft/plan.hpp"
#include "fft/twiddles.hpp"
#include "kernels/sources.hpp"
#include "pipeline/compute/buffers.hpp"
#include "pipeline/compute/launch.hpp"
#include "pipeline/stages/dedisperse/dedisperser.hpp"
#include "pipeline/stages/dedisperse/filters.hpp"

namespace ozma::dispersed {
namespace {

// The coherent filters and their fine trials on an OpenCL device.
class DeviceFilter {
public:
    // Keeps references to the device and the plan. `program` has kernels/pulse/coherent.cl.
    DeviceFilter(fft::Device& device, cl::CommandQueue queue, const cl::Program& program, const DmPlan& plan);

    FineResult run(const Chunk& chunk, const cl::Buffer& intake);

private:
    void transform(const Chunk& chunk);
    void filter(const Chunk& chunk, const FineRules& rules, const cl::Buffer& intake);

    fft::Device& device_;
    fft::Queue queue_;
    const DmPlan& plan_;
    std::size_t batch_tasks_;
    std::array<std::optional<fft::Plan>, 2> forward_; // for floats and for packed samples; made when first needed
    fft::Plan inverse_;
    cl::Kernel apply_filter_;
    cl::Kernel bin_powers_;
    cl::Kernel search_fine_trials_;
    cl::Buffer twiddles_;
    cl::Buffer fine_filters_;
    cl::Buffer phases_;
    cl::Buffer dms_;
    cl::Buffer spectra_;  // [channel][polarization][frame][bin]
    cl::Buffer filtered_; // [task of a batch][polarization][sample]
    cl::Buffer count_;
    ListBuffer<std::byte> samples_;
    ListBuffer<std::byte> fresh_spectra_;
    ListBuffer<float> weights_;
    ListBuffer<float> gamma_shapes_;
    ListBuffer<FineBoxcar> boxcars_;
    ListBuffer<float> probes_;
    ListBuffer<Hit> hits_;
    std::size_t hit_room_ = std::size_t{1} << 18;
};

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

DeviceFilter::DeviceFilter(fft::Device& device, cl::CommandQueue queue, const cl::Program& program, const DmPlan& plan)
    : device_(device), queue_(std::move(queue)), plan_(plan), batch_tasks_(batch_tasks(device, plan)),
      inverse_(device, {plan.coherent->size}), apply_filter_(program, "apply_filter"),
      bin_powers_(program, "bin_powers"),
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

constexpr std::size_t run_values = 4;

cl::Program build(fft::Device& device) {
    fft::Definitions define;
    define.add("GROUP", plain_group_items);
    define.add("RUN", run_values);
    return device.build(kernel_program(device, define, {kernels::phasor, kernels::coherent, kernels::series}));
}

class DeviceDedisperser final : public Dedisperser {
public:
    DeviceDedisperser(fft::Device& device, const DmPlan& plan, const DedispersionTables& tables)
        : plan_(plan), tables_(tables), queue_(device.make_queue()), program_(build(device)),
          move_bins_(program_, "move_bins"), slide_rows_(program_, "slide_rows"), add_terms_(program_, "add_terms"),
          score_series_(program_, "score_series"), arena_(device.make_buffer(tables.arena_size * sizeof(float))),
          lists_(tables.trees.size()) {
        queue_.enqueueFillBuffer(arena_, 0.0F, 0, tables.arena_size * sizeof(float));
        for (std::size_t octave = 0; octave < lists_.size(); ++octave) {
            lists_[octave].rows.send(queue_, tables.trees[octave].rows);
            lists_[octave].sums.send(queue_, tables.trees[octave].sums);
            lists_[octave].terms.send(queue_, tables.trees[octave].terms);
        }
        if (plan.coherent)
            filter_.emplace(device, queue_, program_, plan);
    }

    FineResult take(const Chunk& chunk) override {
        return with_device_errors([&] {
            if (filter_)
                return filter_->run(chunk, arena_);
            write(0, chunk.power);
            return FineResult{};
        });
    }

    void move(const Move& move) override {
        with_device_errors([&] {
            if (!move.offsets.empty())
                offsets_.send(queue_, move.offsets);
            fft::set_arguments(move_bins_, 3, as_uint(move.from), as_uint(move.to), as_uint(move.count),
                               as_uint(move.ended ? 0 : (move.octave == 0 ? 1 : 2)), offsets_.on_device());
            launch(move_bins_, lists_[move.octave].rows.on_device(), tables_.trees[move.octave].rows.size(),
                   move.count);
        });
    }

    std::vector<float> search(std::size_t octave, const TrialBatch& batch, const BoxcarScales& scaling) override {
        return with_device_errors([&] {
            Lists& lists = lists_[octave];
            const cl::Buffer& scales = lists.scales.send(queue_, scaling.scales);
            for (const IndexRange& level : batch.levels) {
                const std::span sums = std::span(tables_.trees[octave].sums).subspan(level.first, level.size());
                fft::set_arguments(add_terms_, 3, as_uint(level.first), lists.terms.on_device());
                launch(add_terms_, lists.sums.on_device(), sums.size(),
                       std::ranges::max(sums, {}, &Sum::length).length);
            }
            std::vector<float> scores(batch.series.size());
            fft::set_arguments(score_series_, 0, arena_, lists.sums.on_device(), as_uint(batch.levels.back().first),
                               as_uint(scaling.bins), as_uint(scaling.block), scales, as_uint(scaling.scales.size()),
                               scores_.with_room(queue_, scores.size()));
            fft::Sequence(queue_).launch(score_series_, scores.size(), plain_group_items);
            read_back(queue_, scores_.on_device(), 0, std::span(scores));
            return scores;
        });
    }

    void slide(std::size_t octave) override {
        with_device_errors([&] {
            slide_rows_.setArg(3, as_uint(plan_.octaves[octave].length));
            launch(slide_rows_, lists_[octave].rows.on_device(), tables_.trees[octave].rows.size(),
                   plan_.octaves[octave].length);
        });
    }

    std::vector<float> read(std::span<const IndexRange> parts) override {
        return with_device_errors([&] {
            std::vector<float> values;
            for (auto part = parts.begin(); part != parts.end();) {
                IndexRange joined = *part++;
                for (; part != parts.end() && part->first == joined.end; ++part)
                    joined.end = part->end;
                values.resize(values.size() + joined.size());
                read_back(queue_, arena_, joined.first, std::span(values).last(joined.size()));
            }
            return values;
        });
    }

    void write(std::size_t first, std::span<const float> values) override {
        with_device_errors([&] {
            queue_.wait_idle();
            queue_.enqueueWriteBuffer(arena_, CL_TRUE, first * sizeof(float), values.size_bytes(), values.data());
        });
    }

private:
    // Launches enough work-groups to cover `values` values for each of the list's entries.
    void launch(cl::Kernel& kernel, const cl::Buffer& list, std::size_t entries, std::size_t values) {
        const std::size_t across = fft::divide_up(values, plain_group_items * run_values);
        fft::set_arguments(kernel, 0, arena_, list, as_uint(across));
        if (entries > 0)
            fft::Sequence(queue_).launch(kernel, entries * across, plain_group_items);
    }

    struct Lists {
        ListBuffer<Row> rows;
        ListBuffer<Sum> sums;
        ListBuffer<std::uint32_t> terms;
        ListBuffer<float> scales;
    };

    const DmPlan& plan_;
    const DedispersionTables& tables_;
    fft::Queue queue_;
    cl::Program program_;
    cl::Kernel move_bins_;
    cl::Kernel slide_rows_;
    cl::Kernel add_terms_;
    cl::Kernel score_series_;
    cl::Buffer arena_;
    std::vector<Lists> lists_; // [octave]
    ListBuffer<float> offsets_;
    ListBuffer<float> scores_;
    std::optional<DeviceFilter> filter_;
};

} // namespace

std::unique_ptr<Dedisperser> make_device_dedisperser(fft::Device& device, const DmPlan& plan,
                                                     const DedispersionTables& tables) {
    return with_device_errors([&] { return std::make_unique<DeviceDedisperser>(device, plan, tables); });
}

} // namespace ozma::dispersed
