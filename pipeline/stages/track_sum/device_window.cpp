#include "pipeline/stages/track_sum/device_window.hpp"

#include "fft/definitions.hpp"
#include "kernels/sources.hpp"
#include "pipeline/compute/buffers.hpp"
#include "pipeline/compute/launch.hpp"
#include "pipeline/core/error.hpp"
#include "pipeline/stages/track_sum/device_rows.hpp"

#include <bit>
#include <utility>

namespace ozma::drift {
namespace {

/// Evaluates a plan's Taylor trees on an OpenCL device.
class DeviceTracks {
public:
    /// The window's rows are `pitch` apart.
    DeviceTracks(fft::Device& device, const cl::Program& program, const TrackPlan& plan, std::size_t pitch);

    /// Adds the macros that tracks.cl needs.
    static void define(fft::Definitions& definitions);
    /// How far beyond the last start's margin a call may read. What it reads there is not used.
    static std::size_t slack(const TrackPlan& plan);
    /// The memory taken on a device that shares the host's.
    static std::uint64_t memory_bytes(const TrackPlan& plan);

    /// As PowerWindow::find.
    std::vector<TrackCrossing> find(const fft::Queue& queue, const DeviceCells& cells, Columns starts,
                                    std::span<const float> thresholds);

private:
    struct Stage {
        cl::Buffer terms;
        cl::Buffer first_terms;
    };

    void enqueue_strip(const fft::Queue& queue, const DeviceCells& cells, std::size_t layer, Columns strip,
                       float threshold);

