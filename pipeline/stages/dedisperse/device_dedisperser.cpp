#include "fft/definitions.hpp"
#include "kernels/sources.hpp"
#include "pipeline/compute/buffers.hpp"
#include "pipeline/compute/launch.hpp"
#include "pipeline/core/timings.hpp"
#include "pipeline/stages/dedisperse/bundles.hpp"
#include "pipeline/stages/dedisperse/dedisperser.hpp"
#include "pipeline/stages/dedisperse/device_filter.hpp"
#include "pipeline/stages/dm_plan/device_power.hpp"

namespace ozma::dispersed {
namespace {

constexpr std::size_t run_values = 4;
constexpr std::size_t bundle_run = 4;
constexpr std::size_t width_run = 6; // the widest boxcar of an octave, at the default loss
constexpr std::size_t group_values = most_plain_group_items * run_values;
constexpr std::size_t gathered_pieces = 1024; // at a time
static_assert(max_bundle_spread + fft::crew_items * bundle_run <= gap_values);

cl::Program build(fft::Device& device) {
    fft::Definitions define;
    define.add("GROUP", plain_group_items(device));
    define.add("RUN", run_values);
    define.add("BUNDLE", bundle_sums);
    define.add("BUNDLE_RUN", bundle_run);
    define.add("WIDTH_RUN", width_run);
    return device.build(kernel_program(device, define, {kernels::series}));
}

// What the arena takes if every batch has room of its own, which lets the device work ahead of the host. That is empty
// if the device cannot spare the room, or is a guest's. The host then also reads some parts of the arena while others
// are written. OpenCL does not promise that this works, but it does on a CPU and with NVIDIA's driver.
std::optional<std::size_t> size_to_work_ahead(const fft::Device& device, const DedispersionTables& tables) {
    std::size_t size = tables.first_sum;
    for (const Tree& tree : tables.trees)
        for (const TrialBatch& batch : tree.batches)
            size += batch.size;
    const std::size_t spare_bytes = device.has_own_memory() ? device.memory_bytes() / 8 : std::size_t{16} << 20;
    const bool fits = (size - tables.arena_size) * sizeof(float) <= spare_bytes &&
                      size * sizeof(float) <= device.max_buffer_bytes() && size <= std::numeric_limits<cl_uint>::max();
    const bool may = !device.is_guest() && (!device.is_gpu() || device.limits().ptx);
    return fits && may ? std::optional(size) : std::nullopt;
}

std::size_t series_in(const Tree& tree) {
    std::size_t count = 0;
    for (const TrialBatch& batch : tree.batches)
        count += batch.series.size();
    return count;
}

std::size_t series_in(const DedispersionTables& tables) {
    std::size_t count = 0;
    for (const Tree& tree : tables.trees)
        count += series_in(tree);
    return count;
}

// For a wait that is short, with the device idle after it. Only a guest sleeps.
void finish_soon(const fft::Queue& queue) {
    queue.wait_idle();
    queue.finish();
}

// Fetches scattered parts of the arena in few transfers.
class Gatherer {
public:
    Gatherer(const fft::Device& device, const fft::Queue& queue, const cl::Program& program)
        : gather_(program, "gather"), pieces_(device, queue, gathered_pieces + 1),
          gathered_(device, queue, gathered_pieces * group_values) {}

