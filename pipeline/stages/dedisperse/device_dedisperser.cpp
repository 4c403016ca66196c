#include "fft/definitions.hpp"
#include "kernels/sources.hpp"
#include "pipeline/compute/buffers.hpp"
#include "pipeline/compute/launch.hpp"
#include "pipeline/stages/dedisperse/dedisperser.hpp"
#include "pipeline/stages/dedisperse/device_filter.hpp"

namespace ozma::dispersed {
namespace {

constexpr std::size_t run_values = 4;

cl::Program build(fft::Device& device) {
    fft::Definitions define;
    define.add("GROUP", plain_group_items);
    define.add("RUN", run_values);
    return device.build(kernel_program(device, define, {kernels::series}));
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
            filter_.emplace(device, queue_, plan);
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
