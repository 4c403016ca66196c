#include "pipeline/stages/track_sum/device_window.hpp"

#include "kernels/sources.hpp"
#include "pipeline/stages/track_sum/device_reader.hpp"
#include "pipeline/stages/track_sum/device_rows.hpp"
#include "pipeline/stages/track_sum/device_tracks.hpp"

namespace ozma::drift {
namespace {

constexpr std::size_t line_floats = 32; // rows start on a line of the cache
constexpr std::size_t cleared_by_item = 16;
constexpr std::size_t most_edited_rows = 65536; // whose numbers are uploaded at a time

cl::Program build(fft::Device& device) {
    fft::Definitions define;
    DeviceTracks::define(define, device);
    DeviceReader::define(define);
    define.add("CLEARED_BY_ITEM", cleared_by_item);
    define.add("RAMP_ITEMS", ramp_items);
    define.add("LOUDNESS_PLACES", loudness_places);
    return device.build(kernel_program(
        device, define,
        {kernels::block_level, kernels::rows, kernels::window, kernels::sums, kernels::stored_rows, kernels::tracks}));
}

DeviceCells make_cells(fft::Device& device, const TrackPlan& plan, std::size_t capacity) {
    const std::size_t pitch = fft::round_up(capacity, line_floats);
    return {device, plan, build(device), device.make_queue(), pitch, device.make_buffer(plan.bytes(pitch))};
}

// As in window.cl.
struct DividedColumn {
    cl_uint column;
    float level;
    cl_uint first_row;
};

class DevicePowerWindow final : public PowerWindow {
public:
    DevicePowerWindow(fft::Device& device, const TrackPlan& plan, std::size_t capacity)
        : plan_(plan), cells_(make_cells(device, plan, capacity)),
          rows_(plan.stored() ? make_stored_rows(cells_) : make_voltage_rows(cells_)), tracks_(cells_), reader_(cells_),
          slide_(cells_.program, "slide"), clear_(cells_.program, "clear_cells"),
          remove_(cells_.program, "subtract_model"), divide_(cells_.program, "divide_cells") {}

    void move_to(Columns window) override {
        const std::size_t kept = window.within(cells_.window).size();
        after_removals([&] {
            cells_.set_arguments(slide_, cells_.index_of(window.first), as_uint(kept));
            launch_groups(cells_.queue, slide_, lines());
            cells_.window = window;
            cells_.set_arguments(clear_, as_uint(kept));
            if (window.size() > kept)
                launch_along(cells_.queue, clear_, fft::divide_up(window.size() - kept, cleared_by_item), plan_.rows,
                             plan_.chirps.size());
            cells_.queue.flush();
        });
    }

    Filler make_filler() override { return rows_->make_filler(); }

    std::vector<TrackCrossing> find(std::span<const Columns> parts, std::span<const float> thresholds) override {
        return after_removals([&] { return tracks_.find(parts, thresholds); });
    }

    void cut(std::span<const Cut> cuts, std::vector<float>& cells) override {
        after_removals([&] { reader_.cut(cuts, cells); });
    }

    std::vector<std::vector<PowerSum>> sum(std::span<const Comb> combs) override {
        return after_removals([&] { return reader_.sum(combs); });
    }

    std::vector<Summit> climb(std::span<const WindowClimb> climbs) override {
        return after_removals([&] { return reader_.climb(climbs); });
    }

    void remove(const SignalModel& model) override {
        removals_.push_back(model);
        if (removals_.size() * plan_.rows >= most_edited_rows)
            after_removals([] {});
    }

    void divide(std::span<const Division> divisions) override {
        const std::size_t most = fft::divide_up(most_edited_rows, plan_.rows + 256);
        for (std::size_t first = 0; first < divisions.size(); first += most)
            after_removals(
                [&] { enqueue_divisions(divisions.subspan(first, std::min(most, divisions.size() - first))); });
    }

private:
    [[nodiscard]] std::size_t lines() const { return plan_.chirps.size() * plan_.rows; }