    std::vector<float> read(const fft::Queue& queue, const cl::Buffer& arena, std::span<const IndexRange> parts) {
        std::vector<float> values;
        if (parts.size() == 1 && parts[0].size() > gathered_.on_host().size()) {
            values.resize(parts[0].size());
            read_back(queue, arena, parts[0].first, std::span(values));
            return values;
        }
        const std::span<cl_uint2> pieces = pieces_.on_host();
        const std::span<float> gathered = gathered_.on_host();
        std::size_t count = 0;
        std::size_t size = 0;
        const auto fetch = [&] {
            if (parts.size() == 1) {
                queue.download(arena, parts[0].first * sizeof(float), size * sizeof(float), gathered.data(), false);
            } else {
                pieces[count] = {{0, as_uint(size)}};
                queue.upload(pieces_.on_device(), 0, (count + 1) * sizeof(cl_uint2), pieces.data(), false);
                fft::set_arguments(gather_, 0, arena, pieces_.on_device(), gathered_.on_device());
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
    cl::Kernel gather_;
    TwinBuffer<cl_uint2> pieces_;
    TwinBuffer<float> gathered_;
};

class DeviceDedisperser final : public Dedisperser {
public:
    DeviceDedisperser(fft::Device& device, const DmPlan& plan, const DedispersionTables& tables)
        : plan_(plan), tables_(tables), size_ahead_(size_to_work_ahead(device, tables)), queue_(device.make_queue()),
          side_queue_(size_ahead_ ? device.make_queue() : queue_), program_(build(device)),
          move_bins_(program_, "move_bins"), slide_rows_(program_, "slide_rows"), add_terms_(program_, "add_terms"),
          score_series_(program_, "score_series"),
          arena_(device.make_buffer(size_ahead_.value_or(tables.arena_size) * sizeof(float))),
          gatherer_(device, queue_, program_), offsets_(device, queue_, plan.band.channels.size()),
          scores_(device, queue_, 1 + series_in(tables)), lists_(tables.trees.size()) {
        queue_.enqueueFillBuffer(arena_, 0.0F, 0, arena_.getInfo<CL_MEM_SIZE>());
        for (std::size_t octave = 0, shift = 0, series = 0; octave < lists_.size(); ++octave) {
            const Tree& tree = tables.trees[octave];
            Lists& lists = lists_[octave];
            lists.first_score = std::exchange(series, series + series_in(tree));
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
            filter_.emplace(device, queue_, plan);
    }

    FineResult take(const Chunk& chunk) override {
        return with_device_errors([&] {
            if (filter_)
                return filter_->run(chunk, arena_);
            if (DevicePower* const power = chunk.device_power.get()) {
                queue_.enqueueCopyBuffer(power->values, arena_, 0, 0, power->values.getInfo<CL_MEM_SIZE>(), nullptr,
                                         &power->taken.emplace());
                queue_.flush();
            } else {
                write(0, chunk.power);
            }
            return FineResult{};
        });
    }

    void move(const Move& move) override {
        with_device_errors([&] {
            if (!move.offsets.empty())
                send_offsets(move.offsets);
            fft::set_arguments(move_bins_, 3, as_uint(move.from), as_uint(move.to), as_uint(move.count),
                               as_uint(move.ended ? 0 : (move.octave == 0 ? 1 : 2)), offsets_.on_device());
            launch(move_bins_, lists_[move.octave].rows.on_device(), tables_.trees[move.octave].rows.size(),
                   move.count);
        });
    }

    void expect_search(std::size_t octave, const BoxcarScales& scaling) override {
        if (Lists& lists = lists_[octave]; !lists.merged_levels.empty())
            with_device_errors([&] {
                launch_search(lists, lists.merged_levels, scaling);
                lists.scored = fft::mark(queue_);
            });
    }

    std::vector<float> search(std::size_t octave, const TrialBatch& batch, const BoxcarScales& scaling) override {
        return with_device_errors([&] {
            const Timed timed("pulse: waiting for scores");
            Lists& lists = lists_[octave];
            if (size_ahead_) {
                searched_ = lists.places[static_cast<std::size_t>(&batch - tables_.trees[octave].batches.data())];
                if (lists.scored)
                    fft::sleep_until(*std::exchange(lists.scored, std::nullopt));
            } else {
                searched_.emplace();
                launch_search(lists, batch.levels, scaling);
                finish_soon(queue_);
            }
            const float* const scores = &scores_.on_host()[lists.first_score + searched_->first_series];
            return std::vector(scores, scores + batch.series.size());
        });
    }

    void slide(std::size_t octave) override {
        searched_.reset();
        with_device_errors([&] {
            slide_rows_.setArg(3, as_uint(plan_.octaves[octave].length));
            launch(slide_rows_, lists_[octave].rows.on_device(), tables_.trees[octave].rows.size(),
                   plan_.octaves[octave].length);
        });
    }

    // What has been searched is complete, so reading that need not wait for the work that is queued.
    std::vector<float> read(std::span<const IndexRange> parts) override {
        std::vector<IndexRange> own;
        for (const IndexRange& part : parts) {
            const std::size_t shift = searched_ && part.first >= tables_.first_sum ? searched_->shift : 0;
            own.push_back({part.first + shift, part.end + shift});
        }
        return with_device_errors([&] { return gatherer_.read(searched_ ? side_queue_ : queue_, arena_, own); });
    }

    void write(std::size_t first, std::span<const float> values) override {
        with_device_errors([&] {
            queue_.wait_idle();
            queue_.enqueueWriteBuffer(arena_, CL_TRUE, first * sizeof(float), values.size_bytes(), values.data());
        });
    }

private:
    // One octave's.
    struct Lists {
        ListBuffer<Row> rows;
        ListBuffer<Sum> sums;
        ListBuffer<Bundle> bundles;
        ListBuffer<std::uint32_t> terms;
        std::map<std::size_t, BundledTree::Level> levels;
        ListBuffer<float> scales;
        std::size_t first_score = 0;
        // For working ahead.
        std::vector<IndexRange> merged_levels;
        std::vector<MergedBatches::Place> places;
        std::optional<cl::Event> scored;
    };

    void send_lists(const Tree& tree, Lists& lists) {
        BundledTree bundled(tree);
        lists.rows.send(queue_, tree.rows);
        lists.sums.send(queue_, tree.sums);
        lists.bundles.send(queue_, std::move(bundled.bundles));
        lists.terms.send(queue_, std::move(bundled.terms));
        lists.levels = std::move(bundled.levels);
    }

    // It waits only for the upload before, and not for all the queue's work.
    void send_offsets(std::span<const float> offsets) {
        if (offsets_sent_ && std::ranges::equal(offsets, offsets_.on_host()))
            return;
        if (offsets_sent_)
            fft::sleep_until(*offsets_sent_);
        offsets_.upload(offsets);
        offsets_sent_ = fft::mark(queue_);
    }

    // The scores are on the host once the queue is done.
    void launch_search(Lists& lists, std::span<const IndexRange> levels, const BoxcarScales& scaling) {
        std::vector<float> padded = scaling.scales;
        padded.resize(fft::divide_up(padded.size(), width_run) * width_run);
        const cl::Buffer& scales = lists.scales.send(side_queue_, std::move(padded));
        for (const IndexRange& sums : levels) {
            const BundledTree::Level& level = lists.levels.at(sums.first);
            fft::set_arguments(add_terms_, 3, as_uint(level.bundles.first), lists.terms.on_device());
            launch(add_terms_, lists.bundles.on_device(), level.bundles.size(), level.longest, bundle_run);
        }
        const IndexRange series = levels.back();
        fft::set_arguments(score_series_, 0, arena_, lists.sums.on_device(), as_uint(series.first),
                           as_uint(scaling.bins), as_uint(scaling.block), scales, as_uint(scaling.scales.size()),
                           scores_.on_device());
        launch_groups(queue_, score_series_, series.size());
        queue_.download(scores_.on_device(), 0, series.size() * sizeof(float), &scores_.on_host()[lists.first_score],
                        false);
    }

    // Launches enough work-groups to cover `values` values for each of the list's entries.
    void launch(cl::Kernel& kernel, const cl::Buffer& list, std::size_t entries, std::size_t values,
                std::size_t item_values = run_values) {
        const std::size_t across = fft::divide_up(values, plain_group_items(queue_) * item_values);
        fft::set_arguments(kernel, 0, arena_, list, as_uint(across));
        if (entries > 0)
            launch_groups(queue_, kernel, entries * across);
    }

    const DmPlan& plan_;
    const DedispersionTables& tables_;
    std::optional<std::size_t> size_ahead_;
    fft::Queue queue_;
    fft::Queue side_queue_; // which overtakes the other, if the device works ahead
    cl::Program program_;
    cl::Kernel move_bins_;
    cl::Kernel slide_rows_;
    cl::Kernel add_terms_;
    cl::Kernel score_series_;
    cl::Buffer arena_;
    Gatherer gatherer_;
    TwinBuffer<float> offsets_;
    std::optional<cl::Event> offsets_sent_;
    TwinBuffer<float> scores_;
    std::vector<Lists> lists_;                     // [octave]
    std::optional<MergedBatches::Place> searched_; // the last batch, until its octave slides
    std::optional<DeviceFilter> filter_;
};

} // namespace

std::unique_ptr<Dedisperser> make_device_dedisperser(fft::Device& device, const DmPlan& plan,
                                                     const DedispersionTables& tables) {
    return with_device_errors([&] { return std::make_unique<DeviceDedisperser>(device, plan, tables); });
}

} // namespace ozma::dispersed
