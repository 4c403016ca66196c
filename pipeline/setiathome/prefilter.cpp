#include "pipeline/setiathome/prefilter.hpp"

#include "fft/detect_plan.hpp"
#include "fft/plan.hpp"
#include "pipeline/compute/buffers.hpp"
#include "pipeline/compute/launch.hpp"
#include "pipeline/compute/shared_memory.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/setiathome/prefilter_kernels.hpp"

#include <numeric>

namespace ozma::multibeam {
namespace {

// A batch must be large enough for the device's idle time between launches to matter little.
constexpr std::size_t batch_points_per_compute_unit = std::size_t{1} << 19;
constexpr std::size_t most_batch_points = std::size_t{1} << 26;
constexpr std::size_t most_shared_bytes = std::size_t{48} << 20; // for batches, on a GPU that uses the host's memory

std::size_t means_bytes_of(const Length& length) {
    return length.has_segments() ? length.segments.count * length.bins * sizeof(float) : 0;
}

bool needs_powers(const Length& length) {
    return length.gaussians || length.has_segments();
}

// The most memory that each pair of a batch takes on the device, known before any kernel is compiled.
std::size_t pair_bytes(const fft::Device& device, const Unit& unit, const Table& table) {
    const std::size_t powers = unit.samples * sizeof(float);
    std::size_t means = 0;
    std::size_t work = powers;
    std::size_t scratch = 0; // every plan has its own, between its passes
    for (const Length& length : table.lengths) {
        means = std::max(means, means_bytes_of(length));
        if (!length.folds.empty())
            work = std::max(work, means_bytes_of(length) * (length.segments.width + tile_margin));
        const std::size_t plans = length.autocorrelations ? (needs_powers(length) ? 3 : 2) : 1;
        scratch += plans * scratch_buffers(device, {length.bins}, fft::Sink::detect) * 2 * powers;
    }
    return powers + means + work + scratch;
}

std::size_t pairs_that_fit(const fft::Device& device, const Unit& unit, const Table& table) {
    const std::size_t bytes = device.has_own_memory() ? device.memory_bytes() / 2 : most_shared_bytes;
    return std::clamp<std::size_t>(bytes / pair_bytes(device, unit, table), 1, table.pairs.size());
}

// A queue that adds up the device's time by stage.
class TimedQueue {
public:
    explicit TimedQueue(const fft::Device& device) : queue_(device.make_queue(CL_QUEUE_PROFILING_ENABLE)) {}

    [[nodiscard]] const fft::Queue& get() const { return queue_; }

    template <typename... Arguments>
    void launch(const SizedKernel& sized, std::size_t groups, const Arguments&... arguments) {
        cl::Kernel kernel = sized.kernel; // a handle to the same kernel that is not const
        fft::set_arguments(kernel, 0, arguments...);
        fft::Sequence(queue_).launch(kernel, groups, sized.group_items);
    }

    // Counts the time since the previous mark towards `stage`. The first mark only starts the clock.
    void mark(Stage stage) {
        marks_.emplace_back(stage, cl::Event());
        queue_.enqueueMarkerWithWaitList(nullptr, &marks_.back().second);
    }

    void finish(StageTimes& times) {
        fft::sleep_until_done(queue_);
        const auto nanoseconds = [&](std::size_t index) {
            return marks_[index].second.getProfilingInfo<CL_PROFILING_COMMAND_END>();
        };
        for (std::size_t index = 1; index < marks_.size(); ++index) {
            times.add(marks_[index].first,
                      1e-9 * to_double(std::max(nanoseconds(index), nanoseconds(index - 1)) - nanoseconds(index - 1)));
        }
        marks_.clear();
    }

private:
    fft::Queue queue_;
    std::vector<std::pair<Stage, cl::Event>> marks_;
};

// The device's buffers, which batches of every FFT length share.
struct Buffers {
    cl::Buffer samples;
    cl::Buffer chirps;
    cl::Buffer scores;
    cl::Buffer powers;
    cl::Buffer means;
    cl::Buffer work; // for cosine transforms, and tiles that do not fit in local memory
};

// The plans and kernels of one FFT length.
class LengthPrefilter {
public:
    // Keeps a reference to the length.
    LengthPrefilter(fft::Device& device, const Unit& unit, const Length& length);

    [[nodiscard]] const cl::Buffer& weights() const { return weights_; }
    // What one pair needs of Buffers::work.
    [[nodiscard]] std::size_t work_bytes() const;

    // Scores `pairs` pairs, whose chirps and scores are in consecutive slots from `first_slot` on.
    void enqueue(TimedQueue& queue, const Buffers& buffers, std::size_t first_slot, std::size_t pairs, bool pulses);

private:
    void enqueue_pulses(TimedQueue& queue, const Buffers& buffers, const Batch& batch, std::size_t tiles);

