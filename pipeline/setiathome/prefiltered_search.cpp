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

#include "fft/device.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/threads.hpp"
#include "pipeline/stages/spectra/spectra_stage.hpp"

#include <utility>

namespace ozma::multibeam {
namespace {

constexpr std::size_t first_chunk_pairs = 256;  // a unit full of interference overflows among its first pairs
constexpr std::size_t pairs_per_check = 4099;   // a prime, so that every length has its turn
constexpr std::size_t guest_check_interval = 8; // a guest does one spot check in so many

struct Examination {
    std::size_t pair = 0;
    Scope scope;
};

// What a spot check covers: every kind of signal, but only one part of the bins for pulses.
Scope spot_check_scope(std::size_t pair) {
    Scope scope = Scope::everything();
    scope.parts = 1U << (pair % (pulse_parts / 2) * 2);
    return scope;
}

// The input of the known-answer test: the unit's samples with three strong impulses, evenly spaced within a segment.
// They make triplets and pulses in every bin, which noise seldom does.
Samples with_impulses(const PreparedUnit& prepared) {
    const Length& length = prepared.table.lengths.front();
    const std::size_t spacing = std::bit_floor(length.segments.width * length.bins) / 4;
    Samples samples = prepared.samples;
    const float weight = frame_weights(samples, 4 * std::max<std::size_t>(spacing, 1)).front();
    for (std::size_t impulse = 0; impulse < 3; ++impulse)
        samples[impulse * spacing] += weight > 0 ? std::sqrt(1 / weight) : 1;
    return samples;
}

class PrefilteredSearch {
public:
    PrefilteredSearch(const PreparedUnit& prepared, std::size_t end_pair, std::size_t threads, bool verify,
                      bool is_guest, Progress& progress, const SearchCallbacks& callbacks)
        : prepared_(prepared), first_(progress.next_pair),
          pairs_(std::span(prepared.table.pairs).subspan(first_, end_pair - first_)),
          test_(prepared.unit, prepared.table, with_impulses(prepared)), threads_(threads), verify_(verify),
          is_guest_(is_guest), progress_(progress), callbacks_(callbacks), tally_(progress.tally) {
        const std::vector<Pair>& all = prepared.table.pairs;
        // The test takes each length's fastest chirp; if the length is searched for pulses, the fastest that is.
        for (std::uint32_t length = 0; length < prepared.table.lengths.size(); ++length) {
            const bool pulses = !prepared.table.lengths[length].folds.empty();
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
    void run(GpuPrefilter& prefilter) {
        using Scored = std::pair<std::vector<Scores>, StageTimes>;
        const auto score = [&](std::size_t task) {
            if (task < 2)
                prefilter.load(task == 0 ? test_ : prepared_);
            Scored scored;
            scored.first = prefilter.score(task == 0 ? test_pairs_ : chunks_[task - 1], scored.second);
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
                if (callbacks_.checkpoint_is_due()) {
                    settle_best();
                    callbacks_.save();
                }
                return !tally_.overflowed();
            });
        settle_best();
    }

private:
    template <typename Take>
    void examine(const PreparedUnit& prepared, std::span<const Pair> pairs, std::span<const Scores> scores,
                 std::span<const Examination> examinations, Take take) const {
        auto examination = examinations.begin();
        run_in_order(
            examinations.size(), {threads_, 8 * threads_},
            [&] {
                return [&, examiner = Examiner(prepared, FftwEffort::estimate)](std::size_t index) mutable {
                    const auto& [pair, scope] = examinations[index];
                    StageTimes unused;
                    SignalSet found = examiner.examine(pairs[pair], scope, unused);
                    check_scores(prepared, pairs[pair], scores[pair], scope, found);
                    return found;
                };
            },
            [&](const SignalSet& found) { return take(*examination++, found); });
    }

    void check_known_answers(std::span<const Scores> scores) const {
        std::vector<Examination> examinations;
        for (std::size_t pair = 0; pair < test_pairs_.size(); ++pair)
            examinations.push_back({pair, spot_check_scope(pair + 1)});
        as_known_answer_test([&] {
            examine(test_, test_pairs_, scores, examinations,
                    [](const Examination&, const SignalSet&) { return true; });
        });
    }

    void examine_promising_pairs(const std::vector<Scores>& chunk) {
        // The device scores the longest FFT last, so checking that pair shows whether it stopped working midway.
        const std::span<const Pair> pairs = pairs_.subspan(scores_.size(), chunk.size());
        const Pair& late = *std::ranges::max_element(pairs.rbegin(), pairs.rend(), {}, &Pair::length);
        const bool is_last = scores_.size() + chunk.size() == pairs_.size();
        const std::size_t check_interval = is_guest_ ? guest_check_interval : 1;
        std::vector<Examination> examinations;
        for (const Scores& scores : chunk) {
            const std::size_t pair = scores_.size();
            scores_.push_back(scores);
            Scope scope = verify_ ? Scope::everything() : scores.promising(prepared_.unit);
            if ((pair % pairs_per_check == pairs_per_check / 32 || &pairs_[pair] == &late) &&
                (checks_due_++ % check_interval == 0 || (&pairs_[pair] == &late && is_last)))
                scope |= spot_check_scope(pair);
            if (!scope.empty())
                examinations.push_back({pair, scope});
        }
        examine(prepared_, pairs_, scores_, examinations, [&](const Examination& examination, const SignalSet& found) {
            tally_.add(first_ + examination.pair, found);
            scores_[examination.pair].clear(examination.scope);
            callbacks_.progress(first_ + examination.pair + 1);
            return !tally_.overflowed();
        });
        callbacks_.progress(progress_.next_pair = first_ + scores_.size());
    }

    void settle_best() {
        for (std::size_t most = std::max<std::size_t>(threads_ / 3, 1); !tally_.overflowed() && seek_best(most);
             most *= 2) {
        }
    }

    // Of the scores that could beat the best signal so far, examines the `most` highest of each kind. Returns whether
    // there were any.
    bool seek_best(std::size_t most) {
        struct Contender {
            float score;
            std::size_t pair;
            std::size_t column;
        };
        ByKind<std::vector<Contender>> contenders;
        const auto keep_highest = [&](std::vector<Contender>& list) {
            std::ranges::sort(list, std::greater{}, &Contender::score);
            list.resize(std::min(list.size(), most));
        };
        for (std::size_t column = 0; column < Scores::columns; ++column) {
            const Kind kind = kind_of(column);
            const double best = std::max(tally_.findings().best_score(kind),
                                         kind == Kind::pulse ? prepared_.unit.pulse_display_thresh : 0);
            float least = 0;
            for (std::size_t pair = 0; pair < scores_.size() && tally_.is_open(kind, first_ + pair); ++pair)
                if (const float score = scores_[pair].values[column];
                    score > least && upper_bound(column, score) >= best) {
                    contenders[kind].push_back({score, pair, column});
                    if (contenders[kind].size() > 2 * most) {
                        keep_highest(contenders[kind]);
                        least = contenders[kind].back().score;
                    }
                }
        }

        std::vector<Examination> examinations;
        for (std::vector<Contender>& list : contenders) {
            keep_highest(list);
            for (const Contender& contender : list)
                examinations.push_back({contender.pair, scope_of(contender.column)});
        }
        examine(prepared_, pairs_, scores_, examinations, [&](const Examination& examination, const SignalSet& found) {
            tally_.add_best(first_ + examination.pair, found);
            return true;
        });
        for (const Examination& examination : examinations)
            scores_[examination.pair].clear(examination.scope);
        return !examinations.empty();
    }

    const PreparedUnit& prepared_;
    std::size_t first_; // index in the table of pairs_[0]; other indices here are into pairs_
    std::span<const Pair> pairs_;
    PreparedUnit test_;
    std::vector<Pair> test_pairs_;
    std::vector<std::span<const Pair>> chunks_;
    std::size_t threads_;
    bool verify_;
    bool is_guest_;
    Progress& progress_;
    const SearchCallbacks& callbacks_;
    Tally& tally_;
    std::size_t checks_due_ = 0; // spot checks that have been due, skipped ones included
    std::vector<Scores> scores_; // [pair]; cleared once examined
};

} // namespace

void search_with_prefilter(fft::Device& device, const PreparedUnit& prepared, std::size_t end_pair, std::size_t threads,
                           bool verify, Progress& progress, const SearchCallbacks& callbacks) {
    GpuPrefilter prefilter(device, prepared.unit, prepared.table);
    PrefilteredSearch(prepared, end_pair, threads, verify, device.is_guest(), progress, callbacks).run(prefilter);
}

} // namespace ozma::multibeam
