#include "pipeline/search/multibeam/screen.hpp"

#include "fft/detect_plan.hpp"
#include "fft/plan.hpp"
#include "pipeline/backend/opencl_errors.hpp"
#include "pipeline/backend/twin_buffer.hpp"
#include "pipeline/number.hpp"
#include "pipeline/search/multibeam/screen_source.hpp"
#include "pipeline/stream/in_order.hpp"

#include <cstdio>
#include <map>
#include <numeric>

namespace ozma::multibeam {
namespace {

// A batch is as large as keeps the device's idle time between launches small.
constexpr std::size_t batch_points_per_compute_unit = std::size_t{1} << 19;
constexpr std::size_t most_batch_points = std::size_t{1} << 26;
// A long launch freezes a desktop, and its driver may end it.
constexpr double launch_sums_per_compute_unit = 1e9;

// A queue that adds up the device's time by stage.
class TimedQueue {
public:
    explicit TimedQueue(const fft::Device& device) : queue_(device.make_queue(CL_QUEUE_PROFILING_ENABLE)) {}

    [[nodiscard]] const cl::CommandQueue& get() const { return queue_; }

    template <typename... Arguments>
    void launch(cl::Kernel& kernel, std::size_t groups, std::size_t group_items, const Arguments&... arguments) {
        fft::set_arguments(kernel, 0, arguments...);
        fft::Sequence(queue_).launch(kernel, groups, group_items);
    }

    /// Everything since the mark before belongs to `stage`. The first mark only starts the clock.
    void mark(Stage stage, std::size_t bins = 0) {
        bins_.push_back(bins);
        marks_.emplace_back(stage, cl::Event());
        queue_.enqueueMarkerWithWaitList(nullptr, &marks_.back().second);
    }

    ~TimedQueue() {
        if (std::getenv("K_TRACE")) {
            Stage last = Stage::pulses;
            for (auto [key, s] : by_) {
                if (key.first != last)
                    std::fprintf(stderr, "\n  %s", name_of(stage_names, key.first).c_str());
                last = key.first;
                std::fprintf(stderr, " %zu:%.0f", key.second, s * 1e3);
            }
            std::fprintf(stderr, "\n");
        }
    }
    void finish(StageTimes& times) {
        fft::sleep_until_done(queue_);
        const auto nanoseconds = [&](std::size_t index) {
            return marks_[index].second.getProfilingInfo<CL_PROFILING_COMMAND_END>();
        };
        for (std::size_t index = 1; index < marks_.size(); ++index) {
            times.add(marks_[index].first,
                      1e-9 * real(std::max(nanoseconds(index), nanoseconds(index - 1)) - nanoseconds(index - 1)));
            by_[{marks_[index].first, bins_[index]}] += 1e-9 * real(nanoseconds(index) - nanoseconds(index - 1));
        }
        marks_.clear();
        bins_.clear();
    }

private:
    std::vector<std::size_t> bins_;
    std::map<std::pair<Stage, std::size_t>, double> by_;
    cl::CommandQueue queue_;
    std::vector<std::pair<Stage, cl::Event>> marks_;
};

// What a batch works in, whatever its length.
struct Buffers {
    cl::Buffer samples;
    cl::Buffer chirps;
    cl::Buffer scores;
    cl::Buffer powers;
    cl::Buffer means;
    cl::Buffer tiles;
};

// Pairs of one length, side by side in the buffers of chirps and scores.
struct Batch {
    cl_uint first_slot;
    std::size_t pairs;
    bool pulses;
};

// The plans and kernels of one FFT length.
class LengthScreen {
public:
    LengthScreen(fft::Device& device, const Unit& unit, const Length& length)
        : length_(length), shapes_(unit, length, device.limits()), least_spike_(least_spike_score(unit)),
          compute_units_(device.compute_units()), weights_(device.make_buffer(length.frames * sizeof(float))) {
        const fft::Transform transform{.size = length.bins, .chirp_frames = length.frames};
        if (needs_powers() || !length.autocorrelations)
            spectra_.emplace(device, transform);
        if (length.autocorrelations) {
            fft::Transform reordered = transform;
            reordered.output.cosine_order = true;
            reordered_spectra_.emplace(device, reordered);
            cosines_.emplace(device, fft::Transform{.size = length.bins / 2});
        }
        if (needs_powers() || length.autocorrelations)
            make_kernels(device, unit);
    }

