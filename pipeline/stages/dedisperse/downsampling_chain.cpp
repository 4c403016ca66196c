#include "pipeline/stages/dedisperse/downsampling_chain.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/dedisperse/stretch_search.hpp"

#include <numeric>

namespace ozma::dispersed {
namespace {

// `place` is that of the first score. Neighbours are summed first, since there are millions of scores a second.
void digest_scores(std::span<const float> scores, std::uint64_t place, Digest& digest) {
    constexpr std::size_t run = 64;
    for (std::size_t first = 0; first < scores.size(); first += run) {
        const std::span own = scores.subspan(first, std::min(run, scores.size() - first));
        digest.add(place + first, std::reduce(own.begin(), own.end(), 0.0),
                   std::sqrt(std::transform_reduce(own.begin(), own.end(), own.begin(), 0.0)));
    }
}

// What some of the values are, when the parts are laid end to end.
std::vector<IndexRange> parts_within(std::span<const IndexRange> parts, IndexRange some) {
    std::vector<IndexRange> own;
    std::size_t start = 0;
    for (const IndexRange& part : parts) {
        const auto place_of = [&](std::size_t value) {
            return part.first + std::clamp(value, start, start + part.size()) - start;
        };
        if (place_of(some.first) < place_of(some.end))
            own.push_back({place_of(some.first), place_of(some.end)});
        start += part.size();
    }
    return own;
}

} // namespace

WorkRange::WorkRange(const DmPlan& plan, const DedispersionTables& tables)
    : WorkRange(plan, tables, {0, plan.chunks()}, {0, plan.fold_trials()}, {0, plan.fourier_trials()}) {}

WorkRange::WorkRange(const DmPlan& plan, const DedispersionTables& tables, IndexRange own_chunks,
                     IndexRange its_fold_trials, IndexRange its_fourier_trials)
    : own(own_chunks), fold_trials(its_fold_trials), fourier_trials(its_fourier_trials), kept(plan.octaves.size()),
      read(own) {
    kept[plan.folded_octave] = fold_trials;
    for (const auto& [octave, trial] : plan.fourier_series(fourier_trials)) {
        IndexRange& range = kept[octave];
        range = range.size() == 0 ? IndexRange{trial, trial + 1}
                                  : IndexRange{std::min(range.first, trial), std::max(range.end, trial + 1)};
    }
    if (fold_trials.size() + fourier_trials.size() > 0) {
        read = {0, plan.chunks()};
        return;
    }
    for (std::size_t index = 0; index < plan.octaves.size(); ++index) {
        const Octave& octave = plan.octaves[index];
        const Tree& tree = tables.trees[index];
        const auto start_from = [&](std::size_t chunk) {
            return fft::divide_up(std::min<std::uint64_t>(chunk * plan.chunk_samples, plan.band.samples),
                                  octave.bin * octave.length) *
                   octave.length;
        };
        const IndexRange bins{start_from(own.first), start_from(own.end)};
        if ((bins.size() == 0 && !owns(plan.chunks() - 1)) || tree.batches.empty())
            continue;
        std::size_t back = tree.lag;
        for (const Row& row : tree.rows)
            back = std::max(back + tree.lag, std::size_t{row.fresh - row.first}) - tree.lag;
        read.first = std::min(read.first, (bins.first - std::min(bins.first, back)) * octave.bin / plan.chunk_samples);
        read.end = std::clamp<std::size_t>((bins.end + tree.lag) * octave.bin / plan.chunk_samples + 1, read.end,
                                           plan.chunks());
    }
}

bool WorkRange::owns(const DmPlan& plan, std::size_t octave, std::int64_t first_bin) const {
    const std::size_t sample =
        static_cast<std::size_t>(std::max<std::int64_t>(first_bin, 0)) * plan.octaves[octave].bin;
    return owns(std::min(sample / plan.chunk_samples, plan.chunks() - 1));
}

DownsamplingChain::DownsamplingChain(const DmPlan& plan, const DedispersionTables& tables, const WorkRange& work_range,
                                     Dedisperser& stage, std::size_t threads, Sinks sinks)
    : plan_(plan), tables_(tables), work_range_(work_range), stage_(stage), threads_(threads), sinks_(std::move(sinks)),
      offsets_(plan.band.channels.size()) {
    for (std::size_t octave = 0; octave < plan.octaves.size(); ++octave) {
        const std::size_t fresh_bins = plan.octaves[octave].fresh_bins();
        const std::size_t lag = fft::round_up(tables.trees[octave].lag, fresh_bins);
        const std::size_t skipped = lag - tables.trees[octave].lag;
        progress_.push_back({skipped, skipped, -static_cast<std::int64_t>(lag)});
    }
    // A part that starts late counts through the earlier chunks, so that its stretches line up with the whole run's.
    while (next_chunk() < work_range.read.first) {
        gamma_shapes_.resize(gamma_shapes_.size() + plan.groups.size());
        feed({.count = plan.chunk_bins()});
    }
}

static void store(State& state, Level& level) {
    state("gamma_shape", level.gamma_shape)("mean", level.mean)("scale", level.scale);
}

void DownsamplingChain::store(State& state) {
    state("gamma_shapes", gamma_shapes_)("offsets", offsets_)("last_levels", last_levels_);
    State& octaves = state.field("octaves");
    for (std::size_t octave = 0; octave < progress_.size(); ++octave) {
        Progress& progress = progress_[octave];
        octaves("filled", progress.filled)("skipped", progress.skipped)("first_bin", progress.first);
        require_valid(progress.filled < plan_.octaves[octave].fresh_bins());
        std::vector<IndexRange> used; // of each row
        std::size_t count = 0;
        for (const Row& row : tables_.trees[octave].rows)
            count += used.emplace_back(IndexRange{row.first, row.fresh + progress.filled}).size();
        octaves.stream("rows", count,
                       [this, used, reads = state.reads()](std::uint64_t first, std::span<float> values) {
                           const std::vector<IndexRange> parts = parts_within(used, {first, first + values.size()});
                           if (!reads) {
                               std::ranges::copy(stage_.read(parts), values.begin());
                               return;
                           }
                           for (const IndexRange& part : parts) {
                               stage_.write(part.first, values.first(part.size()));
                               values = values.subspan(part.size());
                           }
                       });
    }
}

void DownsamplingChain::add(const Chunk& chunk) {
    for (const IndexRange& group : plan_.groups) {
        float& gamma_shape = gamma_shapes_.emplace_back(0);
        for (const Level& level : std::span(chunk.levels).subspan(group.first, group.size()))
            gamma_shape += level.gamma_shape;
    }
    if (plan_.single_pulses && !chunk.is_overlap && !chunk.bursts.empty())
        waiting_.emplace_back([this, events = events_of(chunk.bursts, plan_)] { sinks_.events(events); });
    FineResult fine = stage_.take(chunk);
    if (!fine.hits.empty())
        waiting_.emplace_back([this, events = events_of(fine.hits, plan_, chunk)] { sinks_.events(events); });
    if (!fine.probes.empty() && sinks_.digest != nullptr)
        waiting_.emplace_back([this, probes = std::move(fine.probes), first_sample = chunk.first_sample] {
            constexpr std::size_t digested_probes = 4096;
            for (std::size_t i = 0; i < probes.size(); i += 1 + probes.size() / digested_probes) {
                const double power = probes[i] / to_double(plan_.coherent->fine_trials);
                sinks_.digest->add(~(first_sample * probes.size() + i), power, power);
            }
        });
    if (std::ranges::none_of(progress_, &Progress::is_full))
        settle();
    follow_levels(chunk);
    feed({.count = chunk.samples / plan_.octaves.front().bin, .offsets = offsets_in(0)});
}

void DownsamplingChain::finish() {
    const std::uint64_t samples = work_range_.read.end < plan_.chunks()
                                      ? work_range_.read.end * plan_.chunk_samples
                                      : plan_.band.samples + whole_up(reach_beyond_ends(plan_, plan_.largest_dm()));
    for (std::size_t index = 0; index < progress_.size(); ++index)
        while (progress_[index].first < static_cast<std::int64_t>(fft::divide_up(samples, plan_.octaves[index].bin)))
            feed({.octave = index,
                  .count = plan_.octaves[index].fresh_bins() - progress_[index].filled,
                  .ended = true,
                  .offsets = offsets_in(index)});
    settle();
}

void DownsamplingChain::settle() {
    while (!waiting_.empty())
        conclude_next();
}

void DownsamplingChain::conclude_next() {
    waiting_.front()();
    waiting_.pop_front();
}

// Conditioning subtracts each chunk's own means. That leaves steps between chunks, and removes signals that are not far
// shorter than a chunk. So `offsets_` adds the changes of the means back. A channel that has clearly jumped without the
// others gets their change in place of its own.
void DownsamplingChain::follow_levels(const Chunk& chunk) {
    constexpr double max_errors = 8;
    const auto change_of = [&](std::size_t c) {
        return (chunk.levels[c].mean - last_levels_[c].mean) * chunk.levels[c].scale;
    };
    std::vector<std::size_t> live;
    std::vector<float> changes;
    for (std::size_t c = 0; c < last_levels_.size() && !chunk.detrended; ++c)
        if (chunk.levels[c].gamma_shape > 0 && last_levels_[c].gamma_shape > 0) {
            live.push_back(c);
            changes.push_back(static_cast<float>(change_of(c)));
        }
    const double common = live.empty() ? 0 : median(changes);
    for (const std::size_t c : live) {
        const double most = max_errors * std::sqrt(chunk.levels[c].gamma_shape / to_double(plan_.chunk_samples));
        offsets_[c] += std::abs(change_of(c) - common) < most ? change_of(c) : common;
    }
    last_levels_ = chunk.detrended ? std::vector<Level>{} : chunk.levels;
}

std::vector<float> DownsamplingChain::offsets_in(std::size_t octave) const {
    std::vector<float> offsets;
    for (const double offset : offsets_)
        offsets.push_back(static_cast<float>(offset * to_double(plan_.octaves[octave].bin)));
    return offsets;
}

// Adds bins to an octave. Each time that fills it, the octave is searched and feeds the next one.
void DownsamplingChain::feed(Move move) {
    const std::size_t index = move.octave;
    const std::size_t fresh_bins = plan_.octaves[index].fresh_bins();
    Progress& progress = progress_[index];
    const bool begun = next_chunk() > work_range_.read.first;
    for (std::size_t left = move.count; left > 0; left -= move.count) {
        while (progress.is_full)
            conclude_next();
        move.to = progress.filled;
        move.count = std::min(left, fresh_bins - progress.filled);
        if (begun)
            stage_.move(move);
        move.from += move.count * (index == 0 ? 1 : 2);
        if ((progress.filled += move.count) < fresh_bins)
            continue;

        if (begun)
            announce_search(index, progress.first);
        if (index + 1 < progress_.size())
            feed({.octave = index + 1, .from = progress.skipped, .count = (fresh_bins - progress.skipped) / 2});
        progress = {0, 0, progress.first + static_cast<std::int64_t>(fresh_bins), progress.is_full};
    }
}

// The gamma shape of one bin of each group: the largest in the chunks that a stretch's sweeps can reach.
std::vector<double> DownsamplingChain::gamma_shapes_near(std::size_t octave, std::int64_t first) const {
    const std::size_t bin = plan_.octaves[octave].bin;
    const auto lag = static_cast<std::int64_t>(tables_.trees[octave].lag);
    const auto chunk_at = [&](std::int64_t at) {
        return std::min(static_cast<std::size_t>(std::max<std::int64_t>(at, 0)) * bin / plan_.chunk_samples,
                        next_chunk() - 1);
    };
    std::vector<double> shapes(plan_.groups.size());
    const std::size_t last = chunk_at(first + static_cast<std::int64_t>(plan_.octaves[octave].length) + lag);
    for (std::size_t chunk = chunk_at(first - lag); chunk <= last; ++chunk)
        for (std::size_t group = 0; group < shapes.size(); ++group)
            shapes[group] = std::max(shapes[group], to_double(bin) * gamma_shapes_[chunk * shapes.size() + group]);
    return shapes;
}

// The trials whose series are kept in a stretch.
IndexRange DownsamplingChain::kept_in(std::size_t octave, std::int64_t first) const {
    const bool is_in_run = first >= 0 && static_cast<std::size_t>(first) < plan_.octaves[octave].bins;
    return is_in_run ? work_range_.kept[octave] : IndexRange{};
}

void DownsamplingChain::announce_search(std::size_t index, std::int64_t first) {
    const Octave& octave = plan_.octaves[index];
    std::vector<StretchSearch> stretches;
    std::vector<BoxcarScales> scalings;
    bool is_wanted = false;
    for (std::size_t i = 0; i < octave.stretches; ++i, first += static_cast<std::int64_t>(octave.length)) {
        const StretchSearch& stretch = stretches.emplace_back(plan_, octave, tables_.trees[index], stage_, first, i,
                                                              gamma_shapes_near(index, first));
        scalings.push_back(stretch.scaling());
        is_wanted = is_wanted || (stretch.gamma_shape() > 0 &&
                                  (work_range_.owns(plan_, index, first) || kept_in(index, first).size() > 0));
    }
    if (is_wanted) {
        stage_.expect_search(index, scalings);
        waiting_.emplace_back([this, index, stretches = std::move(stretches), scalings = std::move(scalings)] {
            for (const TrialBatch& batch : tables_.trees[index].batches)
                search(index, batch, stretches, scalings);
        });
    }
    progress_[index].is_full = true;
    waiting_.emplace_back([this, index] {
        stage_.slide(index);
        progress_[index].is_full = false;
    });
}

void DownsamplingChain::search(std::size_t index, const TrialBatch& batch, std::span<const StretchSearch> stretches,
                               std::span<const BoxcarScales> scalings) {
    const Octave& octave = plan_.octaves[index];
    const std::span<const Sum> series = tables_.trees[index].series(batch).first(batch.trials.size());
    std::vector<float> all_scores; // these two serve all the stretches, and are made once one needs them
    std::span<const float> values;
    std::vector<float> scores(batch.series.size());
    for (std::size_t i = 0; i < stretches.size(); ++i) {
        const StretchSearch& stretch = stretches[i];
        const IndexRange kept = kept_in(index, stretch.first());
        const bool is_kept = batch.trials.first < kept.end && kept.first < batch.trials.end;
        const bool is_searched =
            plan_.single_pulses && work_range_.owns(plan_, index, stretch.first()) && stretch.reaches_the_run(batch);
        if (stretch.gamma_shape() == 0 || !(is_kept || is_searched))
            continue;
        if (all_scores.empty())
            all_scores = stage_.search(index, batch, scalings);
        const auto start = static_cast<std::size_t>(stretch.first());
        if (is_kept) {
            if (values.empty())
                values = stage_.view({series.front().first, series.back().first + series.back().length});
            sinks_.series({index,
                           batch.trials,
                           {start, std::min<std::uint64_t>(start + octave.length, octave.bins)},
                           series.front().length,
                           stretch.gamma_shape(),
                           values.subspan(i * octave.length)});
        }
        if (!is_searched)
            continue;
        for (std::size_t own = 0; own < scores.size(); ++own)
            scores[own] = all_scores[own * stretches.size() + i];
        if (sinks_.digest != nullptr)
            digest_scores(std::span(scores).first(series.size()),
                          (start * plan_.octaves.size() + index) * octave.trials.size() + batch.trials.first,
                          *sinks_.digest);
        sinks_.events(stretch.events(batch, scores, threads_, sinks_.leaders));
    }
}

} // namespace ozma::dispersed