    const TrackPlan& plan_;
    std::size_t strip_starts_;
    std::vector<std::vector<Stage>> stages_; // [layer][stage]
    std::array<cl::Buffer, 2> sums_;         // used in turn
    cl::Buffer count_;
    cl::Buffer crossings_;
    cl::Kernel sum_stage_;
    cl::Kernel keep_best_;
};

constexpr std::size_t across = 32;
constexpr std::size_t down = 4;
constexpr std::size_t item_columns = 8;
constexpr std::size_t group_columns = across * item_columns;
constexpr std::size_t most_crossings = std::size_t{1} << 19; // between two downloads

// As in tracks.cl.
struct DeviceCrossing {
    cl_uint layer;
    cl_uint start;
    cl_uint slope;
    float sum;
};

std::size_t whole_groups(std::size_t columns) {
    return fft::divide_up(columns, group_columns) * group_columns;
}

std::size_t stage_bytes(const TrackPlan& plan, std::size_t strip_starts) {
    return (plan.stage_floats(strip_starts + group_columns) + 2 * group_columns) * sizeof(float);
}

// The last stage has a work-item for only every few starts, so a GPU needs wide strips.
std::size_t choose_strip(const TrackPlan& plan, std::size_t columns, std::size_t most_bytes) {
    std::size_t starts = group_columns;
    while (starts < std::min(columns, most_crossings) && stage_bytes(plan, 2 * starts) <= most_bytes)
        starts *= 2;
    return starts;
}

constexpr std::size_t most_host_bytes = std::size_t{8} << 20;

DeviceTracks::DeviceTracks(fft::Device& device, const cl::Program& program, const TrackPlan& plan, std::size_t pitch)
    : plan_(plan),
      strip_starts_(choose_strip(plan, pitch, device.has_own_memory() ? device.memory_bytes() / 64 : most_host_bytes)),
      sums_{device.make_buffer(stage_bytes(plan, strip_starts_)), device.make_buffer(stage_bytes(plan, strip_starts_))},
      count_(device.make_buffer(sizeof(cl_uint))),
      crossings_(device.make_buffer(most_crossings * sizeof(DeviceCrossing))), sum_stage_(program, "sum_stage"),
      keep_best_(program, "keep_best") {
    for (const Layer& layer : plan.layers) {
        std::vector<Stage>& stages = stages_.emplace_back();
        std::size_t input_pitch = pitch;
        for (const TaylorTree::Stage& stage : layer.tree.stages) {
            std::vector<cl_long> terms;
            for (const TaylorTree::Term& term : stage.terms)
                terms.push_back(term.row * static_cast<cl_long>(input_pitch) + term.shift);
            stages.push_back(
                {device.make_buffer(terms, CL_MEM_READ_ONLY), device.make_buffer(stage.first_terms, CL_MEM_READ_ONLY)});
            input_pitch = whole_groups(strip_starts_ + stage.extra_columns);
        }
    }
}

void DeviceTracks::define(fft::Definitions& definitions) {
    definitions.add("ACROSS", across);
    definitions.add("DOWN", down);
    definitions.add("RUN", item_columns);
    definitions.add("GROUP_STARTS", group_starts);
}

std::size_t DeviceTracks::slack(const TrackPlan& plan) {
    return plan.extra_columns() + group_columns;
}

std::uint64_t DeviceTracks::memory_bytes(const TrackPlan& plan) {
    return 2 * stage_bytes(plan, choose_strip(plan, most_crossings, most_host_bytes));
}

void DeviceTracks::enqueue_strip(const fft::Queue& queue, const DeviceCells& cells, std::size_t layer, Columns strip,
                                 float threshold) {
    const std::vector<TaylorTree::Stage>& stages = plan_.layers[layer].tree.stages;
    const cl::Buffer* input = &cells.buffer;
    cl_long first =
        static_cast<cl_long>(plan_.layers[layer].chirp * plan_.rows * cells.pitch) + strip.first - cells.window.first;
    for (std::size_t i = 0; i + 1 < stages.size(); ++i) {
        fft::set_arguments(sum_stage_, 0, *input, first, stages_[layer][i].terms, stages_[layer][i].first_terms,
                           as_uint(stages[i].results()), sums_[i % 2],
                           cl_ulong{whole_groups(strip_starts_ + stages[i].extra_columns)});
        queue.launch(sum_stage_,
                     {fft::divide_up(stages[i].results(), down) * across,
                      fft::divide_up(strip.size() + stages[i].extra_columns, group_columns) * down},
                     {across, down});
        input = &sums_[i % 2];
        first = 0;
    }
    fft::set_arguments(keep_best_, 0, *input, first, stages_[layer].back().terms, stages_[layer].back().first_terms,
                       as_uint(stages.back().results()), as_uint(layer), as_uint(strip.first - cells.window.first),
                       as_uint(strip.size()), threshold, count_, crossings_);
    queue.launch(keep_best_, {fft::divide_up(strip.size(), group_columns) * across, down}, {across, down});
}

std::vector<TrackCrossing> DeviceTracks::find(const fft::Queue& queue, const DeviceCells& cells, Columns starts,
                                              std::span<const float> thresholds) {
    std::vector<TrackCrossing> crossings;
    std::size_t groups = 0; // that may have crossed since the last download
    const auto download = [&] {
        fft::sleep_until_done(queue);
        cl_uint count = 0;
        read_back(queue, count_, 0, std::span(&count, 1));
        std::vector<DeviceCrossing> found(std::min<std::size_t>(count, std::exchange(groups, 0)));
        if (!found.empty())
            read_back(queue, crossings_, 0, std::span(found));
        for (const DeviceCrossing& next : found) {
            if (next.layer >= plan_.layers.size() || next.slope >= plan_.layers[next.layer].tree.slopes.size() ||
                !starts.holds(cells.window.first + next.start))
                throw MismatchError("it reports a track that was not searched");
            crossings.push_back({next.layer, cells.window.first + next.start, next.slope, next.sum});
        }
    };
    for (std::size_t layer = 0; layer < plan_.layers.size(); ++layer)
        for (Column first = starts.first; first < starts.end; first += static_cast<Column>(strip_starts_)) {
            const Columns strip = starts.within({first, first + static_cast<Column>(strip_starts_)});
            if (groups + strip.size() / group_starts > most_crossings)
                download();
            if (groups == 0)
                queue.enqueueFillBuffer(count_, cl_uint{0}, 0, sizeof(cl_uint));
            enqueue_strip(queue, cells, layer, strip, thresholds[layer]);
            groups += strip.size() / group_starts;
        }
    download();
    return crossings;
}

constexpr std::size_t line_floats = 32; // rows start on a line of the cache

cl::Program build(fft::Device& device) {
    fft::Definitions define;
    DeviceTracks::define(define);
    define.add("LOUDNESS_PLACES", loudness_places);
    return device.build(kernel_program(device, define, {kernels::rows, kernels::tracks, kernels::window}));
}

DeviceCells make_cells(const fft::Device& device, const TrackPlan& plan, std::size_t capacity) {
    const std::size_t pitch = fft::divide_up(capacity, line_floats) * line_floats;
    return {device.make_buffer(plan.bytes(pitch) + DeviceTracks::slack(plan) * sizeof(float)), pitch, {}};
}

// All work goes through one queue, so the threads share the buffers between kernels.
class DevicePowerWindow final : public PowerWindow {
public:
    DevicePowerWindow(fft::Device& device, const TrackPlan& plan, std::size_t capacity)
        : device_(device), plan_(plan), queue_(device.make_queue()), program_(build(device)),
          cells_(make_cells(device, plan, capacity)), rows_(device, program_, plan),
          tracks_(device, program_, plan, cells_.pitch), slide_(program_, "slide"), cut_(program_, "cut"),
          remove_(program_, "subtract_model"), divide_(program_, "divide_cells") {}

    void move_to(Columns window) override {
        const std::size_t kept = window.within(cells_.window).size();
        with_device_errors([&] {
            fft::set_arguments(slide_, 0, cells_.buffer, cl_ulong{cells_.pitch},
                               as_uint(window.first - cells_.window.first), as_uint(kept), as_uint(window.size()));
            launch_along(queue_, slide_, plan_.chirps.size() * plan_.rows * plain_group_items);
            queue_.flush();
        });
        cells_.window = window;
    }

