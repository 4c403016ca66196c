#include "pipeline/stages/track_sum/device_window.hpp"

#include "kernels/sources.hpp"
#include "pipeline/compute/launch.hpp"
#include "pipeline/stages/track_sum/device_tracks.hpp"

namespace ozma::drift {
namespace {

constexpr std::size_t line_floats = 32; // rows start on a line of the cache

cl::Program build(fft::Device& device) {
    fft::Definitions define;
    DeviceTracks::define(define);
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
        : plan_(plan), queue_(device.make_queue()), program_(build(device)), cells_(make_cells(device, plan, capacity)),
          rows_(device, program_, plan), tracks_(device, program_, plan, cells_.pitch), slide_(program_, "slide"),
          cut_(program_, "cut"), remove_(program_, "remove_shadow") {}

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
        return [this](SampleBuffer& buffer, const RowBatch& batch) {
            const cl::Buffer& samples = buffer.on_device_when_uploaded();
            with_device_errors([&] {
                std::unique_lock lock(mutex_);
                rows_.enqueue(queue_, samples, batch, cells_);
                const cl::Event done = fft::mark(queue_);
                lock.unlock();
                fft::sleep_until(done);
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

private:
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
    ListBuffer<cl_int> firsts_;
    ListBuffer<float> cutout_;
    ListBuffer<SignalModel::Row> model_rows_;
    ListBuffer<float> half_widths_;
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
