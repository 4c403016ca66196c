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

struct FittedDm {
    double dm = 0;
    double error = std::numeric_limits<double>::infinity();
};

struct BestBoxcar {
    double snr = 0;
    double centre = 0; // in columns
    double width = 1;
    double gamma_shape = 0;
};

// Tells whether a bright stretch of a spectrogram is dispersed as the plan's pulses are.
class DispersionTest {
public:
    // Keeps a reference to the spectrogram. `gamma_shape` is that of its strips' sum.
    DispersionTest(const Spectrogram& spectrogram, double gamma_shape, const DmPlan& plan);

    // Whether the largest DM sweeps over enough columns to be told from DM 0.
    [[nodiscard]] bool can_resolve_dms() const;
    // Whether dedispersing a stretch gives a higher S/N than DM 0, over the whole band or near its brightest strip.
    // `snrs` are the stretch's in each strip.
    [[nodiscard]] bool improves_when_dedispersed(IndexRange columns, std::span<const double> snrs, bool broad) const;
    // Fits a DM to a burst's centroid in each strip, which can show a sweep far shorter than the burst.
    [[nodiscard]] FittedDm fit_dm(IndexRange columns, std::span<const Strip> strips) const;
    // Whether a fit shows a DM of the searched sign.
    [[nodiscard]] bool is_dispersed(FittedDm fit) const;
    // Whether it rules out any DM that is sought.
    [[nodiscard]] bool is_undispersed(FittedDm fit, IndexRange columns) const;
    // The best boxcar near these columns of the strip at `delay`, once the others are shifted for a DM.
    [[nodiscard]] BestBoxcar best_boxcar(IndexRange columns, std::span<const Strip> strips, double delay,
                                         double dm) const;

private:
    [[nodiscard]] double doubt_of(FittedDm fit) const { return 0.5 / sweep_ + 4 * fit.error; }
    [[nodiscard]] bool improves_in(IndexRange columns, std::span<const Strip> strips, double delay, double factor,
                                   double margin) const;

    const Spectrogram& spectrogram_;
    double gamma_shape_;
    Interval dms_;
    double largest_dm_;
    double min_dm_; // a burst whose DM may be above this counts as dispersed
    double widest_; // in columns; a wider burst cannot be a pulse of this search
    double sweep_;  // columns from the first strip to the last, at DM 1
};

// Nearly all known pulsars and fast radio bursts have a larger DM. A masked burst still gets its row, but folding would
// lose it, so a search that folds masks less.
constexpr double usual_sky_dm = 10;

DispersionTest::DispersionTest(const Spectrogram& spectrogram, double gamma_shape, const DmPlan& plan)
    : spectrogram_(spectrogram), gamma_shape_(gamma_shape), dms_(plan.dm), largest_dm_(plan.largest_dm()),
      min_dm_(least_sought_dm(plan, plan.period ? nearest_pulsar_dm : usual_sky_dm)),
      widest_(2 * plan.widest_pulse() / to_double(spectrogram.column_samples)),
      sweep_(spectrogram.strips.back().delay - spectrogram.strips.front().delay) {}

bool DispersionTest::can_resolve_dms() const {
    constexpr double min_columns = 4;
    return largest_dm_ * sweep_ >= min_columns;
}

BestBoxcar DispersionTest::best_boxcar(IndexRange columns, std::span<const Strip> strips, double delay,
                                       double dm) const {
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
    BestBoxcar best;
    for (std::size_t width = 1 + columns.size() / 32; width <= profile.size(); width += 1 + width / 8) {
        const double scale = 1 / std::sqrt(to_double(width) * gamma_shape);
        for (std::size_t first = 0; first + width < running.size(); first += 1 + width / 16)
            if (const double snr = scale * (running[first + width] - running[first]); snr > best.snr)
                best = {snr, to_double(columns.first + first) - to_double(length) + to_double(width) / 2,
                        to_double(width), to_double(width) * gamma_shape};
    }
    return best;
}