    // Signals are removed only when their cells are next needed, so that many share one upload.
    template <typename Work>
    auto after_removals(Work work) -> decltype(work()) {
        return with_device_errors([&] {
            if (const std::lock_guard lock(cells_.mutex); !removals_.empty())
                enqueue_removals(std::exchange(removals_, {}));
            return work();
        });
    }

    void enqueue_removals(const std::vector<SignalModel>& models) {
        std::vector<SignalModel::Row> rows;
        std::vector<float> half_widths;
        for (const SignalModel& model : models) {
            rows.insert(rows.end(), model.rows.begin(), model.rows.end());
            half_widths.insert(half_widths.end(), model.half_widths.begin(), model.half_widths.end());
        }
        model_rows_.send(cells_.queue, std::move(rows));
        half_widths_.send(cells_.queue, std::move(half_widths));
        for (std::size_t i = 0; i < models.size(); ++i) {
            cells_.set_arguments(remove_, as_uint(i), as_uint(plan_.chirps.size()), cells_.index_of(models[i].origin),
                                 model_rows_.on_device(), half_widths_.on_device(), models[i].radius,
                                 static_cast<float>(plan_.row_gamma_shape()));
            launch_along(cells_.queue, remove_, 2 * static_cast<std::size_t>(models[i].radius) + 1, plan_.rows,
                         plan_.chirps.size());
        }
    }

    void enqueue_divisions(std::span<const Division> divisions) {
        std::vector<DividedColumn> columns;
        std::vector<cl_float2> rows;
        for (const Division& division : divisions) {
            for (std::size_t i = 0; i < division.levels.size(); ++i)
                if (division.levels[i] != 1)
                    columns.push_back({cells_.index_of(division.first + static_cast<Column>(i)), division.levels[i],
                                       as_uint(rows.size())});
            for (std::size_t row = 0; row < plan_.rows; ++row)
                rows.push_back({{division.noise[row].powers, division.fill(row)}});
        }
        const std::size_t count = columns.size();
        if (count == 0)
            return;
        cells_.set_arguments(divide_, divided_columns_.send(cells_.queue, std::move(columns)), as_uint(count),
                             divided_rows_.send(cells_.queue, std::move(rows)));
        launch_along(cells_.queue, divide_, count, plan_.rows, plan_.chirps.size());
    }

    const TrackPlan& plan_;
    DeviceCells cells_;
    std::unique_ptr<DeviceRows> rows_;
    DeviceTracks tracks_;
    DeviceReader reader_;
    cl::Kernel slide_;
    cl::Kernel clear_;
    cl::Kernel remove_;
    cl::Kernel divide_;
    std::vector<SignalModel> removals_; // that are yet to be queued
    ListBuffer<SignalModel::Row> model_rows_;
    ListBuffer<float> half_widths_;
    ListBuffer<DividedColumn> divided_columns_;
    ListBuffer<cl_float2> divided_rows_;
};

} // namespace

std::size_t device_capacity(const fft::Device& device, const TrackPlan& plan) {
    constexpr std::size_t most_columns = std::size_t{1} << 30; // kernels count them in 32 bits
    const std::size_t bytes = std::min(device.max_buffer_bytes(), device.memory_bytes() / 2);
    const std::size_t columns = std::min<std::size_t>(bytes / plan.bytes(1), most_columns);
    return columns - std::min(columns, line_floats);
}

std::uint64_t device_window_bytes(const fft::Device& device, const TrackPlan& plan) {
    return DeviceReader::memory_bytes() +
           (device.has_own_memory() ? 0 : voltage_rows_bytes(plan) + DeviceTracks::memory_bytes(plan));
}

std::unique_ptr<PowerWindow> make_device_window(fft::Device& device, const TrackPlan& plan, std::size_t capacity) {
    return with_device_errors([&] { return std::make_unique<DevicePowerWindow>(device, plan, capacity); });
}

} // namespace ozma::drift
