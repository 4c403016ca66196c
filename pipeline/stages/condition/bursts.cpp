#include "pipeline/stages/condition/bursts.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/dm_plan/dm_plan.hpp"
#include "pipeline/stages/dm_plan/series_noise.hpp"

#include <cmath>
#include <numeric>
#include <utility>

namespace ozma::dispersed {
namespace {

// Tells whether a bright stretch of a spectrogram is dispersed as the plan's pulses are.
class DispersionTest {
public:
    // Keeps a reference to the spectrogram, which must have been arranged. `gamma_shape` is that of its strips' sum.
    DispersionTest(const Spectrogram& spectrogram, double gamma_shape, const DmPlan& plan);

    // Whether the largest DM sweeps over enough columns to be told from DM 0.
    [[nodiscard]] bool can_resolve_dms() const;
    // Whether dedispersing a stretch gives a higher S/N than DM 0, over the whole band or near its brightest strip.
    [[nodiscard]] bool improves_when_dedispersed(IndexRange columns, std::size_t brightest, bool broad) const;
    // Fits a DM to a broadband burst's centroid in each strip, which can show a sweep far shorter than the burst.
    [[nodiscard]] bool is_undispersed(IndexRange columns) const;

private:
    [[nodiscard]] double best_snr(IndexRange columns, std::span<const Strip> strips, double delay, double dm) const;
    [[nodiscard]] bool improves_in(IndexRange columns, std::span<const Strip> strips, double delay, bool broad) const;

