#include "pipeline/setiathome/prefilter.hpp"

#include "pipeline/compute/buffers.hpp"
#include "pipeline/compute/launch.hpp"
#include "pipeline/setiathome/length_prefilter.hpp"

#include <numeric>

namespace ozma::multibeam {
namespace {

// A batch must be large enough for the device's idle time between launches to matter little.
constexpr std::size_t batch_points_per_compute_unit = std::size_t{1} << 19;
constexpr std::size_t most_batch_points = std::size_t{1} << 26;

} // namespace

class GpuPrefilter::State {
public:
    State(fft::Device& device, const Unit& unit, const Table& table)
        : unit_(unit), table_(table), queue_(device), chirps_(device, queue_.get(), slots),
          scores_(device, queue_.get(), Scores::columns * slots) {
        for (const Length& length : table.lengths)
            lengths_.emplace_back(device, unit, length);

        std::size_t means_bytes = sizeof(float);
        std::size_t work_bytes = sizeof(float);
        for (const LengthPrefilter& length : lengths_) {
            means_bytes = std::max(means_bytes, length.means_bytes());
            work_bytes = std::max(work_bytes, length.work_bytes());
        }
        const std::size_t points = std::min(device.compute_units() * batch_points_per_compute_unit, most_batch_points);
        const std::size_t most_bytes = std::min(device.max_buffer_bytes(), points * sizeof(float));
        batch_pairs_ = std::clamp<std::size_t>(
            most_bytes / std::max({unit.samples * sizeof(float), means_bytes, work_bytes}), 1, table.pairs.size());
        buffers_ = {.samples = device.make_buffer(unit.samples * sizeof(cl_float2)),
                    .chirps = chirps_.on_device(),
                    .scores = scores_.on_device(),
                    .powers = device.make_buffer(batch_pairs_ * unit.samples * sizeof(float)),
                    .means = device.make_buffer(batch_pairs_ * means_bytes),
                    .work = device.make_buffer(batch_pairs_ * work_bytes)};
    }

    void load(const PreparedUnit& prepared) {
        const auto write = [&](const cl::Buffer& buffer, const auto& values) {
            queue_.get().enqueueWriteBuffer(buffer, CL_TRUE, 0, std::span(values).size_bytes(), values.data());
        };
        write(buffers_.samples, prepared.samples);
        for (std::size_t index = 0; index < lengths_.size(); ++index)
            write(lengths_[index].weights(), prepared.weights[index]);
    }

    std::vector<Scores> score(std::span<const Pair> pairs, StageTimes& times) {
        // Pairs that need the same kernels get neighbouring slots, so that one launch serves a batch of them.
        const auto work = [&](std::size_t index) { return std::pair(pairs[index].length, pairs[index].pulses); };
        std::vector<std::size_t> order(pairs.size());
        std::iota(order.begin(), order.end(), 0);
        std::ranges::stable_sort(order, {}, work);
        for (std::size_t slot = 0; slot < order.size(); ++slot)
            chirps_.on_host()[slot] = dechirp_for(unit_, pairs[order[slot]]);
        chirps_.upload(order.size());
        queue_.get().enqueueFillBuffer(buffers_.scores, 0.0F, 0, scores_.on_host().size_bytes());

        queue_.mark(Stage::spectra);
        for (std::size_t first = 0, end = 0; first < order.size(); first = end) {
            while (end < std::min(first + batch_pairs_, order.size()) && work(order[end]) == work(order[first]))
                ++end;
            const Pair& pair = pairs[order[first]];
            lengths_[pair.length].enqueue(queue_, buffers_, first, end - first, pair.pulses);
        }
        const std::span<const float> columns = scores_.download(scores_.on_host().size());
        queue_.finish(times);

        std::vector<Scores> scores(pairs.size());
        for (std::size_t slot = 0; slot < order.size(); ++slot) {
            auto& values = scores[order[slot]].values;
            for (std::size_t column = 0; column < Scores::columns; ++column)
                values.at(column) = columns[column * slots + slot];
            if (table_.length_of(pairs[order[slot]]).spikes)
                values[Scores::spike] = std::max(values[Scores::spike], least_spike_score(unit_));
        }
        return scores;
    }

private:
    const Unit& unit_;
    const Table& table_;
    TimedQueue queue_;
    TwinBuffer<fft::Chirp> chirps_;
    TwinBuffer<float> scores_;
    std::vector<LengthPrefilter> lengths_;
    std::size_t batch_pairs_ = 1;
    Buffers buffers_;
};

GpuPrefilter::GpuPrefilter(fft::Device& device, const Unit& unit, const Table& table)
    : state_(with_device_errors([&] { return std::make_unique<State>(device, unit, table); })) {}

GpuPrefilter::~GpuPrefilter() = default;

void GpuPrefilter::load(const PreparedUnit& prepared) {
    with_device_errors([&] { state_->load(prepared); });
}

std::vector<Scores> GpuPrefilter::score(std::span<const Pair> pairs, StageTimes& times) {
    return with_device_errors([&] { return state_->score(pairs, times); });
}

} // namespace ozma::multibeam
