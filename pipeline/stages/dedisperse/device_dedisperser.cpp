#include "fft/definitions.hpp"
#include "kernels/sources.hpp"
#include "pipeline/compute/buffers.hpp"
#include "pipeline/compute/device_traits.hpp"
#include "pipeline/compute/launch.hpp"
#include "pipeline/core/timings.hpp"
#include "pipeline/stages/dedisperse/bundles.hpp"
#include "pipeline/stages/dedisperse/dedisperser.hpp"
#include "pipeline/stages/dedisperse/device_filter.hpp"
#include "pipeline/stages/dedisperse/staged_list.hpp"
#include "pipeline/stages/dm_plan/device_power.hpp"

namespace ozma::dispersed {
namespace {

constexpr std::size_t run_values = 4;
constexpr std::size_t wave_times = 256; // of a bundle, that one wave makes
constexpr std::size_t width_run = 6;    // the widest boxcar of an octave, at the default loss
constexpr std::size_t group_values = most_plain_group_items * run_values;
constexpr std::size_t gathered_pieces = 1024; // at a time
static_assert(max_bundle_spread + wave_times <= gap_values);

cl::Program build(fft::Device& device, const DeviceArena& arena) {
    fft::Definitions define;
    define.add("GROUP", plain_group_items(device));
    define.add("RUN", run_values);
    define.add("BUNDLE", bundle_sums);
    define.add("BUNDLE_RUN", wave_times / wave_items(device));
    define.add("WAVE", wave_items(device));
    define.add("WIDTH_RUN", width_run);
    return device.build(kernel_program(device, define, {arena.macros(), kernels::series}));
}

// How much of its memory a device gives to working ahead.
std::size_t bytes_to_spare(const fft::Device& device) {
    constexpr std::size_t mebibyte = std::size_t{1} << 20;
    if (!device.has_own_memory())
        return 16 * mebibyte;
    if (device.is_guest())
        return std::min(128 * mebibyte, device.memory_bytes() / 8);
    return device.memory_bytes() / (device.memory_bytes() > 4096 * mebibyte ? 4 : 8);
}

// What the arena takes if every batch has room of its own, which lets the device work ahead of the host. That is empty
// if the device cannot spare the room. The host then also reads some parts of the arena while others are written.
// OpenCL does not promise that this works, but it does on a CPU and with NVIDIA's driver.
std::optional<std::size_t> size_to_work_ahead(const fft::Device& device, const DedispersionTables& tables) {
    std::size_t size = tables.first_sum;
    for (const Tree& tree : tables.trees)
        for (const TrialBatch& batch : tree.batches)
            size += batch.size;
    const bool fits = (size - tables.arena_size) * sizeof(float) <= bytes_to_spare(device) &&
                      size * sizeof(float) <= device.max_buffer_bytes() && size <= std::numeric_limits<cl_uint>::max();
    const bool may = !device.is_gpu() || device.limits().ptx;
    return fits && may ? std::optional(size) : std::nullopt;
}

// Where each octave's scores start in a list of them all, and then its end.
std::vector<std::size_t> first_scores_of(const DmPlan& plan) {
    std::vector<std::size_t> firsts{0};
    for (const Octave& octave : plan.octaves)
        firsts.push_back(firsts.back() + (octave.trials.size() + octave.band_parts.size()) * octave.stretches);
    return firsts;
}

// For a wait that is short, with the device idle after it. Only a guest sleeps.
void finish_soon(const fft::Queue& queue) {
    queue.wait_idle();
    queue.finish();
}

// Fetches scattered parts of the arena in few transfers.
class Gatherer {
public:
    Gatherer(const fft::Device& device, const fft::Queue& queue, const DeviceArena& arena, const cl::Program& program)
        : arena_(arena), gather_(arena.kernel(program, "gather")), pieces_(device, queue, gathered_pieces + 1),
          gathered_(device, queue, gathered_pieces * group_values) {}

