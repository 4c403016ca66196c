// The search with a GPU. The device only scores pairs, and the host examines the promising ones with FFTW, so the
// result is the same as without a GPU.
//
//       device   | test | chunk 0 | chunk 1   | chunk 2   |
//       host            | check   | examine 0 | examine 1 | examine 2 | find the best of each kind
//
// A pair is examined if a score may reach its threshold. A result also lists the best signal of each kind, which may be
// under the threshold. So at the end, and before a checkpoint, the highest remaining scores are examined until none
// could beat the best so far.
//
// The device is not trusted: it must first pass a known-answer test, every examination checks its pair's scores, and
// some other pairs are examined as spot checks.
#include "pipeline/setiathome/prefiltered_search.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/threads.hpp"
#include "pipeline/stages/spectra/spectra_stage.hpp"

#include <utility>

namespace ozma::multibeam {
namespace {

constexpr std::size_t first_chunk_pairs = 256; // a unit full of interference overflows among its first pairs
constexpr std::size_t pairs_per_check = 4099;  // a prime, so that every length has its turn
constexpr std::size_t guests_sparing = 8;      // a time-sliced search does one spot check in so many

struct Visit {
    std::size_t pair = 0;
    Scope scope;
};

// What a spot check covers: every kind of signal, but only one part of the bins for pulses.
Scope sample_scope(std::size_t pair) {
    Scope scope = Scope::everything();
    scope.parts = 1U << (pair % (pulse_parts / 2) * 2);
    return scope;
}

// The input of the known-answer test: the unit's samples with three strong impulses, evenly spaced within a segment.
// They make triplets and pulses in every bin, which noise seldom does.
Samples with_clicks(const Subject& subject) {
    const Length& length = subject.table.lengths.front();
    const std::size_t spacing = std::bit_floor(length.segments.width * length.bins) / 4;
    Samples samples = subject.samples;
    const float weight = frame_weights(samples, 4 * std::max<std::size_t>(spacing, 1)).front();
    for (std::size_t click = 0; click < 3; ++click)
        samples[click * spacing] += weight > 0 ? std::sqrt(1 / weight) : 1;
    return samples;
}

class ScreenedSearch {
public:
    ScreenedSearch(const Subject& subject, std::size_t end_pair, std::size_t threads, bool verify, bool is_guest,
                   Progress& progress, const Reports& reports)
        : subject_(subject), first_(progress.next_pair),
          pairs_(std::span(subject.table.pairs).subspan(first_, end_pair - first_)),
          test_(subject.unit, subject.table, with_clicks(subject)), threads_(threads), verify_(verify),
          is_guest_(is_guest), progress_(progress), reports_(reports), tally_(progress.tally) {
        const std::vector<Pair>& all = subject.table.pairs;
        // The test takes each length's fastest chirp; if the length is searched for pulses, the fastest that is.
        for (std::uint32_t length = 0; length < subject.table.lengths.size(); ++length) {
            const bool pulses = !subject.table.lengths[length].folds.empty();
            const auto last = std::find_if(all.rbegin(), all.rend(), [&](const Pair& pair) {
                return pair.length == length && pair.pulses == pulses;
            });
            if (last != all.rend())
                test_pairs_.push_back(*last);
        }
        for (std::size_t first = 0, size = first_chunk_pairs; first < pairs_.size();
             size = std::min(4 * size, GpuPrefilter::slots)) {
            chunks_.push_back(pairs_.subspan(first, std::min(size, pairs_.size() - first)));
            first += size;
        }
    }

    // Task 0 is the known-answer test, and task n is chunk n - 1.
    void run(GpuPrefilter& screen) {
        using Scored = std::pair<std::vector<Scores>, StageTimes>;
        const auto score = [&](std::size_t task) {
            if (task < 2)
                screen.load(task == 0 ? test_ : subject_);
            Scored scored;
            scored.first = screen.score(task == 0 ? test_pairs_ : chunks_[task - 1], scored.second);
            return scored;
        };
        bool tested = false;
        run_in_order(
            1 + chunks_.size(), {1, 1 + chunks_.size()}, [&] { return score; },
            [&](const Scored& scored) {
                progress_.times.add(scored.second);
                if (!std::exchange(tested, true)) {
                    check_known_answers(scored.first);
                    return true;
                }
                examine_promising_pairs(scored.first);
                if (reports_.checkpoint_is_due()) {
                    settle_best();
                    reports_.save();
                }
                return !tally_.overflowed();
            });
        settle_best();
    }

private:
    template <typename Take>
    void examine(const Subject& subject, std::span<const Pair> pairs, std::span<const Scores> scores,
                 std::span<const Visit> visits, Take take) const {
        auto visit = visits.begin();
        run_in_order(
            visits.size(), {threads_, 8 * threads_},
            [&] {
                return [&, examiner = Examiner(subject, FftwEffort::estimate)](std::size_t index) mutable {
                    const auto& [pair, scope] = visits[index];
                    StageTimes unused;
                    SignalSet found = examiner.examine(pairs[pair], scope, unused);
                    check_scores(subject, pairs[pair], scores[pair], scope, found);
                    return found;
                };
            },
            [&](const SignalSet& found) { return take(*visit++, found); });
    }