    [[nodiscard]] const cl::Buffer& weights() const { return weights_; }
    /// For one pair.
    [[nodiscard]] std::size_t means_bytes() const {
        return length_.has_segments() ? length_.segments.count * length_.bins * sizeof(float) : 0;
    }
    [[nodiscard]] std::size_t tiles_bytes() const {
        return length_.folds.empty() ? 0 : means_bytes() / shapes_.pack_bins * shapes_.tile_rows;
    }

    void enqueue(TimedQueue& queue, const Buffers& buffers, Batch batch) {
        fft::DetectBatch detect{buffers.samples,
                                buffers.chirps,
                                batch.first_slot,
                                batch.pairs,
                                weights_,
                                least_spike_,
                                needs_powers() ? buffers.powers : cl::Buffer(),
                                buffers.scores};
        if (spectra_) {
            spectra_->enqueue(queue.get(), detect);
            queue.mark(Stage::spectra, length_.bins);
        }
        if (length_.gaussians) {
            queue.launch(score_gaussians_, batch.pairs * length_.bins / shapes_.fit_bins, shapes_.fit_items,
                         buffers.powers, buffers.scores, batch.first_slot);
            queue.mark(Stage::gaussians, length_.bins);
        }
        if (length_.triplets || batch.pulses) {
            queue.launch(scan_segments_, batch.pairs * length_.segments.count * length_.bins / shapes_.scan_bins,
                         shapes_.scan_bins * shapes_.scan_team, buffers.powers, buffers.scores, batch.first_slot,
                         buffers.means);
            queue.mark(Stage::triplets, length_.bins);
        }
        if (batch.pulses)
            enqueue_pulses(queue, buffers, batch);
        if (length_.autocorrelations) {
            const std::size_t frames = batch.pairs * length_.frames;
            detect.powers = buffers.powers;
            reordered_spectra_->enqueue(queue.get(), detect);
            queue.mark(Stage::spectra, length_.bins);
            cosines_->enqueue(queue.get(), {{buffers.powers()}, {buffers.tiles()}, frames});
            queue.mark(Stage::autocorrelations, 1);
            queue.launch(score_autocorrelations_, frames, shapes_.cosine_items, buffers.tiles, buffers.scores,
                         batch.first_slot);
            queue.mark(Stage::autocorrelations, length_.bins);
        }
    }

private:
    [[nodiscard]] bool needs_powers() const { return length_.gaussians || length_.has_segments(); }

    void make_kernels(fft::Device& device, const Unit& unit) {
        const cl::Program program =
            device.build(screen_source(unit, length_, shapes_, device.limits().ptx, device.has_fma()));
        if (length_.autocorrelations)
            score_autocorrelations_ = {program, "score_autocorrelations"};
        if (length_.gaussians)
            score_gaussians_ = {program, "score_gaussians"};
        if (length_.has_segments())
            scan_segments_ = {program, "scan_segments"};
        if (length_.folds.empty())
            return;
        make_tiles_ = {program, "make_tiles"};
        score_pulses_ = {program, "score_pulses"};

        const Folds& folds = length_.folds;
        std::vector<float> scales;
        for (const double threshold : folds.thresholds) {
            const std::size_t terms = folds.families[scales.size() / folds.levels].ways << scales.size() % folds.levels;
            scales.push_back(static_cast<float>(1 / (threshold - real(terms))));
        }
        families_ = device.make_buffer(folds.families, CL_MEM_READ_ONLY);
        scales_ = device.make_buffer(scales, CL_MEM_READ_ONLY);
    }

    void enqueue_pulses(TimedQueue& queue, const Buffers& buffers, Batch batch) {
        const std::size_t tile_bins = shapes_.tile_packs * shapes_.pack_bins;
        const std::size_t groups = batch.pairs * length_.segments.count * length_.bins / tile_bins * shapes_.slices;
        queue.launch(make_tiles_, groups, shapes_.fold_items(), buffers.powers, buffers.means, buffers.tiles);
        queue.mark(Stage::pulses, 1);

        const double group_sums =
            real(length_.segments.width * length_.segments.width * tile_bins) / 2 / real(shapes_.slices);
        const std::size_t most =
            compute_units_ * static_cast<std::size_t>(std::ceil(launch_sums_per_compute_unit / group_sums));
        for (std::size_t first = 0; first < groups; first += most)
            queue.launch(score_pulses_, std::min(most, groups - first), shapes_.fold_items(), buffers.tiles,
                         buffers.scores, batch.first_slot, families_, scales_, static_cast<cl_uint>(first));
        queue.mark(Stage::pulses, length_.bins);
    }