    std::vector<float> read(const fft::Queue& queue, std::span<const IndexRange> parts) {
        std::vector<float> values;
        if (parts.size() == 1 && parts[0].size() > gathered_.on_host().size()) {
            values.resize(parts[0].size());
            arena_.download(queue, parts[0].first, values, true);
            return values;
        }
        const std::span<cl_uint2> pieces = pieces_.on_host();
        const std::span<float> gathered = gathered_.on_host();
        std::size_t count = 0;
        std::size_t size = 0;
        const auto fetch = [&] {
            if (parts.size() == 1) {
                arena_.download(queue, parts[0].first, gathered.first(size), false);
            } else {
                pieces[count] = {{0, as_uint(size)}};
                queue.upload(pieces_.on_device(), 0, (count + 1) * sizeof(cl_uint2), pieces.data(), false);
                fft::set_arguments(gather_, 0, pieces_.on_device(), gathered_.on_device());
                launch_groups(queue, gather_, count);
                queue.download(gathered_.on_device(), 0, size * sizeof(float), gathered.data(), false);
            }
            finish_soon(queue);
            values.insert(values.end(), gathered.data(), gathered.data() + size);
            count = size = 0;
        };
        for (const IndexRange& part : parts)
            for (std::size_t first = part.first; first < part.end; first += group_values) {
                pieces[count++] = {{as_uint(first), as_uint(size)}};
                size += std::min(group_values, part.end - first);
                if (count == gathered_pieces)
                    fetch();
            }
        if (count > 0)
            fetch();
        return values;
    }

private:
    const DeviceArena& arena_;
    cl::Kernel gather_;
    TwinBuffer<cl_uint2> pieces_;
    TwinBuffer<float> gathered_;
};

class DeviceDedisperser final : public Dedisperser {
public:
    DeviceDedisperser(fft::Device& device, const DmPlan& plan, const DedispersionTables& tables, std::size_t threads)
        : plan_(plan), tables_(tables), size_ahead_(size_to_work_ahead(device, tables)), queue_(device.make_queue()),
          side_queue_(size_ahead_ ? device.make_queue() : queue_),
          arena_(device, queue_, size_ahead_.value_or(tables.arena_size)), program_(build(device, arena_)),
          gatherer_(device, queue_, arena_, program_), first_scores_(first_scores_of(plan)),
          scores_(device, queue_, first_scores_.back() + 1), lists_(tables.trees.size()) {
        for (std::size_t octave = 0, shift = 0; octave < lists_.size(); ++octave) {
            const Tree& tree = tables.trees[octave];
            Lists& lists = lists_[octave];
            if (!size_ahead_ || tree.batches.empty()) {
                send_lists(tree, lists);
                continue;
            }
            MergedBatches merged(tree, tables.first_sum, shift);
            shift = merged.places.back().shift + tree.batches.back().size;
            send_lists(merged.tree, lists);
            lists.merged_levels = merged.tree.batches.front().levels;
            lists.places = std::move(merged.places);
        }
        if (plan.coherent)
            filter_.emplace(device, queue_, plan, arena_, threads);
    }

    FineResult take(const Chunk& chunk) override {
        return with_device_errors([&] {
            if (filter_)
                return filter_->run(chunk);
            if (DevicePower* const power = chunk.device_power.get()) {
                power->taken = arena_.copy_to_start(queue_, power->values);
                queue_.flush();
            } else {
                write(0, chunk.power);
            }
            return FineResult{};
        });
    }

    void move(const Move& move) override {
        with_device_errors([&] {
            fft::set_arguments(move_bins_, 2, as_uint(move.from), as_uint(move.to), as_uint(move.count),
                               as_uint(move.ended ? 0 : (move.octave == 0 ? 1 : 2)),
                               offsets_.send(queue_, move.offsets));
            launch_for_rows(move_bins_, move.octave, move.count);
        });
    }

    void expect_search(std::size_t octave, std::span<const BoxcarScales> scalings) override {
        if (Lists& lists = lists_[octave]; !lists.merged_levels.empty())
            with_device_errors([&] {
                launch_search(octave, lists.merged_levels, scalings);
                lists.scored = fft::mark(queue_);
            });
    }

    std::vector<float> search(std::size_t octave, const TrialBatch& batch,
                              std::span<const BoxcarScales> scalings) override {
        return with_device_errors([&] {
            const Timed timed("pulse: waiting for scores");
            Lists& lists = lists_[octave];
            if (size_ahead_) {
                searched_ = lists.places[static_cast<std::size_t>(&batch - tables_.trees[octave].batches.data())];
                if (lists.scored)
                    fft::sleep_until(*std::exchange(lists.scored, std::nullopt));
            } else {
                searched_.emplace();
                launch_search(octave, batch.levels, scalings);
                finish_soon(queue_);
            }
            const float* const scores =
                &scores_.on_host()[first_scores_[octave] + searched_->first_series * scalings.size()];
            return std::vector(scores, scores + batch.series.size() * scalings.size());
        });
    }

    void slide(std::size_t octave) override {
        searched_.reset();
        with_device_errors([&] {
            slide_rows_.setArg(2, as_uint(plan_.octaves[octave].fresh_bins()));
            launch_for_rows(slide_rows_, octave, plan_.octaves[octave].fresh_bins());
        });
    }

    // What has been searched is complete, so reading that need not wait for the work that is queued.
    std::vector<float> read(std::span<const IndexRange> parts) override {
        std::vector<IndexRange> own(parts.size());
        std::ranges::transform(parts, own.begin(), [&](IndexRange part) { return place_of(part); });
        return with_device_errors([&] { return gatherer_.read(searched_ ? side_queue_ : queue_, own); });
    }

    std::span<const float> view(IndexRange part) override {
        return with_device_errors([&] {
            if (!viewed_ || viewed_->on_host().size() < part.size())
                viewed_.emplace(*queue_.device(), queue_, part.size());
            const std::span<float> values = viewed_->on_host().first(part.size());
            arena_.download(searched_ ? side_queue_ : queue_, place_of(part).first, values, true);
            return values;
        });
    }