bool DispersionTest::improves_in(IndexRange columns, std::span<const Strip> strips, double delay, double factor,
                                 double margin) const {
    const double needed = factor * best_boxcar(columns, strips, delay, 0).snr + margin;
    const double max_sweep =
        std::min(2 * largest_dm_ * sweep_, to_double(spectrogram_.strips.size() * spectrogram_.columns()));
    const double min_sweep = std::max(1.0, to_double(columns.size()) / 4);
    for (std::size_t step = 0; min_sweep * std::pow(1.2, step) <= max_sweep; ++step)
        if (const double dm = min_sweep * std::pow(1.2, step) / sweep_;
            (dms_.high > 0 && best_boxcar(columns, strips, delay, dm).snr > needed) ||
            (dms_.low < 0 && best_boxcar(columns, strips, delay, -dm).snr > needed))
            return true;
    return false;
}

bool DispersionTest::improves_when_dedispersed(IndexRange columns, std::span<const double> snrs, bool broad) const {
    const std::span<const Strip> all = spectrogram_.strips;
    const auto brightest = static_cast<std::size_t>(std::ranges::max_element(snrs) - snrs.begin());
    const double delay = all[brightest].delay;
    // Any sweep lowers the S/N of broadband interference, apart from its self-noise.
    if (broad)
        return improves_in(columns, all, delay, 1.3 + 2 / std::sqrt(to_double(columns.size()) * gamma_shape_), 0);

    // Narrowband interference keeps its S/N and gains whatever noise the sweep crosses. Within the strips that it
    // lights there is little of that, so a pulse needs a smaller margin there.
    constexpr double lit_snr = 3;
    IndexRange lit{brightest, brightest + 1};
    while (lit.first > 0 && snrs[lit.first - 1] > lit_snr)
        --lit.first;
    while (lit.end < all.size() && snrs[lit.end] > lit_snr)
        ++lit.end;
    const std::size_t reach = std::max<std::size_t>(all.size() / 16, 2);
    const std::size_t first = brightest - std::min(brightest, reach);
    return (lit.size() > 2 && improves_in(columns, all.subspan(lit.first, lit.size()), delay, 1.02, 1)) ||
           improves_in(columns, all.first(std::min(brightest + reach + 1, all.size())).subspan(first), delay, 1.1,
                       4.5) ||
           improves_in(columns, all, delay, 1.1, 4.5);
}

FittedDm DispersionTest::fit_dm(IndexRange columns, std::span<const Strip> strips) const {
    struct Moments {
        double sum = 0;
        double moment = 0;
    };
    const IndexRange padded = spectrogram_.padded(columns, 4);
    std::vector<Moments> moments;
    Moments all;
    double delay = 0;
    for (const Strip& strip : strips) {
        Moments& own = moments.emplace_back(Moments{strip.sum_in(padded)});
        for (std::size_t at = padded.first; at < padded.end; ++at)
            own.moment += to_double(at - padded.first) * strip.cells[at];
        all = {all.sum + own.sum, all.moment + own.moment};
        delay += own.sum * strip.delay;
    }
    // A strip's moment about the common centroid is its power, times its lever, times the DM. The strips are weighted
    // by their levers alone, since weighting by their noisy powers would draw the DM towards 0.
    const auto lever_of = [&](std::size_t i) { return strips[i].delay - delay / all.sum; };
    const auto moment_of = [&](std::size_t i) { return moments[i].moment - moments[i].sum * all.moment / all.sum; };
    double levers = 0;
    double products = 0;
    for (std::size_t i = 0; i < strips.size(); ++i) {
        levers += lever_of(i) * lever_of(i) * moments[i].sum;
        products += lever_of(i) * moment_of(i);
    }
    if (!(all.sum > 0 && levers > 0))
        return {};
    const double dm = products / levers;
    double scattered = 0;
    double from_noise = 0;
    for (std::size_t i = 0; i < strips.size(); ++i) {
        scattered += std::pow(lever_of(i) * (moment_of(i) - dm * lever_of(i) * moments[i].sum), 2);
        from_noise += lever_of(i) * lever_of(i) * strips[i].gamma_shape * std::pow(padded.size(), 3) / 12;
    }
    return {dm, std::sqrt(std::max(scattered, from_noise)) / levers};
}

