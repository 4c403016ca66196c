#include "pipeline/search/pulse/bursts.hpp"

#include "pipeline/number.hpp"
#include "pipeline/search/pulse/profile.hpp"
#include "pipeline/search/pulse/scatter.hpp"
#include "pipeline/search/statistics.hpp"

#include <numeric>
#include <utility>

namespace ozma::pulse {
namespace {

using Strip = Spectrogram::Strip;

// Well above a search's threshold: a fainter stretch cannot be judged, and might be a pulse.
constexpr double loud_sigma = 10;
// Nearly all that is known in the sky has a larger DM.
constexpr double least_sky_dm = 10;

// Takes off the mean of the cells that are like noise. The others, if missing, become 0.
void centre(Strip& strip) {
    std::vector<float> some = some_present(strip.cells);
    if (some.empty() || strip.shape == 0) {
        strip.shape = 0;
        return std::fill(strip.cells.begin(), strip.cells.end(), 0.0F);
    }
    const float middle = median(some);
    const auto near = static_cast<float>(5 * std::sqrt(strip.shape) + 10);
    double sum = 0;
    double count = 0;
    for (const float cell : strip.cells)
        if (std::abs(cell - middle) < near) {
            sum += cell;
            ++count;
        }
    const auto mean = count > 0 ? static_cast<float>(sum / count) : middle;
    for (float& cell : strip.cells)
        cell = std::isnan(cell) ? 0 : cell - mean;
}

double sum_in(const Strip& strip, IndexRange columns) {
    return std::reduce(strip.cells.data() + columns.first, strip.cells.data() + columns.end, 0.0);
}

// Most strips have nothing loud, which sums of pairs show far sooner than running sums do.
bool may_be_loud(const Strip& strip) {
    constexpr float rounding = 0.99F;
    std::vector<float> blocks = strip.cells; // of half a width
    if (strip.shape == 0 || std::ranges::max(blocks) > rounding * excess_threshold(strip.shape, loud_sigma))
        return strip.shape > 0;
    for (double width = 2; blocks.size() >= 2; width *= 2) {
        const auto limit = static_cast<float>(rounding * excess_threshold(strip.shape * width, loud_sigma));
        unsigned loud = 0;
        for (std::size_t i = 0; i + 1 < blocks.size(); ++i)
            loud |= blocks[i] + blocks[i + 1] > limit ? 1U : 0U;
        if (loud != 0)
            return true;
        std::vector<float> pairs(blocks.size() / 2);
        for (std::size_t i = 0; i < pairs.size(); ++i)
            pairs[i] = blocks[2 * i] + blocks[2 * i + 1];
        blocks = std::move(pairs);
    }
    return false;
}

class Finder {
public:
    Finder(Spectrogram spectrogram, const Plan& plan)
        : columns_(spectrogram.strips.front().cells.size()), dms_(plan.dm), largest_dm_(plan.largest_dm()),
          least_dm_(std::max({plan.dm.low, -plan.dm.high, std::min(least_sky_dm, largest_dm_ / 10)})),
          widest_(2 * std::max(plan.width.high, plan.period ? most_duty * plan.period->high : 0) /
                  real(spectrogram.column_ticks)),
          overlapping_(plan.coherent.has_value()), seen_(std::move(spectrogram.strips)) {
        Strip all{{}, 0, 0, std::vector<float>(columns_)};
        for (Strip& strip : seen_) {
            centre(strip);
            all.shape += strip.shape;
            std::ranges::transform(strip.cells, all.cells, all.cells.begin(), std::plus{});
        }
        std::ranges::stable_sort(seen_, {}, &Strip::delay);
        sweep_ = seen_.back().delay - seen_.front().delay;
        if (!may_be_loud(all) && std::ranges::none_of(seen_, may_be_loud))
            return;
        open_ = seen_;
        open_.push_back(std::move(all));
    }

    // Narrow stretches first, so that a train of bursts is not taken for one.
    std::vector<Burst> run() {
        constexpr double least_sweep = 4;
        std::vector<std::vector<double>> running(open_.size());
        for (std::size_t width = 1; width <= columns_ / 2 && largest_dm_ * sweep_ >= least_sweep; width *= 2) {
            std::vector<Loud> louds;
            for (std::size_t strip = 0; strip < open_.size(); ++strip) {
                if (changed_)
                    running[strip] = running_sums(open_[strip].cells);
                add_louds(strip, running[strip], width, louds);
            }
            changed_ = !louds.empty();
            std::ranges::stable_sort(louds, std::greater{}, &Loud::snr);
            for (const Loud& loud : louds)
                if (sum_in(open_[loud.strip], loud.columns) > loud.limit)
                    judge(grown(open_[loud.strip], loud.columns));
        }
        return std::move(bursts_);
    }

private:
    struct Loud {
        std::size_t strip;
        IndexRange columns;
        double snr;
        double limit;
    };