    void check_known_answers(std::span<const Scores> scores) const {
        std::vector<Visit> visits;
        for (std::size_t pair = 0; pair < test_pairs_.size(); ++pair)
            visits.push_back({pair, sample_scope(pair + 1)});
        as_known_answer_test(
            [&] { examine(test_, test_pairs_, scores, visits, [](const Visit&, const SignalSet&) { return true; }); });
    }

    void examine_promising_pairs(const std::vector<Scores>& chunk) {
        // The device scores the longest FFT last, so checking that pair shows whether it stopped working midway.
        const std::span<const Pair> pairs = pairs_.subspan(scores_.size(), chunk.size());
        const Pair& late = *std::ranges::max_element(pairs.rbegin(), pairs.rend(), {}, &Pair::length);
        const bool is_last = scores_.size() + chunk.size() == pairs_.size();
        const std::size_t sparing = is_guest_ ? guests_sparing : 1;
        std::vector<Visit> visits;
        for (const Scores& scores : chunk) {
            const std::size_t pair = scores_.size();
            scores_.push_back(scores);
            Scope scope = verify_ ? Scope::everything() : scores.leads(subject_.unit);
            if ((pair % pairs_per_check == pairs_per_check / 32 || &pairs_[pair] == &late) &&
                (samples_++ % sparing == 0 || (&pairs_[pair] == &late && is_last)))
                scope |= sample_scope(pair);
            if (!scope.empty())
                visits.push_back({pair, scope});
        }
        examine(subject_, pairs_, scores_, visits, [&](const Visit& visit, const SignalSet& found) {
            tally_.add(first_ + visit.pair, found);
            scores_[visit.pair].clear(visit.scope);
            reports_.progress(first_ + visit.pair + 1);
            return !tally_.overflowed();
        });
        reports_.progress(progress_.next_pair = first_ + scores_.size());
    }

    void settle_best() {
        for (std::size_t most = std::max<std::size_t>(threads_ / 3, 1); !tally_.overflowed() && seek_best(most);
             most *= 2) {
        }
    }

    // Of the scores that could beat the best signal so far, examines the `most` highest of each kind. Returns whether
    // there were any.
    bool seek_best(std::size_t most) {
        struct Lead {
            float score;
            std::size_t pair;
            std::size_t column;
        };
        ByKind<std::vector<Lead>> leads;
        const auto keep_highest = [&](std::vector<Lead>& list) {
            std::ranges::sort(list, std::greater{}, &Lead::score);
            list.resize(std::min(list.size(), most));
        };
        for (std::size_t column = 0; column < Scores::columns; ++column) {
            const Kind kind = kind_of(column);
            const double best = std::max(tally_.findings().best_score(kind),
                                         kind == Kind::pulse ? subject_.unit.pulse_display_thresh : 0);
            float least = 0;
            for (std::size_t pair = 0; pair < scores_.size() && tally_.is_open(kind, first_ + pair); ++pair)
                if (const float score = scores_[pair].values[column];
                    score > least && upper_bound(column, score) >= best) {
                    leads[kind].push_back({score, pair, column});
                    if (leads[kind].size() > 2 * most) {
                        keep_highest(leads[kind]);
                        least = leads[kind].back().score;
                    }
                }
        }

        std::vector<Visit> visits;
        for (std::vector<Lead>& list : leads) {
            keep_highest(list);
            for (const Lead& lead : list)
                visits.push_back({lead.pair, scope_of(lead.column)});
        }
        examine(subject_, pairs_, scores_, visits, [&](const Visit& visit, const SignalSet& found) {
            tally_.add_best(first_ + visit.pair, found);
            return true;
        });
        for (const Visit& visit : visits)
            scores_[visit.pair].clear(visit.scope);
        return !visits.empty();
    }

    const Subject& subject_;
    std::size_t first_; // index in the table of pairs_[0]; other indices here are into pairs_
    std::span<const Pair> pairs_;
    Subject test_;
    std::vector<Pair> test_pairs_;
    std::vector<std::span<const Pair>> chunks_;
    std::size_t threads_;
    bool verify_;
    bool is_guest_;
    Progress& progress_;
    const Reports& reports_;
    Tally& tally_;
    std::size_t samples_ = 0;    // spot checks that have been due, skipped ones included
    std::vector<Scores> scores_; // [pair]; cleared once examined
};

} // namespace

void search_screened(fft::Device& device, const Subject& subject, std::size_t end_pair, std::size_t threads,
                     bool verify, Progress& progress, const Reports& reports) {
    GpuPrefilter screen(device, subject.unit, subject.table);
    ScreenedSearch(subject, end_pair, threads, verify, device.pacer() != nullptr, progress, reports).run(screen);
}

} // namespace ozma::multibeam
