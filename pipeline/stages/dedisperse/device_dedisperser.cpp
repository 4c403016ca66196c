#include "fft/definitions.hpp"
#include "kernels/sources.hpp"
#include "pipeline/compute/buffers.hpp"
#include "pipeline/compute/launch.hpp"
#include "pipeline/stages/dedisperse/bundles.hpp"
#include "pipeline/stages/dedisperse/dedisperser.hpp"
#include "pipeline/stages/dedisperse/device_filter.hpp"

namespace ozma::dispersed {
namespace {

constexpr std::size_t run_values = 4;
constexpr std::size_t bundle_run = 4;
constexpr std::size_t width_run = 6; // the widest boxcar of an octave, at the default loss
constexpr std::size_t group_values = plain_group_items * run_values;
constexpr std::size_t gathered_pieces = 1024; // at a time
// Kernels read beyond the ends of terms and series, and then drop what they make of that.
constexpr std::size_t spare_values = 2 * max_bundle_spread;

cl::Program build(fft::Device& device) {
    fft::Definitions define;
    define.add("GROUP", plain_group_items);
    define.add("RUN", run_values);
    define.add("BUNDLE", bundle_sums);
    define.add("BUNDLE_RUN", bundle_run);
    define.add("WIDTH_RUN", width_run);
    return device.build(kernel_program(device, define, {kernels::series}));
}

std::size_t most_series(const DedispersionTables& tables) {
    std::size_t most = 0;
    for (const Tree& tree : tables.trees)
        for (const TrialBatch& batch : tree.batches)
            most = std::max(most, batch.series.size());
    return most;
}

class DeviceDedisperser final : public Dedisperser {
public:
    DeviceDedisperser(fft::Device& device, const DmPlan& plan, const DedispersionTables& tables)
        : plan_(plan), tables_(tables), queue_(device.make_queue()), program_(build(device)),
          move_bins_(program_, "move_bins"), slide_rows_(program_, "slide_rows"), add_terms_(program_, "add_terms"),
          score_series_(program_, "score_series"), gather_(program_, "gather"),
          arena_(device.make_buffer((tables.arena_size + spare_values) * sizeof(float))),
          pieces_(device, queue_, gathered_pieces + 1),
          results_(device, queue_, std::max(gathered_pieces * group_values, most_series(tables))),
          lists_(tables.trees.size()) {
        queue_.enqueueFillBuffer(arena_, 0.0F, 0, (tables.arena_size + spare_values) * sizeof(float));
        for (std::size_t octave = 0; octave < lists_.size(); ++octave) {
            BundledTree bundled(tables.trees[octave]);
            lists_[octave].rows.send(queue_, tables.trees[octave].rows);
            lists_[octave].sums.send(queue_, tables.trees[octave].sums);
            lists_[octave].bundles.send(queue_, std::move(bundled.bundles));
            lists_[octave].terms.send(queue_, std::move(bundled.terms));
            lists_[octave].levels = std::move(bundled.levels);
        }
        if (plan.coherent)
            filter_.emplace(device, queue_, plan);
    }

    FineResult take(const Chunk& chunk) override {
        return with_device_errors([&] {
            if (filter_)
                return filter_->run(chunk, arena_);
            if (chunk.device_power) {
                queue_.enqueueCopyBuffer(*chunk.device_power, arena_, 0, 0, chunk.device_power->getInfo<CL_MEM_SIZE>());
                finish(); // the chunk's buffer will be filled again
            } else {
                write(0, chunk.power);
            }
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
            std::vector<float> padded = scaling.scales;
            padded.resize(fft::divide_up(padded.size(), width_run) * width_run);
            const cl::Buffer& scales = lists.scales.send(queue_, std::move(padded));
            for (const IndexRange& sums : batch.levels) {
                const BundledTree::Level& level = lists.levels.at(sums.first);
                fft::set_arguments(add_terms_, 3, as_uint(level.bundles.first), lists.terms.on_device());
                launch(add_terms_, lists.bundles.on_device(), level.bundles.size(), level.longest, bundle_run);
            }
            fft::set_arguments(score_series_, 0, arena_, lists.sums.on_device(), as_uint(batch.levels.back().first),
                               as_uint(scaling.bins), as_uint(scaling.block), scales, as_uint(scaling.scales.size()),
                               results_.on_device());
            fft::Sequence(queue_).launch(score_series_, batch.series.size(), plain_group_items);
            std::vector<float> scores;
            fetch_results(batch.series.size(), scores);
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
            const std::span<cl_uint2> pieces = pieces_.on_host();
            std::size_t count = 0;
            std::size_t gathered = 0;
            const auto fetch = [&] {
                pieces[count] = {{0, as_uint(gathered)}};
                pieces_.upload(count + 1);
                fft::set_arguments(gather_, 0, arena_, pieces_.on_device(), results_.on_device());
                fft::Sequence(queue_).launch(gather_, std::exchange(count, 0), plain_group_items);
                fetch_results(std::exchange(gathered, 0), values);
            };
            for (const IndexRange& part : parts)
                for (std::size_t first = part.first; first < part.end; first += group_values) {
                    pieces[count++] = {{as_uint(first), as_uint(gathered)}};
                    gathered += std::min(group_values, part.end - first);
                    if (count == gathered_pieces)
                        fetch();
                }
            if (count > 0)
                fetch();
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
    // The wait is short and the next launch depends on it, so only a guest sleeps.
    void finish() const {
        queue_.wait_idle();
        queue_.finish();
    }

    // Appends the first `count` results.
    void fetch_results(std::size_t count, std::vector<float>& values) {
        const std::span<const float> results = results_.download(count);
        finish();
        values.insert(values.end(), results.begin(), results.end());
    }

    // Launches enough work-groups to cover `values` values for each of the list's entries.
    void launch(cl::Kernel& kernel, const cl::Buffer& list, std::size_t entries, std::size_t values,
                std::size_t item_values = run_values) {
        const std::size_t across = fft::divide_up(values, plain_group_items * item_values);
        fft::set_arguments(kernel, 0, arena_, list, as_uint(across));
        if (entries > 0)
            fft::Sequence(queue_).launch(kernel, entries * across, plain_group_items);
    }

    struct Lists {
        ListBuffer<Row> rows;
        ListBuffer<Sum> sums;
        ListBuffer<Bundle> bundles;
        ListBuffer<std::uint32_t> terms;
        std::map<std::size_t, BundledTree::Level> levels;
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
    cl::Kernel gather_;
    cl::Buffer arena_;
    TwinBuffer<cl_uint2> pieces_;
    TwinBuffer<float> results_; // scores, or gathered values
    std::vector<Lists> lists_;  // [octave]
    ListBuffer<float> offsets_;
    std::optional<DeviceFilter> filter_;
};

} // namespace

std::unique_ptr<Dedisperser> make_device_dedisperser(fft::Device& device, const DmPlan& plan,
                                                     const DedispersionTables& tables) {
    return with_device_errors([&] { return std::make_unique<DeviceDedisperser>(device, plan, tables); });
}

} // namespace ozma::dispersed