    void add_louds(std::size_t strip, std::span<const double> running, std::size_t width,
                   std::vector<Loud>& louds) const {
        const double shape = open_[strip].shape * real(width);
        if (shape == 0)
            return;
        double limit = excess_threshold(shape, loud_sigma);
        bool measured = false;
        for (std::size_t first = 0; first + width <= columns_; first += (width + 1) / 2) {
            const double sum = running[first + width] - running[first];
            if (sum > limit && !std::exchange(measured, true))
                limit *= std::sqrt(scatter_of(running, width, shape).safe);
            if (sum > limit)
                louds.push_back({strip, {first, first + width}, sum / std::sqrt(shape), limit});
        }
    }

    // Takes in what lies on either side, while that is not much fainter.
    [[nodiscard]] IndexRange grown(const Strip& strip, IndexRange columns) const {
        double sum = sum_in(strip, columns);
        const auto take = [&](IndexRange more) {
            const double added = sum_in(strip, more);
            if (more.size() == 0 || added / real(more.size()) < 0.3 * sum / real(columns.size()))
                return false;
            sum += added;
            columns = {std::min(columns.first, more.first), std::max(columns.end, more.end)};
            return true;
        };
        // A longer step gets over a dip of the burst's own noise.
        for (bool growing = true; growing;) {
            growing = false;
            const std::size_t least = (columns.size() + 7) / 8;
            for (std::size_t step = least; step <= 4 * least && !growing; step *= 2) {
                growing = take({columns.first - std::min(columns.first, step), columns.first});
                growing |= take({columns.end, std::min(columns.end + step, columns_)});
            }
        }
        return columns;
    }

    // The best boxcar's S/N near these columns of the strip at `delay`, once the others are shifted for a DM.
    [[nodiscard]] double best_snr(IndexRange columns, std::span<const Strip> strips, double delay, double dm) const {
        const auto length = static_cast<std::ptrdiff_t>(columns.size());
        std::vector<float> profile(3 * columns.size());
        double shape = 0;
        for (const Strip& strip : strips) {
            shape += strip.shape;
            const std::ptrdiff_t first =
                static_cast<std::ptrdiff_t>(columns.first) - length + std::lround(dm * (strip.delay - delay));
            const std::ptrdiff_t end = std::min(first + 3 * length, static_cast<std::ptrdiff_t>(columns_));
            for (std::ptrdiff_t at = std::max<std::ptrdiff_t>(first, 0); at < end; ++at)
                profile[static_cast<std::size_t>(at - first)] += strip.cells[static_cast<std::size_t>(at)];
        }
        const std::vector<double> running = running_sums(profile);
        double best = 0;
        for (std::size_t width = 1 + columns.size() / 32; width <= profile.size(); width += 1 + width / 8) {
            double highest = 0;
            for (std::size_t first = 0; first + width < running.size(); first += 1 + width / 16)
                highest = std::max(highest, running[first + width] - running[first]);
            best = std::max(best, highest / std::sqrt(real(width) * shape));
        }
        return best;
    }

    [[nodiscard]] bool gains_by_a_sweep(IndexRange columns, std::span<const Strip> strips, double delay,
                                        bool broad) const {
        const double plain = best_snr(columns, strips, delay, 0);
        // A broad burst loses by any sweep, but for its own noise. A narrow one gains whatever noise a sweep finds.
        const double own_noise = 2 / std::sqrt(real(columns.size()) * open_.back().shape);
        const double needed = broad ? plain * (1.3 + own_noise) : 1.1 * plain + 4.5;
        const double most_sweep = std::min(2 * largest_dm_ * sweep_, real(seen_.size() * columns_));
        const double least_sweep = std::max(1.0, real(columns.size()) / 4);
        for (std::size_t step = 0; least_sweep * std::pow(1.2, step) <= most_sweep; ++step)
            if (const double dm = least_sweep * std::pow(1.2, step) / sweep_;
                (dms_.high > 0 && best_snr(columns, strips, delay, dm) > needed) ||
                (dms_.low < 0 && best_snr(columns, strips, delay, -dm) > needed))
                return true;
        return false;
    }

