#include "pipeline/stages/dedisperse/host_dedisperser.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/core/threads.hpp"
#include "pipeline/core/timings.hpp"
#include "pipeline/input/page_buffer.hpp"

#include <atomic>
#include <bit>
#include <numeric>

namespace ozma::dispersed {
namespace {

OZMA_VECTORIZED void add_four(const float* __restrict a, const float* __restrict b, const float* __restrict c,
                              const float* __restrict d, float* __restrict sums, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i)
        sums[i] = sums[i] + a[i] + b[i] + c[i] + d[i];
}

// Positive floats order as their bits do, and unlike a float maximum an integer one is vectorised.
OZMA_VECTORIZED float widen(const float* __restrict values, const float* __restrict means, float scale,
                            float* __restrict excess, std::size_t count) {
    std::int32_t highest = 0;
    for (std::size_t i = 0; i < count; ++i) {
        excess[i] += values[i] - means[i];
        highest = std::max(highest, std::bit_cast<std::int32_t>(excess[i] * scale));
    }
    return std::bit_cast<float>(highest);
}

class HostDedisperser final : public Dedisperser {
public:
    HostDedisperser(const DmPlan& plan, const DedispersionTables& tables, std::size_t threads)
        : plan_(plan), tables_(tables), threads_(threads), buffer_(tables.arena_size * sizeof(float)),
          arena_(buffer_.floats()), filters_(threads) {}

    FineResult take(const Chunk& chunk) override {
        std::ranges::copy(chunk.power, arena_.begin());
        return plan_.coherent ? filter(chunk) : FineResult{};
    }

    void move(const Move& move) override {
        const std::vector<Row>& rows = tables_.trees[move.octave].rows;
        in_parallel(rows.size(), move.count, [&](IndexRange some) {
            for (const Row& row : std::span(rows).subspan(some.first, some.size()))
                move_bins(move, row, &arena_[row.source + move.from], arena_.subspan(row.fresh + move.to, move.count));
        });
    }

    // A task takes its sums through one stretch after another, so that their terms stay in the cache.
    std::vector<float> search(std::size_t index, const TrialBatch& batch,
                              std::span<const BoxcarScales> scalings) override {
        const Octave& octave = plan_.octaves[index];
        const Tree& tree = tables_.trees[index];
        const std::span<const Sum> series = tree.series(batch);
        std::vector<float> scores(octave.stretches * series.size());
        for (const IndexRange& level : batch.levels)
            in_parallel(level.size(), octave.length * tree.sums[level.first].terms, [&](IndexRange some) {
                for (std::size_t stretch = 0; stretch < octave.stretches; ++stretch)
                    for (const Sum& sum : std::span(tree.sums).subspan(level.first + some.first, some.size())) {
                        const std::size_t first = stretch * octave.length;
                        const std::size_t count = stretch + 1 < octave.stretches ? octave.length : sum.length - first;
                        add_terms(&arena_[first], std::span(tree.terms).subspan(sum.first_term, sum.terms),
                                  arena_.subspan(sum.first + first, count));
                    }
                for (std::size_t i = some.first; i < some.end && &level == &batch.levels.back(); ++i)
                    for (std::size_t stretch = 0; stretch < octave.stretches; ++stretch)
                        scores[i * octave.stretches + stretch] =
                            score_series(arena_.subspan(series[i].first + stretch * octave.length), scalings[stretch]);
            });
        return scores;
    }

    void slide(std::size_t octave) override {
        const std::vector<Row>& rows = tables_.trees[octave].rows;
        const std::size_t fresh_bins = plan_.octaves[octave].fresh_bins();
        in_parallel(rows.size(), tables_.trees[octave].lag, [&](IndexRange some) {
            for (const Row& row : std::span(rows).subspan(some.first, some.size()))
                std::ranges::copy(arena_.subspan(row.first + fresh_bins, row.fresh - row.first), &arena_[row.first]);
        });
    }

    std::vector<float> read(std::span<const IndexRange> parts) override {
        std::vector<float> values;
        for (const IndexRange& part : parts)
            values.insert(values.end(), arena_.data() + part.first, arena_.data() + part.end);
        return values;
    }

    std::span<const float> view(IndexRange part) override { return arena_.subspan(part.first, part.size()); }