    const Length& length_;
    float least_spike_;
    std::size_t compute_units_;
    cl::Buffer weights_;
    std::optional<fft::DetectPlan> spectra_;
    std::optional<fft::DetectPlan> reordered_spectra_;
    std::optional<fft::Plan> cosines_;
    SizedKernel autocorrelations_;
    std::optional<GaussianKernel> gaussians_;
    std::optional<SegmentKernel> segments_;
    std::optional<PulseKernel> pulses_;
};

// A long launch freezes a desktop, and its driver may end it.
constexpr double launch_sums_per_compute_unit = 1e9;

LengthPrefilter::LengthPrefilter(fft::Device& device, const Unit& unit, const Length& length)
    : length_(length), least_spike_(least_spike_score(unit)), compute_units_(device.compute_units()),
      weights_(device.make_buffer(length.frames * sizeof(float))) {
    fft::Transform transform{.size = length.bins, .chirp_frames = length.frames};
    if (needs_powers(length) || !length.autocorrelations)
        spectra_.emplace(device, transform);
    if (length.autocorrelations) {
        transform.output.cosine_order = true;
        reordered_spectra_.emplace(device, transform);
        cosines_.emplace(device, fft::Transform{.size = length.bins / 2});
        autocorrelations_ = make_autocorrelation_kernel(device);
    }
    if (length.gaussians)
        gaussians_.emplace(device, unit);
    if (length.has_segments())
        segments_.emplace(device, unit, length);
    if (!length.folds.empty())
        pulses_.emplace(device, unit, length);
}

std::size_t LengthPrefilter::work_bytes() const {
    const std::size_t tiles =
        pulses_ && pulses_->make_tiles() != nullptr
            ? means_bytes_of(length_) / pulses_->tile_bins * pulses_->tiling.packs * pulses_->tiling.tile_pitch
            : 0;
    return std::max(tiles, cosines_ ? length_.frames * length_.bins * sizeof(float) : 0);
}

void LengthPrefilter::enqueue(TimedQueue& queue, const Buffers& buffers, std::size_t first_slot, std::size_t pairs,
                              bool pulses) {
    const Segments& segments = length_.segments;
    const Batch batch{as_uint(first_slot),     as_uint(length_.frames),   as_uint(length_.bins),
                      as_uint(segments.width), as_uint(segments.advance), as_uint(segments.count)};
    fft::DetectBatch detect{buffers.samples,
                            buffers.chirps,
                            first_slot,
                            pairs,
                            weights_,
                            least_spike_,
                            needs_powers(length_) ? buffers.powers : cl::Buffer(),
                            buffers.scores};
    if (spectra_) {
        spectra_->enqueue(queue.get(), detect);
        queue.mark(Stage::spectra);
    }
    if (gaussians_) {
        queue.launch(*gaussians_, pairs * fft::divide_up(length_.bins, gaussians_->group_items), batch, buffers.scores,
                     buffers.powers, gaussians_->fitting);
        queue.mark(Stage::gaussians);
    }
    if (length_.triplets || pulses) {
        queue.launch(*segments_, pairs * segments.count * length_.bins / segments_->lanes, batch, buffers.scores,
                     buffers.powers, buffers.means, segments_->lanes, segments_->threshold);
        queue.mark(Stage::triplets);
    }
    if (pulses)
        enqueue_pulses(queue, buffers, batch, pairs * segments.count * length_.bins / pulses_->tile_bins);
    if (cosines_) {
        detect.powers = buffers.powers;
        reordered_spectra_->enqueue(queue.get(), detect);
        queue.mark(Stage::spectra);
        cosines_->enqueue(queue.get(), {{buffers.powers()}, {buffers.work()}, pairs * length_.frames});
        queue.launch(autocorrelations_, pairs * length_.frames, batch, buffers.scores, buffers.work);
        queue.mark(Stage::autocorrelations);
    }
}

void LengthPrefilter::enqueue_pulses(TimedQueue& queue, const Buffers& buffers, const Batch& batch, std::size_t tiles) {
    PulseKernel& pulses = *pulses_;
    if (pulses.make_tiles() != nullptr)
        queue.launch({pulses.make_tiles, pulses.group_items}, tiles, batch, buffers.powers, buffers.means, buffers.work,
                     pulses.tiling);

    const std::size_t groups = tiles * pulses.tiling.slices;
    const double group_sums =
        to_double(batch.width) * batch.width * to_double(pulses.tile_bins) / 2 / pulses.tiling.slices;
    const std::size_t most =
        compute_units_ * static_cast<std::size_t>(std::ceil(launch_sums_per_compute_unit / group_sums));
    for (std::size_t first = 0; first < groups; first += most)
        queue.launch(pulses, std::min(most, groups - first), batch, buffers.scores, buffers.powers, buffers.means,
                     buffers.work, pulses.tiling, pulses.families, pulses.scales, as_uint(first),
                     cl::Local(pulses.given_bytes));
    queue.mark(Stage::pulses);
}

} // namespace

class GpuPrefilter::State {
public:
    State(fft::Device& device, const Unit& unit, const Table& table)
        : unit_(unit), table_(table), queue_(device), chirps_(device, queue_.get(), slots),
          scores_(device, queue_.get(), Scores::columns * slots) {
        std::size_t means_bytes = sizeof(float);
        std::size_t work_bytes = sizeof(float);
        for (const Length& length : table.lengths) {
            means_bytes = std::max(means_bytes, means_bytes_of(length));
            work_bytes = std::max(work_bytes, lengths_.emplace_back(device, unit, length).work_bytes());
        }
        const std::size_t points = std::min(device.compute_units() * batch_points_per_compute_unit, most_batch_points);
        const std::size_t most_bytes = std::min(device.max_buffer_bytes(), points * sizeof(float));
        batch_pairs_ =
            std::clamp<std::size_t>(most_bytes / std::max({unit.samples * sizeof(float), means_bytes, work_bytes}), 1,
                                    pairs_that_fit(device, unit, table));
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

std::size_t GpuPrefilter::host_bytes(const fft::Device& device, const Unit& unit, const Table& table) {
    const std::size_t batch_bytes = pairs_that_fit(device, unit, table) * pair_bytes(device, unit, table);
    return device.has_own_memory() ? 0 : unit.samples * sizeof(cl_float2) + batch_bytes;
}

void GpuPrefilter::load(const PreparedUnit& prepared) {
    with_device_errors([&] { state_->load(prepared); });
}

std::vector<Scores> GpuPrefilter::score(std::span<const Pair> pairs, StageTimes& times) {
    return with_device_errors([&] { return state_->score(pairs, times); });
}

} // namespace ozma::multibeam
