#include "pipeline/search/pulse/cascade.hpp"

#include "pipeline/number.hpp"
#include "pipeline/search/pulse/examine.hpp"
#include "pipeline/search/statistics.hpp"

namespace ozma::pulse {
namespace {

// A score is against plain means, so it may be below what a closer look finds.
constexpr float examined_score = 0.8F;

} // namespace

Cascade::Cascade(const Plan& plan, const Forest& forest, const Share& share, Dedisperser& back_end, std::size_t threads,
                 Sinks sinks)
    : plan_(plan), forest_(forest), share_(share), back_end_(back_end), threads_(threads), sinks_(std::move(sinks)),
      offsets_(plan.band.channels.size()) {
    for (std::size_t octave = 0; octave < plan.octaves.size(); ++octave) {
        const std::size_t length = plan.octaves[octave].length;
        const std::size_t lag = fft::divide_up(forest.trees[octave].lag, length) * length;
        const std::size_t skipped = lag - forest.trees[octave].lag;
        progress_.push_back({skipped, skipped, -static_cast<std::int64_t>(lag)});
    }
    // The octaves' lengths must start where they do in the whole run.
    while (next_chunk() < share.read.first) {
        shapes_.push_back(0);
        feed({.count = plan.chunk_bins()});
    }
}

void Cascade::transfer(Archive& archive) {
    for (Progress& progress : progress_)
        archive(progress.filled, progress.skipped, progress.first);
    archive(shapes_, offsets_);
    std::size_t levels = last_levels_.size();
    archive(levels);
    last_levels_.resize(levels);
    for (Level& level : last_levels_)
        archive(level.shape, level.mean, level.scale);
    for (std::size_t octave = 0; octave < progress_.size(); ++octave)
        transfer_rows(archive, octave);
}

// An octave's rows lie side by side.
void Cascade::transfer_rows(Archive& archive, std::size_t octave) {
    constexpr std::size_t most = std::size_t{1} << 20;
    const std::vector<Row>& rows = forest_.trees[octave].rows;
    const std::size_t end = rows.empty() ? 0 : rows.back().fresh + plan_.octaves[octave].length;
    for (std::size_t first = rows.empty() ? 0 : rows.front().first; first < end; first += most) {
        const IndexRange part{first, std::min(first + most, end)};
        std::vector<float> values = archive.reads() ? std::vector<float>(part.size()) : back_end_.read({&part, 1});
        archive.bytes(std::as_writable_bytes(std::span(values)));
        if (archive.reads())
            back_end_.write(first, values);
    }
}

void Cascade::add(const Chunk& chunk) {
    float& shape = shapes_.emplace_back(0);
    for (const Level& level : chunk.levels)
        shape += level.shape;
    const FineResult fine = back_end_.take(chunk);
    if (!fine.hits.empty())
        sinks_.events(events_of(fine.hits, plan_, chunk));
    constexpr std::size_t digested_probes = 4096;
    for (std::size_t i = 0; i < fine.probes.size() && sinks_.digest != nullptr;
         i += 1 + fine.probes.size() / digested_probes) {
        const double power = fine.probes[i] / real(plan_.coherent->fine_trials);
        sinks_.digest->add(~(chunk.first_tick * fine.probes.size() + i), power, power);
    }
    follow_levels(chunk);
    feed({.count = chunk.ticks / plan_.octaves.front().bin, .offsets = offsets_in(0)});
}

void Cascade::finish() {
    const std::uint64_t ticks = std::min<std::uint64_t>(share_.read.end * plan_.chunk_ticks, plan_.band.ticks);
    for (std::size_t index = 0; index < progress_.size(); ++index)
        while (progress_[index].first < static_cast<std::int64_t>(fft::divide_up(ticks, plan_.octaves[index].bin)))
            feed({.octave = index,
                  .count = plan_.octaves[index].length - progress_[index].filled,
                  .ended = true,
                  .offsets = offsets_in(index)});
}

// Each chunk has lost its own means. That would leave steps between chunks, and take away signals that are not far
// shorter. So the offsets put the changes back, except where a channel has plainly jumped by itself.
void Cascade::follow_levels(const Chunk& chunk) {
    constexpr double most_errors = 8;
    const auto change_of = [&](std::size_t c) {
        return (chunk.levels[c].mean - last_levels_[c].mean) * chunk.levels[c].scale;
    };
    std::vector<std::size_t> live;
    std::vector<float> changes;
    for (std::size_t c = 0; c < last_levels_.size() && !chunk.detrended; ++c)
        if (chunk.levels[c].shape > 0 && last_levels_[c].shape > 0) {
            live.push_back(c);
            changes.push_back(static_cast<float>(change_of(c)));
        }
    const double common = live.empty() ? 0 : median(changes);
    for (const std::size_t c : live) {
        const double most = most_errors * std::sqrt(chunk.levels[c].shape / real(plan_.chunk_ticks));
        offsets_[c] += std::clamp(change_of(c), common - most, common + most);
    }
    last_levels_ = chunk.detrended ? std::vector<Level>{} : chunk.levels;
}

std::vector<float> Cascade::offsets_in(std::size_t octave) const {
    std::vector<float> offsets;
    for (const double offset : offsets_)
        offsets.push_back(static_cast<float>(offset * real(plan_.octaves[octave].bin)));
    return offsets;
}

void Cascade::feed(Move move) {
    const std::size_t index = move.octave;
    const Octave& octave = plan_.octaves[index];
    Progress& progress = progress_[index];
    const bool begun = next_chunk() > share_.read.first;
    for (std::size_t left = move.count; left > 0; left -= move.count) {
        move.to = progress.filled;
        move.count = std::min(left, octave.length - progress.filled);
        if (begun)
            back_end_.move(move);
        move.from += move.count * (index == 0 ? 1 : 2);
        if ((progress.filled += move.count) < octave.length)
            continue;

        if (const auto first = static_cast<std::size_t>(progress.first); progress.first >= 0 && first < octave.bins)
            search(index, {first, std::min<std::uint64_t>(first + octave.length, octave.bins)});
        if (index + 1 < progress_.size())
            feed({.octave = index + 1, .from = progress.skipped, .count = (octave.length - progress.skipped) / 2});
        if (begun)
            back_end_.slide(index);
        progress = {0, 0, progress.first + static_cast<std::int64_t>(octave.length)};
    }
}

// Of one bin of a series: the largest in the chunks that its sweeps can reach.
double Cascade::shape_near(std::size_t octave, IndexRange bins) const {
    const std::size_t bin = plan_.octaves[octave].bin;
    const std::size_t lag = forest_.trees[octave].lag;
    const std::size_t end = std::min((bins.end + lag) * bin / plan_.chunk_ticks + 1, shapes_.size());
    const std::size_t first = std::min((bins.first - std::min(bins.first, lag)) * bin / plan_.chunk_ticks, end - 1);
    return real(bin) * std::ranges::max(std::span(shapes_).subspan(first, end - first));
}

void Cascade::search(std::size_t index, IndexRange bins) {
    const Octave& octave = plan_.octaves[index];
    const Tree& tree = forest_.trees[index];
    const bool own = share_.owns(plan_, index, bins.first);
    const IndexRange folds = index == plan_.folded_octave ? share_.fold_trials : IndexRange{};
    const double shape = own || folds.size() > 0 ? shape_near(index, bins) : 0;
    if (shape == 0)
        return;
    const Screen screen = screen_for(octave, bins.size(), shape);

    for (const Batch& batch : tree.batches) {
        const bool folded = batch.trials.first < folds.end && folds.first < batch.trials.end;
        if (!own && !folded)
            continue;
        std::vector<float> scores = back_end_.search(index, batch, screen);
        if (!own)
            std::ranges::fill(scores, 0);
        for (std::size_t i = 0; i < scores.size() && sinks_.digest != nullptr; ++i)
            sinks_.digest->add((bins.first * octave.trials.size() + batch.trials.first + i) * plan_.octaves.size() +
                                   index,
                               scores[i], scores[i]);
        const std::span<const Sum> series = tree.series(batch);
        const std::size_t pitch = series.front().length;
        std::vector<std::size_t> wanted;
        std::vector<IndexRange> parts;
        for (std::size_t i = 0; i < scores.size(); ++i)
            if (folded || scores[i] > examined_score) {
                wanted.push_back(i);
                parts.push_back({series[i].first, series[i].first + pitch});
            }
        std::vector<float> values = back_end_.read(parts);
        if (folded)
            sinks_.series({batch.trials, bins, pitch, shape, values});

        constexpr std::size_t thread_series = 64;
        std::vector<std::vector<Event>> events(wanted.size());
        run_all(wanted.size(), std::min(threads_, wanted.size() / thread_series + 1), [&](std::size_t i) {
            const std::size_t trial = batch.trials.first + wanted[i];
            if (scores[wanted[i]] > examined_score)
                events[i] = events_in(
                    std::span(values).subspan(i * pitch, pitch), octave, screen, shape,
                    {.time = real(bins.first * octave.bin), .dm = octave.trials[trial].dm, .dm_trial = trial});
        });
        std::ranges::for_each(events, sinks_.events);
    }
}

} // namespace ozma::pulse