    // For a burst in many strips, whose centres in time show sweeps far shorter than its width.
    [[nodiscard]] bool is_undispersed(IndexRange columns) const {
        struct Moments {
            double sum = 0;
            double moment = 0;
        };
        const IndexRange around = padded(columns, 4);
        std::vector<Moments> strips;
        Moments all;
        double delay = 0;
        for (const Strip& strip : seen_) {
            Moments& own = strips.emplace_back(Moments{sum_in(strip, around)});
            for (std::size_t at = around.first; at < around.end; ++at)
                own.moment += real(at - around.first) * strip.cells[at];
            all = {all.sum + own.sum, all.moment + own.moment};
            delay += own.sum * strip.delay;
        }
        // A least-squares line through the origin: each strip's moment about the common centre, against its lever.
        double levers = 0;
        double products = 0;
        double moments = 0;
        for (std::size_t i = 0; i < strips.size(); ++i) {
            const double lever = strips[i].sum * (seen_[i].delay - delay / all.sum);
            const double moment = strips[i].moment - strips[i].sum * all.moment / all.sum;
            levers += lever * lever;
            products += lever * moment;
            moments += moment * moment;
        }
        const double dm = products / levers;
        const double error =
            std::sqrt(std::max(moments / levers - dm * dm, 0.0) / std::max(real(strips.size()) - 2, 1.0));
        const double doubt = 1 / sweep_ + 6 * error;
        if (dm < -doubt ? dms_.low >= 0 : dm > doubt && dms_.high <= 0)
            return true; // its sweep runs the other way
        return std::abs(dm) < doubt && (std::abs(dm) + 2 * error < least_dm_ || real(columns.size()) > widest_);
    }

    // By a column and a part of its length.
    [[nodiscard]] IndexRange padded(IndexRange columns, std::size_t parts) const {
        const std::size_t margin = 1 + columns.size() / parts;
        return {columns.first - std::min(columns.first, margin), std::min(columns.end + margin, columns_)};
    }

    // How a stretch's power is spread over the strips.
    struct Spread {
        std::vector<double> snrs;
        bool broad = false; // as if it filled half of them
    };

    [[nodiscard]] Spread spread_of(IndexRange columns) const {
        Spread spread;
        double sum = 0;
        double squares = 0;
        double live = 0;
        for (const Strip& strip : seen_) {
            const double snr =
                strip.shape > 0 ? sum_in(strip, columns) / std::sqrt(strip.shape * real(columns.size())) : 0;
            spread.snrs.push_back(snr);
            sum += snr;
            // Less what noise adds, and a burst's own where it has few samples.
            squares += strip.shape > 0 ? snr * snr / (1 + 1 / (strip.shape * real(columns.size()))) - 1 : 0;
            live += strip.shape > 0 ? 1 : 0;
        }
        spread.broad = sum > 0 && sum * sum > squares * live / 2;
        return spread;
    }

    void judge(IndexRange columns) {
        if (spread_of(columns).broad)
            columns = grown(open_.back(), columns);
        const auto [snrs, broad] = spread_of(columns);
        const auto loudest = static_cast<std::size_t>(std::ranges::max_element(snrs) - snrs.begin());
        // A pulse may fill only a part of the band.
        const std::size_t reach = std::max<std::size_t>(seen_.size() / 16, 2);
        const std::size_t first = loudest - std::min(loudest, reach);
        const std::span near = std::span(seen_).subspan(first, std::min(loudest + reach + 1, seen_.size()) - first);
        // What is long and narrow, or is cut off, may be a part of a sweep that leaves the chunk.
        const bool cut = !overlapping_ && (columns.first == 0 || columns.end == columns_) && columns.size() > 8;
        const bool spared = cut || (broad ? !is_undispersed(columns) : columns.size() > columns_ / 8) ||
                            (!broad && gains_by_a_sweep(columns, near, seen_[loudest].delay, broad)) ||
                            gains_by_a_sweep(columns, seen_, seen_[loudest].delay, broad);

        const IndexRange all = padded(columns, 8);
        for (std::size_t strip = 0; strip < seen_.size(); ++strip) {
            const bool masked = !spared && (broad || strip == loudest || snrs[strip] > 4);
            for (std::size_t at = all.first; at < all.end && (masked || spared); ++at) {
                open_.back().cells[at] -= std::exchange(open_[strip].cells[at], 0.0F);
                seen_[strip].cells[at] *= masked ? 0.0F : 1.0F;
            }
            if (masked)
                bursts_.push_back({all, seen_[strip].channels});
        }
        if (spared || broad) // without what rounding left
            std::fill_n(&open_.back().cells[all.first], all.size(), 0.0F);
    }

    std::size_t columns_;
    Interval dms_;
    double largest_dm_;
    double least_dm_;         // what may be above this is not masked
    double widest_;           // unless it has more columns, and so is no pulse of this search
    bool overlapping_;        // the chunks
    double sweep_ = 0;        // from the first strip to the last, at DM 1
    std::vector<Strip> seen_; // without what is masked
    std::vector<Strip> open_; // without all that has been judged; then their sum. Empty if all is quiet
    bool changed_ = true;
    std::vector<Burst> bursts_;
};

} // namespace

std::vector<float> some_present(std::span<const float> cells) {
    constexpr std::size_t enough = 2048;
    std::vector<float> some;
    for (std::size_t i = 0; i < cells.size(); i += cells.size() / enough | 1)
        if (!std::isnan(cells[i]))
            some.push_back(cells[i]);
    return some;
}

std::vector<Burst> find_bursts(Spectrogram spectrogram, const Plan& plan) {
    return Finder(std::move(spectrogram), plan).run();
}

} // namespace ozma::pulse