    void write(std::size_t first, std::span<const float> values) override { std::ranges::copy(values, &arena_[first]); }

private:
    // Calls `work` with ranges that cover `count` items. Neighbouring items read the same values, and a range is large
    // enough to pay for starting a thread.
    template <typename Work>
    void in_parallel(std::size_t count, std::size_t values_each, Work work) const {
        constexpr std::size_t task_values = std::size_t{1} << 20;
        const std::size_t each = fft::divide_up(task_values, values_each);
        run_all(fft::divide_up(count, each), threads_, [&](std::size_t task) {
            work(IndexRange{task * each, std::min((task + 1) * each, count)});
        });
    }

    FineResult filter(const Chunk& chunk) {
        const Timed timed("pulse: coherent filters");
        const std::size_t run_dms = 16 * plan_.coherent->filter_dms(); // that share a forward transform
        const std::size_t channels = plan_.band.channels.size();
        const std::size_t frames = channels * chunk.frames;
        const std::size_t frame_bins = plan_.coherent->step / plan_.octaves.front().bin;
        const std::size_t runs = fft::divide_up(plan_.coherent_dms(), run_dms) * frames;
        const FineRules rules(plan_, chunk);
        std::vector<FineResult> parts(plan_.coherent_dms() * frames);
        std::atomic<std::size_t> next = 0;
        run_all(std::min(threads_, runs), threads_, [&](std::size_t thread) {
            if (!filters_[thread])
                filters_[thread] = std::make_unique<HostFilter>(plan_);
            for (std::size_t run = next++; run < runs; run = next++) {
                Task task{run / frames * run_dms,
                          run % frames / chunk.frames,
                          run % chunk.frames,
                          {0, plan_.coherent->blocks()}};
                filters_[thread]->load(chunk, task.channel, task.frame);
                for (const std::size_t end = std::min(task.dm + run_dms, plan_.coherent_dms()); task.dm < end;
                     ++task.dm)
                    parts[task.dm * frames + run % frames] =
                        filters_[thread]->run(chunk, rules, task,
                                              arena_.subspan((task.dm * channels + task.channel) * plan_.chunk_bins() +
                                                                 task.frame * frame_bins,
                                                             frame_bins));
            }
        });
        FineResult all;
        for (const FineResult& part : parts) {
            all.hits.insert(all.hits.end(), part.hits.begin(), part.hits.end());
            all.probes.insert(all.probes.end(), part.probes.begin(), part.probes.end());
        }
        return all;
    }

    const DmPlan& plan_;
    const DedispersionTables& tables_;
    std::size_t threads_;
    PageBuffer buffer_;
    std::span<float> arena_;
    std::vector<std::unique_ptr<HostFilter>> filters_; // [thread]
};

} // namespace

void move_bins(const Move& move, const Row& row, const float* source, std::span<float> bins) {
    if (move.ended)
        return std::fill(bins.begin(), bins.end(), move.offsets[row.channel]);
    if (move.octave == 0)
        std::transform(source, source + bins.size(), bins.begin(),
                       [offset = move.offsets[row.channel]](float bin) { return bin + offset; });
    else
        for (std::size_t i = 0; i < bins.size(); ++i)
            bins[i] = source[2 * i] + source[2 * i + 1];
}

void add_terms(const float* arena, std::span<const std::uint32_t> terms, std::span<float> sums) {
    std::ranges::fill(sums, 0.0F);
    for (; terms.size() >= 4; terms = terms.subspan(4))
        add_four(arena + terms[0], arena + terms[1], arena + terms[2], arena + terms[3], sums.data(), sums.size());
    for (const std::uint32_t term : terms)
        std::transform(sums.begin(), sums.end(), arena + term, sums.begin(), std::plus{});
}

float score_series(std::span<const float> series, const BoxcarScales& scaling) {
    std::vector<float> means(scaling.bins);
    for (std::size_t first = 0, end = 0; first < scaling.bins; first = end) {
        end = first + 2 * scaling.block > scaling.bins ? scaling.bins : first + scaling.block;
        std::fill(&means[first], means.data() + end,
                  std::reduce(&series[first], series.data() + end) / static_cast<float>(end - first));
    }
    std::vector<float> excess(scaling.bins);
    float score = 0;
    for (std::size_t w = 0; w < scaling.scales.size(); ++w)
        score = std::max(score, widen(&series[w], means.data(), scaling.scales[w], excess.data(), scaling.bins));
    return score;
}

std::unique_ptr<Dedisperser> make_host_dedisperser(const DmPlan& plan, const DedispersionTables& tables,
                                                   std::size_t threads) {
    return std::make_unique<HostDedisperser>(plan, tables, threads);
}

} // namespace ozma::dispersed