    Filler make_filler() override {
        return [this, loudness = std::shared_ptr<TwinBuffer<float>>()](SampleBuffer& buffer,
                                                                       const RowBatch& batch) mutable {
            const cl::Buffer& samples = buffer.on_device_when_uploaded();
            std::size_t spectra = 0;
            for (const RowBatch::Row& row : batch.rows)
                spectra += row.frames.size() * batch.live.size();
            return with_device_errors([&] {
                std::unique_lock lock(mutex_);
                if (!loudness || loudness->on_host().size() < spectra)
                    loudness = std::make_shared<TwinBuffer<float>>(device_, queue_, std::bit_ceil(spectra));
                rows_.enqueue(queue_, samples, batch, cells_, loudness->on_device());
                const std::span<const float> of_spectra = loudness->download(spectra);
                const cl::Event done = fft::mark(queue_);
                lock.unlock();
                fft::sleep_until(done);
                return loudness_of_rows(plan_, batch, of_spectra);
            });
        };
    }

    std::vector<TrackCrossing> find(Columns starts, std::span<const float> thresholds) override {
        return with_device_errors([&] { return tracks_.find(queue_, cells_, starts, thresholds); });
    }

    std::vector<float> cut(std::size_t chirp, std::size_t first_row, std::span<const Column> firsts,
                           std::size_t width) override {
        std::vector<cl_int> places;
        for (const Column first : firsts)
            places.push_back(static_cast<cl_int>(first - cells_.window.first));
        std::vector<float> values(firsts.size() * width);
        const std::lock_guard lock(mutex_);
        with_device_errors([&] {
            fft::set_arguments(cut_, 0, cells_.buffer, cl_ulong{cells_.pitch}, as_uint(cells_.window.size()),
                               as_uint(chirp * plan_.rows + first_row), firsts_.send(queue_, std::move(places)),
                               as_uint(width), cutout_.with_room(queue_, values.size()));
            launch_along(queue_, cut_, width, firsts.size());
            read_back(queue_, cutout_.on_device(), 0, std::span(values));
        });
        return values;
    }

    void remove(const SignalModel& model) override {
        with_device_errors([&] {
            fft::set_arguments(remove_, 0, cells_.buffer, cl_ulong{cells_.pitch}, as_uint(cells_.window.size()),
                               as_uint(model.origin - cells_.window.first), model_rows_.send(queue_, model.rows),
                               half_widths_.send(queue_, model.half_widths), model.radius,
                               static_cast<float>(plan_.row_gamma_shape()));
            launch_along(queue_, remove_, 2 * static_cast<std::size_t>(model.radius) + 1, plan_.rows,
                         plan_.chirps.size());
            queue_.wait_idle();
            queue_.finish();
        });
    }

    void divide(Column first, std::span<const float> levels) override {
        with_device_errors([&] {
            fft::set_arguments(divide_, 0, cells_.buffer, cl_ulong{cells_.pitch}, as_uint(cells_.window.size()),
                               as_uint(first - cells_.window.first),
                               levels_.send(queue_, std::vector(levels.begin(), levels.end())), as_uint(levels.size()),
                               static_cast<float>(plan_.row_gamma_shape()));
            launch_along(queue_, divide_, levels.size(), plan_.rows, plan_.chirps.size());
            queue_.wait_idle();
            queue_.finish();
        });
    }

private:
    fft::Device& device_;
    const TrackPlan& plan_;
    std::mutex mutex_;
    fft::Queue queue_;
    cl::Program program_;
    DeviceCells cells_;
    DeviceRows rows_;
    DeviceTracks tracks_;
    cl::Kernel slide_;
    cl::Kernel cut_;
    cl::Kernel remove_;
    cl::Kernel divide_;
    ListBuffer<cl_int> firsts_;
    ListBuffer<float> cutout_;
    ListBuffer<SignalModel::Row> model_rows_;
    ListBuffer<float> half_widths_;
    ListBuffer<float> levels_;
};

} // namespace

std::size_t device_capacity(const fft::Device& device, const TrackPlan& plan) {
    constexpr std::size_t most_columns = std::size_t{1} << 30; // kernels count them in 32 bits
    const std::size_t bytes = std::min(device.max_buffer_bytes(), device.memory_bytes() / 2);
    const std::size_t columns = std::min<std::size_t>(bytes / plan.bytes(1), most_columns);
    return columns - std::min(columns, line_floats + DeviceTracks::slack(plan));
}

std::uint64_t device_window_bytes(const fft::Device& device, const TrackPlan& plan) {
    return device.has_own_memory() ? 0 : DeviceRows::memory_bytes(plan, false) + DeviceTracks::memory_bytes(plan);
}

std::unique_ptr<PowerWindow> make_device_window(fft::Device& device, const TrackPlan& plan, std::size_t capacity) {
    return with_device_errors([&] { return std::make_unique<DevicePowerWindow>(device, plan, capacity); });
}

} // namespace ozma::drift