    const Spectrogram& spectrogram_;
    double gamma_shape_;
    Interval dms_;
    double largest_dm_;
    double min_dm_; // a burst whose DM may be above this counts as dispersed
    double widest_; // in columns; a wider burst cannot be a pulse of this search
    double sweep_;  // columns from the first strip to the last, at DM 1
};

// Nearly all known pulsars and fast radio bursts have a larger DM.
constexpr double min_sky_dm = 10;

DispersionTest::DispersionTest(const Spectrogram& spectrogram, double gamma_shape, const DmPlan& plan)
    : spectrogram_(spectrogram), gamma_shape_(gamma_shape), dms_(plan.dm), largest_dm_(plan.largest_dm()),
      min_dm_(std::max({plan.dm.low, -plan.dm.high, std::min(min_sky_dm, largest_dm_ / 10)})),
      widest_(2 * std::max(plan.width.high, plan.period ? max_duty * plan.period->high : 0) /
              to_double(spectrogram.column_samples)),
      sweep_(spectrogram.strips.back().delay - spectrogram.strips.front().delay) {}

bool DispersionTest::can_resolve_dms() const {
    constexpr double min_columns = 4;
    return largest_dm_ * sweep_ >= min_columns;
}

// The best boxcar's S/N near these columns of the strip at `delay`, once the others are shifted for a DM.
double DispersionTest::best_snr(IndexRange columns, std::span<const Strip> strips, double delay, double dm) const {
    const auto length = static_cast<std::ptrdiff_t>(columns.size());
    std::vector<float> profile(3 * columns.size());
    double gamma_shape = 0;
    for (const Strip& strip : strips) {
        gamma_shape += strip.gamma_shape;
        const std::ptrdiff_t first =
            static_cast<std::ptrdiff_t>(columns.first) - length + std::lround(dm * (strip.delay - delay));
        const std::ptrdiff_t end = std::min(first + 3 * length, static_cast<std::ptrdiff_t>(spectrogram_.columns()));
        for (std::ptrdiff_t at = std::max<std::ptrdiff_t>(first, 0); at < end; ++at)
            profile[static_cast<std::size_t>(at - first)] += strip.cells[static_cast<std::size_t>(at)];
    }
    const std::vector<double> running = running_sums(profile);
    double best = 0;
    for (std::size_t width = 1 + columns.size() / 32; width <= profile.size(); width += 1 + width / 8) {
        double highest = 0;
        for (std::size_t first = 0; first + width < running.size(); first += 1 + width / 16)
            highest = std::max(highest, running[first + width] - running[first]);
        best = std::max(best, highest / std::sqrt(to_double(width) * gamma_shape));
    }
    return best;
}

bool DispersionTest::improves_in(IndexRange columns, std::span<const Strip> strips, double delay, bool broad) const {
    const double plain = best_snr(columns, strips, delay, 0);
    // Any sweep lowers the S/N of broadband interference, apart from its self-noise. Narrowband interference keeps its
    // S/N and gains whatever noise the sweep crosses, so it needs a fixed margin.
    const double own_noise = 2 / std::sqrt(to_double(columns.size()) * gamma_shape_);
    const double needed = broad ? plain * (1.3 + own_noise) : 1.1 * plain + 4.5;
    const double max_sweep =
        std::min(2 * largest_dm_ * sweep_, to_double(spectrogram_.strips.size() * spectrogram_.columns()));
    const double min_sweep = std::max(1.0, to_double(columns.size()) / 4);
    for (std::size_t step = 0; min_sweep * std::pow(1.2, step) <= max_sweep; ++step)
        if (const double dm = min_sweep * std::pow(1.2, step) / sweep_;
            (dms_.high > 0 && best_snr(columns, strips, delay, dm) > needed) ||
            (dms_.low < 0 && best_snr(columns, strips, delay, -dm) > needed))
            return true;
    return false;
}

// A pulse may fill only a part of the band.
bool DispersionTest::improves_when_dedispersed(IndexRange columns, std::size_t brightest, bool broad) const {
    const std::span<const Strip> all = spectrogram_.strips;
    const std::size_t reach = std::max<std::size_t>(all.size() / 16, 2);
    const std::size_t first = brightest - std::min(brightest, reach);
    const std::span near = all.subspan(first, std::min(brightest + reach + 1, all.size()) - first);
    return (!broad && improves_in(columns, near, all[brightest].delay, broad)) ||
           improves_in(columns, all, all[brightest].delay, broad);
}

bool DispersionTest::is_undispersed(IndexRange columns) const {
    struct Moments {
        double sum = 0;
        double moment = 0;
    };
    const IndexRange around = spectrogram_.padded(columns, 4);
    std::vector<Moments> strips;
    Moments all;
    double delay = 0;
    for (const Strip& strip : spectrogram_.strips) {
        Moments& own = strips.emplace_back(Moments{strip.sum_in(around)});
        for (std::size_t at = around.first; at < around.end; ++at)
            own.moment += to_double(at - around.first) * strip.cells[at];
        all = {all.sum + own.sum, all.moment + own.moment};
        delay += own.sum * strip.delay;
    }
    // A least-squares line through the origin, whose slope is the DM. For each strip, `moment` is its centroid's offset
    // in time and `lever` its offset in delay, both weighted by its power.
    double levers = 0;
    double products = 0;
    double moments = 0;
    for (std::size_t i = 0; i < strips.size(); ++i) {
        const double lever = strips[i].sum * (spectrogram_.strips[i].delay - delay / all.sum);
        const double moment = strips[i].moment - strips[i].sum * all.moment / all.sum;
        levers += lever * lever;
        products += lever * moment;
        moments += moment * moment;
    }
    const double dm = products / levers;
    const double error =
        std::sqrt(std::max(moments / levers - dm * dm, 0.0) / std::max(to_double(strips.size()) - 2, 1.0));
    const double doubt = 1 / sweep_ + 6 * error;
    if (dm < -doubt ? dms_.low >= 0 : dm > doubt && dms_.high <= 0)
        return true; // its sweep runs the other way
    return std::abs(dm) < doubt && (std::abs(dm) + 2 * error < min_dm_ || to_double(columns.size()) > widest_);
}

// Well above a search's threshold: a fainter stretch cannot be judged, and might be a pulse.
constexpr double burst_sigma = 10;

class BurstFinder {
public:
    // `all` is the sum of the strips.
    BurstFinder(Spectrogram spectrogram, Strip all, const DmPlan& plan)
        : columns_(spectrogram.columns()), overlapping_(plan.coherent.has_value()), unmasked_(std::move(spectrogram)),
          dispersion_(unmasked_, all.gamma_shape, plan), unjudged_(unmasked_.strips) {
        unjudged_.push_back(std::move(all));
    }