bool DispersionTest::is_dispersed(FittedDm fit) const {
    return fit.dm > doubt_of(fit) ? dms_.high > 0 : fit.dm < -doubt_of(fit) && dms_.low < 0;
}

bool DispersionTest::is_undispersed(FittedDm fit, IndexRange columns) const {
    if (std::abs(fit.dm) > doubt_of(fit))
        return !is_dispersed(fit); // its sweep runs the other way
    return std::abs(fit.dm) + 2 * fit.error < min_dm_ || to_double(columns.size()) > widest_;
}

// Well above a search's threshold: a fainter stretch cannot be judged, and might be a pulse.
constexpr double burst_sigma = 10;

class BurstFinder {
public:
    // `all` is the sum of the strips.
    BurstFinder(Spectrogram spectrogram, Strip all, const DmPlan& plan, bool is_dip)
        : columns_(spectrogram.columns()), is_dip_(is_dip), overlapping_(plan.coherent.has_value()),
          unmasked_(std::move(spectrogram)), dispersion_(unmasked_, all.gamma_shape, plan),
          unjudged_(unmasked_.strips) {
        unjudged_.push_back(std::move(all));
    }

    // Narrow stretches first, so that a train of bursts is not taken for one.
    void run(Bursts& bursts) {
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
                    judge(grown(unjudged_[crossing.strip], crossing.columns), bursts);
        }
    }

