// Finds periodic pulses, by folding each segment of each bin at every period that Folds lists.
//
// A segment is divided by its mean, so a point that sums n powers of noise has a mean of n. A fold's score is its
// highest point's height above n, over the threshold's height above n. A segment reports at most one fold.
#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/setiathome/finders.hpp"

#include <utility>

namespace ozma::multibeam {
namespace {

constexpr std::size_t tile_values = 4096; // a tile and its fold stay in the L1 cache

using Offsets = std::array<std::size_t, 5>;

// Both kinds of fold return their highest value.
template <std::size_t Ways>
OZMA_VECTORIZED float first_fold(const float* __restrict tile, const Offsets& offsets, std::size_t count,
                                 float* __restrict fold) {
    std::int32_t top = 0;
    for (std::size_t i = 0; i < count; ++i) {
        float sum = tile[i];
        for (std::size_t way = 1; way < Ways; ++way)
            sum += tile[offsets[way] + i];
        fold[i] = sum;
        top = std::max(top, std::bit_cast<std::int32_t>(sum));
    }
    return std::bit_cast<float>(top);
}

OZMA_VECTORIZED float halve(float* __restrict lower, const float* __restrict upper, std::size_t count) {
    std::int32_t top = 0;
    for (std::size_t i = 0; i < count; ++i) {
        lower[i] += upper[i];
        top = std::max(top, std::bit_cast<std::int32_t>(lower[i]));
    }
    return std::bit_cast<float>(top);
}

// Folds a tile: one segment of some neighbouring bins, the `lanes`, each divided by its mean. The lanes are interleaved
// so that one vectorised loop folds them all. They are looked at singly only where a fold is high.
class TileFolder {
public:
    TileFolder(const Powers& powers, std::size_t lanes, SignalSet& findings)
        : powers_(powers), folds_(powers.length.folds), lanes_(lanes), tile_(powers.length.segments.width * lanes),
          fold_(tile_.size()), means_(lanes), best_folds_(lanes), findings_(findings) {}

    void search(std::size_t first_bin, std::size_t start) {
        load(first_bin, start);
        for (std::size_t index = 0; index < folds_.families.size(); ++index) {
            const Family& family = folds_.families[index];
            for (std::size_t rest = family.end_rest; rest-- > family.first_rest;)
                fold_at(family, (family.ways - 1) * family.points + rest, &folds_.thresholds[index * folds_.levels]);
        }
        for (BestFold& best_fold : best_folds_)
            if (best_fold.excess > 0)
                findings_.reported.push_back(std::exchange(best_fold, {}).signal);
    }

private:
    // A segment reports only the fold that is furthest above its threshold.
    struct BestFold {
        double excess = 0;
        Signal signal;
    };

    struct Level {
        std::size_t points;
        double terms;
        double period; // in frames
        double threshold;
    };

    void load(std::size_t first_bin, std::size_t start) {
        const std::size_t width = powers_.length.segments.width;
        first_bin_ = first_bin;
        start_ = start;
        least_excess_ = 0;
        for (std::size_t lane = 0; lane < lanes_; ++lane) {
            double sum = 0;
            for (std::size_t i = 0; i < width; ++i)
                sum += tile_[i * lanes_ + lane] = powers_.frame(start + i)[first_bin + lane];
            means_[lane] = sum / to_double(width);
            const double weight = sum > 0 && first_bin + lane > 0 ? 1 / means_[lane] : 0;
            for (std::size_t i = 0; i < width; ++i)
                tile_[i * lanes_ + lane] = static_cast<float>(tile_[i * lanes_ + lane] * weight);
        }
    }