    // Narrow stretches first, so that a train of bursts is not taken for one.
    std::vector<Burst> run() {
        std::vector<std::vector<double>> running(unjudged_.size());
        for (std::size_t width = 1; width <= columns_ / 2 && dispersion_.can_resolve_dms(); width *= 2) {
            std::vector<Crossing> crossings;
            for (std::size_t strip = 0; strip < unjudged_.size(); ++strip) {
                if (changed_)
                    running[strip] = running_sums(unjudged_[strip].cells);
                add_crossings(strip, running[strip], width, crossings);
            }
            changed_ = !crossings.empty();
            std::ranges::stable_sort(crossings, std::greater{}, &Crossing::snr);
            for (const Crossing& crossing : crossings)
                if (unjudged_[crossing.strip].sum_in(crossing.columns) > crossing.limit)
                    judge(grown(unjudged_[crossing.strip], crossing.columns));
        }
        return std::move(bursts_);
    }

private:
    struct Crossing {
        std::size_t strip;
        IndexRange columns;
        double snr;
        double limit;
    };

    void add_crossings(std::size_t strip, std::span<const double> running, std::size_t width,
                       std::vector<Crossing>& crossings) const {
        const double gamma_shape = unjudged_[strip].gamma_shape * to_double(width);
        if (gamma_shape == 0)
            return;
        double limit = excess_threshold(gamma_shape, burst_sigma);
        bool measured = false;
        for (std::size_t first = 0; first + width <= columns_; first += (width + 1) / 2) {
            const double sum = running[first + width] - running[first];
            if (sum > limit && !std::exchange(measured, true))
                limit *= std::sqrt(excess_variance_of(running, width, gamma_shape).safe);
            if (sum > limit)
                crossings.push_back({strip, {first, first + width}, sum / std::sqrt(gamma_shape), limit});
        }
    }