private:
    struct Crossing {
        std::size_t strip;
        IndexRange columns;
        double snr;
        double limit;
    };

    // Between a bright pulsar's pulses the power is below its mean, but not below its median.
    [[nodiscard]] static double usual_sum(std::span<const double> running, std::size_t width) {
        std::vector<float> sums;
        for (std::size_t first = 0; first + width < running.size();
             first += 1 + std::max(width / 2, running.size() / 512))
            sums.push_back(static_cast<float>(running[first + width] - running[first]));
        return std::max(median(sums), 0.0F);
    }

    void add_crossings(std::size_t strip, std::span<const double> running, std::size_t width,
                       std::vector<Crossing>& crossings) const {
        const double gamma_shape = unjudged_[strip].gamma_shape * to_double(width);
        if (gamma_shape == 0)
            return;
        double limit = least_excess(gamma_shape, burst_sigma); // which most strips never reach
        bool is_exact = false;
        bool measured = false;
        for (std::size_t first = 0; first + width <= columns_; first += (width + 1) / 2) {
            const double sum = running[first + width] - running[first];
            if (sum > limit && !std::exchange(is_exact, true))
                limit = excess_threshold(gamma_shape, burst_sigma);
            if (sum > limit && !std::exchange(measured, true))
                limit = limit * std::sqrt(excess_variance_of(running, width, gamma_shape).safe) +
                        (is_dip_ ? usual_sum(running, width) : 0);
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

    // What the search would have reported of a burst that is masked in these strips.
    [[nodiscard]] MaskedBurst measured(IndexRange columns, std::span<const Strip> strips, FittedDm fit) const {
        const BestBoxcar best = dispersion_.best_boxcar(columns, strips, 0, 0);
        const auto [top, bottom] =
            std::ranges::minmax_element(strips, {}, [](const Strip& strip) { return strip.channels.first; });
        const double samples = to_double(unmasked_.column_samples);
        return {best.centre * samples,
                best.width * samples,
                fit.dm,
                fit.error,
                best.snr,
                best.gamma_shape,
                {top->channels.first, bottom->channels.end}};
    }

    void judge(IndexRange columns, Bursts& bursts) {
        if (spread_of(columns).broad)
            columns = grown(unjudged_.back(), columns);
        const auto [snrs, broad] = spread_of(columns);
        const auto brightest = static_cast<std::size_t>(std::ranges::max_element(snrs) - snrs.begin());
        // A long narrowband stretch, or one at the chunk's edge, may be part of a sweep that leaves the chunk.
        const bool cut = !overlapping_ && (columns.first == 0 || columns.end == columns_) && columns.size() > 8;
        const FittedDm fit = dispersion_.fit_dm(columns, unmasked_.strips);
        const bool may_be_pulse = broad ? !dispersion_.is_undispersed(fit, columns)
                                        : columns.size() > columns_ / 8 || dispersion_.is_dispersed(fit);
        const bool is_kept =
            cut || (!is_dip_ && may_be_pulse) || dispersion_.improves_when_dedispersed(columns, snrs, broad);

        std::vector<bool> masked;
        for (std::size_t strip = 0; strip < snrs.size(); ++strip)
            masked.push_back(!is_kept && (broad || strip == brightest || snrs[strip] > 4));
        if (!is_kept && !is_dip_) {
            const auto first = std::find(masked.begin(), masked.end(), true) - masked.begin();
            const auto end = masked.rend() - std::find(masked.rbegin(), masked.rend(), true);
            bursts.masked.push_back(measured(
                columns, {unmasked_.strips.begin() + first, unmasked_.strips.begin() + end}, broad ? fit : FittedDm{}));
        }

        const IndexRange all = unmasked_.padded(columns, 8);
        for (std::size_t strip = 0; strip < unmasked_.strips.size(); ++strip) {
            for (std::size_t at = all.first; at < all.end && (masked[strip] || is_kept); ++at) {
                unjudged_.back().cells[at] -= std::exchange(unjudged_[strip].cells[at], 0.0F);
                unmasked_.strips[strip].cells[at] *= masked[strip] ? 0.0F : 1.0F;
            }
            if (masked[strip])
                bursts.masks.push_back({all, unmasked_.strips[strip].channels});
        }
        if (is_kept || broad) // clears the rounding errors that the subtractions left
            std::fill_n(&unjudged_.back().cells[all.first], all.size(), 0.0F);
    }

    std::size_t columns_;
    bool is_dip_;          // the spectrogram is upside down
    bool overlapping_;     // whether neighbouring chunks overlap
    Spectrogram unmasked_; // masked cells are zeroed
    DispersionTest dispersion_;
    std::vector<Strip> unjudged_; // the strips and then their sum, with every judged stretch zeroed
    bool changed_ = true;
};

} // namespace

void Bursts::note(std::size_t column_samples, std::size_t before, const Band& band, Chunk& chunk) const {
    for (const Mask& mask : masks)
        chunk.note_mask({mask.columns.first * column_samples, mask.columns.end * column_samples}, before,
                        band.frequencies_of(mask.channels));
    for (MaskedBurst burst : masked)
        if (const double time = burst.time - to_double(before); time >= 0 && time < to_double(chunk.samples)) {
            burst.time = to_double(chunk.first_sample) + time;
            chunk.bursts.push_back(burst);
        }
}

Bursts find_bursts(const Spectrogram& spectrogram, const DmPlan& plan) {
    Bursts bursts;
    const Strip all = spectrogram.sum();
    Signs signs = all.may_exceed(burst_sigma);
    for (const Strip& strip : spectrogram.strips)
        signs |= strip.may_exceed(burst_sigma);
    if ((signs & upwards) != 0)
        BurstFinder(spectrogram, all, plan, false).run(bursts);
    if ((signs & downwards) != 0) {
        Spectrogram upside_down = spectrogram;
        for (Strip& strip : upside_down.strips)
            std::ranges::transform(strip.cells, strip.cells.begin(), std::negate{});
        BurstFinder(upside_down, upside_down.sum(), plan, true).run(bursts);
    }
    return bursts;
}

} // namespace ozma::dispersed