    const Length& length_;
    Shapes shapes_;
    float least_spike_;
    std::size_t compute_units_;
    cl::Buffer weights_;
    cl::Buffer families_;
    cl::Buffer scales_;
    std::optional<fft::DetectPlan> spectra_;
    std::optional<fft::DetectPlan> reordered_spectra_;
    std::optional<fft::Plan> cosines_;
    cl::Kernel score_autocorrelations_;
    cl::Kernel score_gaussians_;
    cl::Kernel scan_segments_;
    cl::Kernel make_tiles_;
    cl::Kernel score_pulses_;
};

} // namespace

class Screen::State {
public:
    State(fft::Device& device, const Unit& unit, const Table& table, std::size_t threads)
        : unit_(unit), table_(table), queue_(device), chirps_(device, queue_.get(), screen_slots),
          scores_(device, queue_.get(), Scores::columns * screen_slots) {
        run_in_order(
            table.lengths.size(), {threads, table.lengths.size()},
            [&] {
                return [&](std::size_t index) {
                    return std::make_unique<LengthScreen>(device, unit, table.lengths[index]);
                };
            },
            [&](std::unique_ptr<LengthScreen> length) { lengths_.push_back(std::move(length)); });

        std::size_t means_bytes = sizeof(float);
        std::size_t tiles_bytes = unit.samples * sizeof(float); // the cosine transforms use that buffer too
        for (const auto& length : lengths_) {
            means_bytes = std::max(means_bytes, length->means_bytes());
            tiles_bytes = std::max(tiles_bytes, length->tiles_bytes());
        }
        const std::size_t points = std::min(device.compute_units() * batch_points_per_compute_unit, most_batch_points);
        const std::size_t most_bytes = std::min(device.max_buffer_bytes(), 2 * points * sizeof(float));
        batch_pairs_ =
            std::clamp<std::size_t>(std::min(points / unit.samples, most_bytes / tiles_bytes), 1, table.pairs.size());
        buffers_ = {.samples = device.make_buffer(unit.samples * sizeof(cl_float2)),
                    .chirps = chirps_.on_device(),
                    .scores = scores_.on_device(),
                    .powers = device.make_buffer(batch_pairs_ * unit.samples * sizeof(float)),
                    .means = device.make_buffer(batch_pairs_ * means_bytes),
                    .tiles = device.make_buffer(batch_pairs_ * tiles_bytes)};
    }

    void load(const Subject& subject) {
        const auto write = [&](const cl::Buffer& buffer, const auto& values) {
            queue_.get().enqueueWriteBuffer(buffer, CL_TRUE, 0, std::span(values).size_bytes(), values.data());
        };
        write(buffers_.samples, subject.samples);
        for (std::size_t index = 0; index < lengths_.size(); ++index)
            write(lengths_[index]->weights(), subject.weights[index]);
    }

    std::vector<Scores> score(std::span<const Pair> pairs, StageTimes& times) {
        // The pairs take their slots by the work that they need.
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
            lengths_[pair.length]->enqueue(queue_, buffers_, {static_cast<cl_uint>(first), end - first, pair.pulses});
        }
        const std::span<const float> columns = scores_.download(scores_.on_host().size());
        queue_.finish(times);

        std::vector<Scores> scores(pairs.size());
        for (std::size_t slot = 0; slot < order.size(); ++slot) {
            auto& values = scores[order[slot]].values;
            for (std::size_t column = 0; column < Scores::columns; ++column)
                values.at(column) = columns[column * screen_slots + slot];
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
    std::vector<std::unique_ptr<LengthScreen>> lengths_;
    std::size_t batch_pairs_ = 1;
    Buffers buffers_;
};

Screen::Screen(fft::Device& device, const Unit& unit, const Table& table, std::size_t threads)
    : state_(with_device_errors([&] { return std::make_unique<State>(device, unit, table, threads); })) {}

Screen::~Screen() = default;

void Screen::load(const Subject& subject) {
    with_device_errors([&] { state_->load(subject); });
}

std::vector<Scores> Screen::score(std::span<const Pair> pairs, StageTimes& times) {
    return with_device_errors([&] { return state_->score(pairs, times); });
}

} // namespace ozma::multibeam
