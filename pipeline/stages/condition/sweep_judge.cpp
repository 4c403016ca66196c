#include "pipeline/stages/condition/sweep_judge.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/stages/dm_plan/profile.hpp"
#include "pipeline/stages/dm_plan/scatter.hpp"

namespace ozma::dispersed {
namespace {

// Nearly all known pulsars and fast radio bursts have a larger DM.
constexpr double min_sky_dm = 10;

} // namespace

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

} // namespace ozma::dispersed