    void fold_at(const Family& family, std::size_t p, const double* thresholds) {
        const std::size_t gaps = family.ways - 1;
        Offsets offsets{};
        for (std::size_t way = 1; way < family.ways; ++way)
            offsets[way] = (2 * way * p + gaps) / (2 * gaps) * lanes_;
        constexpr std::array first_folds{first_fold<3>, first_fold<4>, first_fold<5>};
        Level level{family.points, to_double(family.ways), to_double(p) / to_double(gaps), 0};
        float top = first_folds[gaps - 2](tile_.data(), offsets, level.points * lanes_, fold_.data());
        for (std::size_t depth = 0;; ++depth) {
            level.threshold = thresholds[depth];
            if (top > std::min(level.terms + (level.threshold - level.terms) * best_score_,
                               level.threshold + level.terms * least_excess_))
                judge(level);
            if (depth + 1 == folds_.levels)
                return;
            const std::size_t half = level.points / 2;
            top = halve(fold_.data(), &fold_[(level.points - half) * lanes_], half * lanes_);
            level = {half, 2 * level.terms, level.period / 2, 0};
        }
    }

    void judge(const Level& level) {
        for (std::size_t lane = 0; lane < lanes_; ++lane) {
            float top = 0;
            for (std::size_t i = 0; i < level.points; ++i)
                top = std::max(top, fold_[i * lanes_ + lane]);
            const double score = (top - level.terms) / (level.threshold - level.terms);
            if (score > best_score_) {
                findings_.offer(describe(level, lane, top));
                best_score_ = score;
            }
            if (const double excess = (top - level.threshold) / level.terms; excess > best_folds_[lane].excess)
                best_folds_[lane] = {excess, describe(level, lane, top)};
        }
        least_excess_ = std::ranges::min_element(best_folds_, {}, &BestFold::excess)->excess;
    }

    [[nodiscard]] Signal describe(const Level& level, std::size_t lane, float top) const {
        const double peak_power = top / level.terms - 1;
        const double snr = peak_power * std::sqrt(level.terms);
        const double thresh = (level.threshold / level.terms - 1) * std::sqrt(level.terms);
        Signal signal{.kind = Kind::pulse,
                      .peak_power = peak_power,
                      .mean_power = means_[lane],
                      .period_s = level.period * powers_.length.frame_s,
                      .snr = snr,
                      .thresh = thresh,
                      .len_prof = to_double(level.points),
                      .bin = first_bin_ + lane,
                      .time_s = powers_.time_s(to_double(start_ + powers_.length.segments.width / 2)),
                      .score = snr / thresh,
                      .log_chance = log_sum_chance(level.terms, top),
                      .segment_start = start_};
        if (level.points < powers_.unit.pulse_pot_length) {
            float bottom = top;
            for (std::size_t i = 0; i < level.points; ++i)
                bottom = std::min(bottom, fold_[i * lanes_ + lane]);
            for (std::size_t i = 0; i < level.points; ++i)
                signal.pot.push_back(static_cast<std::uint8_t>(
                    top > bottom ? (fold_[i * lanes_ + lane] - bottom) / (top - bottom) * 255 : 0));
        }
        return signal;
    }

    const Powers& powers_;
    const Folds& folds_;
    std::size_t lanes_;
    std::vector<float> tile_; // [frame][lane]
    std::vector<float> fold_; // [point][lane]
    std::vector<double> means_;
    std::vector<BestFold> best_folds_;
    SignalSet& findings_;
    std::size_t first_bin_ = 0;
    std::size_t start_ = 0;
    // A fold must beat one of these to be worth a closer look.
    double best_score_ = powers_.unit.pulse_display_thresh;
    double least_excess_ = 0;
};

} // namespace

SignalSet find_pulses(const Powers& powers, std::size_t first_bin, std::size_t end_bin) {
    const Segments& segments = powers.length.segments;
    const std::size_t lanes =
        std::bit_floor(std::clamp<std::size_t>(tile_values / segments.width, 1, end_bin - first_bin));
    SignalSet findings;
    TileFolder folder(powers, lanes, findings);
    for (std::size_t bin = first_bin; bin < end_bin && findings.reported.size() < powers.unit.max_signals; bin += lanes)
        for (std::size_t segment = 0; segment < segments.count; ++segment)
            folder.search(bin, segments.start(segment));
    std::ranges::stable_sort(findings.reported, {}, &Signal::bin);
    return findings;
}

} // namespace ozma::multibeam