    void write(std::size_t first, std::span<const float> values) override {
        with_device_errors([&] { arena_.upload(queue_, first, values); });
    }

private:
    // One octave's.
    struct Lists {
        ListBuffer<Row> rows;
        ListBuffer<Sum> sums;
        ListBuffer<Bundle> bundles;
        ListBuffer<BundleRead> reads;
        std::map<std::size_t, BundledTree::Level> levels;
        StagedList<float> scales;
        // For working ahead.
        std::vector<IndexRange> merged_levels;
        std::vector<MergedBatches::Place> places;
        std::optional<cl::Event> scored;
    };

    // Working ahead, each batch has its sums in a place of its own.
    [[nodiscard]] IndexRange place_of(IndexRange part) const {
        const std::size_t shift = searched_ && part.first >= tables_.first_sum ? searched_->shift : 0;
        return {part.first + shift, part.end + shift};
    }

    void send_lists(const Tree& tree, Lists& lists) {
        BundledTree bundled(tree);
        lists.rows.send(queue_, tree.rows);
        lists.sums.send(queue_, tree.sums);
        lists.bundles.send(queue_, std::move(bundled.bundles));
        lists.reads.send(queue_, std::move(bundled.reads));
        lists.levels = std::move(bundled.levels);
    }

    // The scores are on the host once the queue is done.
    void launch_search(std::size_t octave, std::span<const IndexRange> levels, std::span<const BoxcarScales> scalings) {
        Lists& lists = lists_[octave];
        const std::size_t widest = fft::round_up(plan_.octaves[octave].widest_bins(), width_run);
        std::vector<float> scales(scalings.size() * widest);
        for (std::size_t stretch = 0; stretch < scalings.size(); ++stretch)
            std::ranges::copy(scalings[stretch].scales, &scales[stretch * widest]);
        lists.scales.send(queue_, scales);
        for (const IndexRange& sums : levels) {
            const auto [bundles, longest] = lists.levels.at(sums.first);
            const std::size_t across = fft::divide_up(longest, wave_times);
            fft::set_arguments(add_terms_, 0, lists.bundles.on_device(), as_uint(across), as_uint(bundles.first),
                               as_uint(bundles.end), lists.reads.on_device());
            launch_groups(queue_, add_terms_,
                          fft::divide_up(bundles.size() * wave_items(*queue_.device()), plain_group_items(queue_)) *
                              across);
        }
        const std::size_t scores = levels.back().size() * scalings.size();
        fft::set_arguments(score_series_, 0, lists.sums.on_device(), as_uint(levels.back().first),
                           as_uint(scalings.size()), as_uint(scalings.front().bins), as_uint(scalings.front().block),
                           lists.scales.on_device(), as_uint(widest), scores_.on_device());
        launch_groups(queue_, score_series_, scores);
        queue_.download(scores_.on_device(), 0, scores * sizeof(float), &scores_.on_host()[first_scores_[octave]],
                        false);
    }

    // Launches enough work-groups to cover so many values of each of the octave's rows.
    void launch_for_rows(cl::Kernel& kernel, std::size_t octave, std::size_t values) {
        const std::size_t across = fft::divide_up(values, plain_group_items(queue_) * run_values);
        fft::set_arguments(kernel, 0, lists_[octave].rows.on_device(), as_uint(across));
        if (const std::size_t rows = tables_.trees[octave].rows.size(); rows > 0)
            launch_groups(queue_, kernel, rows * across);
    }

    const DmPlan& plan_;
    const DedispersionTables& tables_;
    std::optional<std::size_t> size_ahead_;
    fft::Queue queue_;
    fft::Queue side_queue_; // which overtakes the other, if the device works ahead
    DeviceArena arena_;
    cl::Program program_;
    cl::Kernel move_bins_ = arena_.kernel(program_, "move_bins");
    cl::Kernel slide_rows_ = arena_.kernel(program_, "slide_rows");
    cl::Kernel add_terms_ = arena_.kernel(program_, "add_terms");
    cl::Kernel score_series_ = arena_.kernel(program_, "score_series");
    Gatherer gatherer_;
    StagedList<float> offsets_;
    std::vector<std::size_t> first_scores_; // [octave]
    TwinBuffer<float> scores_;
    std::vector<Lists> lists_;                     // [octave]
    std::optional<MergedBatches::Place> searched_; // the last batch, until its octave slides
    std::optional<TwinBuffer<float>> viewed_;
    std::optional<DeviceFilter> filter_;
};

} // namespace

std::unique_ptr<Dedisperser> make_device_dedisperser(fft::Device& device, const DmPlan& plan,
                                                     const DedispersionTables& tables, std::size_t threads) {
    return with_device_errors([&] { return std::make_unique<DeviceDedisperser>(device, plan, tables, threads); });
}

} // namespace ozma::dispersed