    // Extends a stretch on both sides, for as long as what is added is not much fainter.
    [[nodiscard]] IndexRange grown(const Strip& strip, IndexRange columns) const {
        double sum = strip.sum_in(columns);
        const auto take = [&](IndexRange more) {
            const double added = strip.sum_in(more);
            if (more.size() == 0 || added / to_double(more.size()) < 0.3 * sum / to_double(columns.size()))
                return false;
            sum += added;
            columns = {std::min(columns.first, more.first), std::max(columns.end, more.end)};
            return true;
        };
        // Longer steps are tried too, to get over a dip within the burst.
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

    // How a stretch's power is spread over the strips.
    struct Spread {
        std::vector<double> snrs;
        bool broad = false; // the power is spread as widely as if it filled half of the strips
    };

    [[nodiscard]] Spread spread_of(IndexRange columns) const {
        Spread spread;
        double sum = 0;
        double squares = 0;
        double live = 0;
        for (const Strip& strip : unmasked_.strips) {
            const double snr = strip.gamma_shape > 0
                                   ? strip.sum_in(columns) / std::sqrt(strip.gamma_shape * to_double(columns.size()))
                                   : 0;
            spread.snrs.push_back(snr);
            sum += snr;
            // The square is corrected for the noise, and for the burst's self-noise where it has few samples.
            squares +=
                strip.gamma_shape > 0 ? snr * snr / (1 + 1 / (strip.gamma_shape * to_double(columns.size()))) - 1 : 0;
            live += strip.gamma_shape > 0 ? 1 : 0;
        }
        spread.broad = sum > 0 && sum * sum > squares * live / 2;
        return spread;
    }

    void judge(IndexRange columns) {
        if (spread_of(columns).broad)
            columns = grown(unjudged_.back(), columns);
        const auto [snrs, broad] = spread_of(columns);
        const auto brightest = static_cast<std::size_t>(std::ranges::max_element(snrs) - snrs.begin());
        // A long narrowband stretch, or one at the chunk's edge, may be part of a sweep that leaves the chunk.
        const bool cut = !overlapping_ && (columns.first == 0 || columns.end == columns_) && columns.size() > 8;
        const bool is_kept = cut || (broad ? !dispersion_.is_undispersed(columns) : columns.size() > columns_ / 8) ||
                             dispersion_.improves_when_dedispersed(columns, brightest, broad);

        const IndexRange all = unmasked_.padded(columns, 8);
        for (std::size_t strip = 0; strip < unmasked_.strips.size(); ++strip) {
            const bool masked = !is_kept && (broad || strip == brightest || snrs[strip] > 4);
            for (std::size_t at = all.first; at < all.end && (masked || is_kept); ++at) {
                unjudged_.back().cells[at] -= std::exchange(unjudged_[strip].cells[at], 0.0F);
                unmasked_.strips[strip].cells[at] *= masked ? 0.0F : 1.0F;
            }
            if (masked)
                bursts_.push_back({all, unmasked_.strips[strip].channels});
        }
        if (is_kept || broad) // clears the rounding errors that the subtractions left
            std::fill_n(&unjudged_.back().cells[all.first], all.size(), 0.0F);
    }

    std::size_t columns_;
    bool overlapping_;     // whether neighbouring chunks overlap
    Spectrogram unmasked_; // masked cells are zeroed
    DispersionTest dispersion_;
    std::vector<Strip> unjudged_; // the strips and then their sum, with every judged stretch zeroed
    bool changed_ = true;
    std::vector<Burst> bursts_;
};

} // namespace

void Strip::centre() {
    std::vector<float> some = sample_of_cells(cells);
    if (some.empty() || gamma_shape == 0) {
        gamma_shape = 0;
        return std::fill(cells.begin(), cells.end(), 0.0F);
    }
    const float middle = median(some);
    const auto near = static_cast<float>(5 * std::sqrt(gamma_shape) + 10);
    double sum = 0;
    double count = 0;
    for (const float cell : cells)
        if (std::abs(cell - middle) < near) {
            sum += cell;
            ++count;
        }
    const auto mean = count > 0 ? static_cast<float>(sum / count) : middle;
    for (float& cell : cells)
        cell = std::isnan(cell) ? 0 : cell - mean;
}

double Strip::sum_in(IndexRange columns) const {
    return std::reduce(cells.data() + columns.first, cells.data() + columns.end, 0.0);
}

// Most strips hold no burst, and repeated sums of pairs show that far sooner than running sums do.
bool Strip::may_exceed(double sigma) const {
    constexpr float rounding = 0.99F;
    std::vector<float> blocks = cells; // sums of half a boxcar each
    if (gamma_shape == 0 || std::ranges::max(blocks) > rounding * excess_threshold(gamma_shape, sigma))
        return gamma_shape > 0;
    for (double width = 2; blocks.size() >= 2; width *= 2) {
        const auto limit = static_cast<float>(rounding * excess_threshold(gamma_shape * width, sigma));
        unsigned crossed = 0;
        for (std::size_t i = 0; i + 1 < blocks.size(); ++i)
            crossed |= blocks[i] + blocks[i + 1] > limit ? 1U : 0U;
        if (crossed != 0)
            return true;
        std::vector<float> pairs(blocks.size() / 2);
        for (std::size_t i = 0; i < pairs.size(); ++i)
            pairs[i] = blocks[2 * i] + blocks[2 * i + 1];
        blocks = std::move(pairs);
    }
    return false;
}

IndexRange Spectrogram::padded(IndexRange stretch, std::size_t parts) const {
    const std::size_t margin = 1 + stretch.size() / parts;
    return {stretch.first - std::min(stretch.first, margin), std::min(stretch.end + margin, columns())};
}

Strip Spectrogram::arrange() {
    Strip all{{}, 0, 0, std::vector<float>(columns())};
    for (Strip& strip : strips) {
        strip.centre();
        all.gamma_shape += strip.gamma_shape;
        std::ranges::transform(strip.cells, all.cells, all.cells.begin(), std::plus{});
    }
    std::ranges::stable_sort(strips, {}, &Strip::delay);
    return all;
}

std::vector<float> sample_of_cells(std::span<const float> cells) {
    constexpr std::size_t enough = 2048;
    std::vector<float> some;
    for (std::size_t i = 0; i < cells.size(); i += cells.size() / enough | 1)
        if (!std::isnan(cells[i]))
            some.push_back(cells[i]);
    return some;
}

std::vector<Burst> find_bursts(Spectrogram spectrogram, const DmPlan& plan) {
    Strip all = spectrogram.arrange();
    const auto may_exceed = [](const Strip& strip) { return strip.may_exceed(burst_sigma); };
    if (!may_exceed(all) && std::ranges::none_of(spectrogram.strips, may_exceed))
        return {};
    return BurstFinder(std::move(spectrogram), std::move(all), plan).run();
}

} // namespace ozma::dispersed
