#include "pipeline/stages/dedisperse/downsampling_chain.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/dedisperse/stretch_search.hpp"

namespace ozma::dispersed {

WorkRange::WorkRange(const DmPlan& plan, const DedispersionTables& tables)
    : WorkRange(plan, tables, {0, plan.chunks()}, {0, plan.fold_trials()}) {}

WorkRange::WorkRange(const DmPlan& plan, const DedispersionTables& tables, IndexRange own_chunks,
                     IndexRange its_fold_trials)
    : own(own_chunks), fold_trials(its_fold_trials), read(own) {
    if (fold_trials.size() > 0) {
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
        const std::size_t length = plan.octaves[octave].length;
        const std::size_t lag = fft::divide_up(tables.trees[octave].lag, length) * length;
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
        const std::vector<Row>& rows = tables_.trees[octave].rows; // which lie side by side
        if (rows.empty())
            continue;
        const std::size_t origin = rows.front().first;
        octaves.stream("rows", rows.back().fresh + plan_.octaves[octave].length - origin,
                       [this, origin, reads = state.reads()](std::uint64_t first, std::span<float> values) {
                           const IndexRange part{origin + first, origin + first + values.size()};
                           if (reads)
                               stage_.write(part.first, values);
                           else
                               std::ranges::copy(stage_.read({&part, 1}), values.begin());
                       });
    }
}

void DownsamplingChain::add(const Chunk& chunk) {
    for (const IndexRange& group : plan_.groups) {
        float& gamma_shape = gamma_shapes_.emplace_back(0);
        for (const Level& level : std::span(chunk.levels).subspan(group.first, group.size()))
            gamma_shape += level.gamma_shape;
    }
    if (!chunk.is_overlap && !chunk.bursts.empty())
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
                  .count = plan_.octaves[index].length - progress_[index].filled,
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
    const Octave& octave = plan_.octaves[index];
    Progress& progress = progress_[index];
    const bool begun = next_chunk() > work_range_.read.first;
    for (std::size_t left = move.count; left > 0; left -= move.count) {
        while (progress.is_full)
            conclude_next();
        move.to = progress.filled;
        move.count = std::min(left, octave.length - progress.filled);
        if (begun)
            stage_.move(move);
        move.from += move.count * (index == 0 ? 1 : 2);
        if ((progress.filled += move.count) < octave.length)
            continue;

        if (begun)
            announce_search(index, progress.first);
        if (index + 1 < progress_.size())
            feed({.octave = index + 1, .from = progress.skipped, .count = (octave.length - progress.skipped) / 2});
        progress = {0, 0, progress.first + static_cast<std::int64_t>(octave.length), progress.is_full};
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

void DownsamplingChain::announce_search(std::size_t index, std::int64_t first) {
    const Octave& octave = plan_.octaves[index];
    const bool is_folded = index == plan_.folded_octave && first >= 0 && static_cast<std::size_t>(first) < octave.bins;
    const IndexRange folds = is_folded ? work_range_.fold_trials : IndexRange{};
    if (work_range_.owns(plan_, index, first) || folds.size() > 0)
        if (StretchSearch stretch(plan_, octave, tables_.trees[index], stage_, first, gamma_shapes_near(index, first));
            stretch.gamma_shape() > 0) {
            stage_.expect_search(index, stretch.scaling());
            waiting_.emplace_back([=, this, stretch = std::move(stretch)] { search(index, first, stretch, folds); });
        }
    progress_[index].is_full = true;
    waiting_.emplace_back([this, index] {
        stage_.slide(index);
        progress_[index].is_full = false;
    });
}

void DownsamplingChain::search(std::size_t index, std::int64_t first, const StretchSearch& stretch, IndexRange folds) {
    const Octave& octave = plan_.octaves[index];
    const Tree& tree = tables_.trees[index];
    const bool own = work_range_.owns(plan_, index, first);
    const auto start = static_cast<std::size_t>(first);
    for (const TrialBatch& batch : tree.batches) {
        const bool folded = batch.trials.first < folds.end && folds.first < batch.trials.end;
        if (!(own && stretch.reaches_the_run(batch)) && !folded)
            continue;
        const std::vector<float> scores = stage_.search(index, batch, stretch.scaling());
        if (folded) {
            const std::span<const Sum> series = tree.series(batch).first(batch.trials.size());
            const std::vector<float> values =
                stage_.read(std::array{IndexRange{series.front().first, series.back().first + series.back().length}});
            sinks_.series({batch.trials,
                           {start, std::min<std::uint64_t>(start + octave.length, octave.bins)},
                           series.front().length,
                           stretch.gamma_shape(),
                           values});
        }
        if (!own)
            continue;
        for (std::size_t i = 0; i < batch.trials.size() && sinks_.digest != nullptr; ++i)
            sinks_.digest->add((start * octave.trials.size() + batch.trials.first + i) * plan_.octaves.size() + index,
                               scores[i], scores[i]);
        sinks_.events(stretch.events(batch, scores, threads_, sinks_.leaders));
    }
}

} // namespace ozma::dispersed
