#include "pipeline/stages/condition/hum.hpp"

#include "pipeline/core/mains.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/stages/condition/periodic_lines.hpp"
#include "pipeline/stages/condition/periodogram.hpp"
#include "pipeline/stages/condition/waveform.hpp"

#include <numbers>
#include <numeric>

namespace ozma::dispersed {
namespace {

double dot_product(std::span<const float> a, std::span<const float> b) {
    return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0F);
}

// What a chi-squared of so many degrees exceeds only at 5 sigma.
double chi_squared_limit(std::size_t degrees) {
    return to_double(degrees) + 5 * std::sqrt(2 * to_double(degrees));
}

// [strip]: a line's complex amplitude, in standard deviations of white noise. Their sum over the band is real.
std::vector<std::complex<double>> amplitudes_in_strips(const Sinusoid& sinusoid, std::span<const float> weights,
                                                       std::span<const Strip* const> strips) {
    const std::size_t count = weights.size();
    std::vector<float> real(count);
    std::vector<float> imaginary(count);
    for (std::size_t i = 0; i < count; ++i) { // the taper keeps other lines out
        real[i] = sinusoid.wave[i].real() * taper_at(i, count);
        imaginary[i] = -sinusoid.wave[i].imag() * taper_at(i, count);
    }
    real = high_passed(real, weights, sinusoid.frequency);
    imaginary = high_passed(imaginary, weights, sinusoid.frequency);
    const double variance = (dot_product(real, real) + dot_product(imaginary, imaginary)) / 2;
    std::vector<std::complex<double>> amplitudes;
    std::complex<double> sum;
    for (const Strip* strip : strips) {
        const std::complex own(dot_product(strip->cells, real), dot_product(strip->cells, imaginary));
        amplitudes.push_back(variance > 0 ? own / std::sqrt(variance * strip->gamma_shape) : 0);
        sum += own;
    }
    for (std::complex<double>& amplitude : amplitudes)
        amplitude *= std::polar(1.0, -std::arg(sum));
    return amplitudes;
}

// How a line is spread over the band.
struct LineInBand {
    LineInBand(const Sinusoid& sinusoid, std::span<const float> weights, std::span<const Strip* const> strips)
        : cycles(sinusoid.frequency * to_double(weights.size())),
          has_outliers(outliers_recur(weights, sinusoid.frequency)),
          amplitudes(amplitudes_in_strips(sinusoid, weights, strips)) {
        estimate_profile(strips);
        fit_dm(strips, sinusoid.frequency);
    }

    // Whether the two differ only by a factor and by noise.
    [[nodiscard]] bool is_spread_like(const LineInBand& stronger) const {
        double own = 0;
        double other = 0;
        double shared = 0;
        for (std::size_t i = 0; i < amplitudes.size(); ++i) {
            own += std::pow(amplitudes[i].real(), 2);
            other += std::pow(stronger.amplitudes[i].real(), 2);
            shared += amplitudes[i].real() * stronger.amplitudes[i].real();
        }
        return own - shared * shared / other < chi_squared_limit(amplitudes.size()) * (1 + own / other);
    }

    double cycles;
    bool has_outliers;                            // in step with it
    std::vector<std::complex<double>> amplitudes; // [strip]
    std::vector<double> profile;                  // [strip]: the likeliest true amplitude
    double power = 0;                             // the sum of its squares
    double dm = 0;
    double dm_weight = 0;  // the inverse of the DM's variance; 0 if one strip holds the line
    bool in_phase = false; // otherwise the phases differ too much for that fit

private:
    // The amplitudes are shrunk towards an even spread, as far as noise explains their scatter (James and Stein).
    void estimate_profile(std::span<const Strip* const> strips) {
        double sum = 0;
        double gamma_shape = 0;
        for (std::size_t i = 0; i < strips.size(); ++i) {
            sum += amplitudes[i].real() * std::sqrt(strips[i]->gamma_shape);
            gamma_shape += strips[i]->gamma_shape;
        }
        double scatter = 0;
        for (std::size_t i = 0; i < strips.size(); ++i) {
            profile.push_back(sum / gamma_shape * std::sqrt(strips[i]->gamma_shape));
            scatter += std::pow(amplitudes[i].real() - profile[i], 2);
        }
        const double belief = 1 - to_double(strips.size()) / std::max(scatter, to_double(strips.size()));
        for (std::size_t i = 0; i < strips.size(); ++i) {
            profile[i] += belief * (amplitudes[i].real() - profile[i]);
            power += profile[i] * profile[i];
        }
    }

    // A small delay moves part of a strip's amplitude into the imaginary part.
    void fit_dm(std::span<const Strip* const> strips, double frequency) {
        constexpr double most_phase = 0.25; // the root mean square, in radians
        if (!(power > 0))
            return;
        double delay = 0;
        for (std::size_t i = 0; i < strips.size(); ++i)
            delay += profile[i] * profile[i] * strips[i]->delay / power;
        double product = 0;
        double squares = 0;
        for (std::size_t i = 0; i < strips.size(); ++i) {
            const double at_dm_1 = -2 * std::numbers::pi * frequency * (strips[i]->delay - delay) * profile[i];
            dm_weight += at_dm_1 * at_dm_1;
            product += at_dm_1 * amplitudes[i].imag();
            squares += std::pow(amplitudes[i].imag(), 2);
        }
        dm = dm_weight > 0 ? product / dm_weight : 0;
        dm_weight /= std::max((squares - dm * product) / to_double(strips.size()), 1.0);
        in_phase = squares < chi_squared_limit(strips.size()) + most_phase * most_phase * power;
    }
};

bool is_harmonic_of(const LineInBand& line, const LineInBand& fundamental) {
    constexpr double error = 0.1; // of a faint line's cycles
    const double multiple = std::round(line.cycles / fundamental.cycles);
    return std::abs(line.cycles - multiple * fundamental.cycles) < error * (1 + multiple);
}

// A pulsar's low harmonics show its DM poorly, so the DM is the mean over the harmonics that agree with the line. It
// must rule out the nearest pulsars if the search folds, or if the brightest parts of the cycles had no weight.
// Otherwise it is enough that no DM shows: the single pulses of such a source show even less, and would be flagged.
bool is_hum(const LineInBand& line, std::span<const LineInBand> lines, const DmPlan& plan,
            std::span<const Strip* const> strips) {
    constexpr double clear_sigma = 4;
    constexpr double least_sweep = 4; // in columns: below this no pulse at all shows its DM
    const double sweep = strips.back()->delay - strips.front()->delay;
    bool may_stay_untimed = !plan.period && plan.largest_dm() * sweep >= least_sweep;
    double sum = 0;
    double weight = 0;
    for (const LineInBand& other : lines) {
        if (std::ranges::none_of(lines, [&](const LineInBand& fundamental) {
                return is_harmonic_of(line, fundamental) && is_harmonic_of(other, fundamental);
            }))
            continue;
        may_stay_untimed = may_stay_untimed && !other.has_outliers;
        if (std::abs(other.dm - line.dm) * std::sqrt(std::min(line.dm_weight, other.dm_weight)) < clear_sigma) {
            sum += other.dm_weight * other.dm;
            weight += other.dm_weight;
        }
    }
    if (!line.in_phase || !(weight > 0))
        return false;
    const double dm = std::abs(sum / weight);
    const double error = 1 / std::sqrt(weight);
    return dm + 3 * error < least_sought_dm(plan, nearest_pulsar_dm) || (may_stay_untimed && dm < clear_sigma * error);
}

// The sum of the strips in which the line has the highest S/N. Its white noise has the variance 1.
std::vector<float> matched_sum(const LineInBand& line, std::span<const Strip* const> strips) {
    std::vector<float> sum(strips.front()->cells.size());
    for (std::size_t i = 0; i < strips.size(); ++i) {
        const auto weight = static_cast<float>(line.profile[i] / std::sqrt(line.power * strips[i]->gamma_shape));
        std::ranges::transform(sum, strips[i]->cells, sum.begin(),
                               [weight](float total, float cell) { return total + weight * cell; });
    }
    return sum;
}

// `signal` was fitted to the matched sum of `line`. `frequency` is the lowest in it.
std::optional<Hum> hum_of(std::vector<float> signal, std::span<const float> weights, double frequency,
                          const LineInBand& line) {
    std::vector<float> probe = high_passed(signal, weights, frequency);
    // A channel is projected without its mean, which the signal may have.
    const float mean = std::reduce(probe.begin(), probe.end()) / std::reduce(weights.begin(), weights.end());
    std::ranges::transform(probe, weights, probe.begin(),
                           [mean](float value, float weight) { return value - weight * mean; });
    const double scale = dot_product(probe, signal) / dot_product(probe, probe);
    if (!(scale > 0))
        return {};
    for (float& value : probe)
        value *= static_cast<float>(scale);
    const auto [lowest, highest] = std::ranges::minmax(signal);
    const double crest = (highest - lowest) * std::ranges::max(line.profile) / std::sqrt(line.power);
    return Hum{std::move(signal), std::move(probe), line.cycles, crest};
}

std::optional<Hum> hum_of_lines(const Strip& all, std::span<const Strip* const> strips, const DmPlan& plan) {
    constexpr double least_power = 25; // a fainter line was made by levelling the outliers
    PeriodicLines found = find_periodic_lines(all.cells, all.gamma_shape);
    std::vector<LineInBand> lines;
    for (const Sinusoid& sinusoid : found.sinusoids)
        lines.emplace_back(sinusoid, found.weights, strips);
    std::vector<std::size_t> chosen;
    for (std::size_t i = 0; i < lines.size(); ++i)
        if (lines[i].power >= least_power && is_hum(lines[i], lines, plan, strips))
            chosen.push_back(i);
    if (chosen.empty())
        return {};
    const LineInBand& strongest = lines[std::ranges::max(chosen, {}, [&](std::size_t i) { return lines[i].power; })];
    std::erase_if(chosen, [&](std::size_t i) { return !lines[i].is_spread_like(strongest); });
    refit_lines(found, matched_sum(strongest, strips), 1);

    std::vector<float> signal(all.cells.size());
    double slowest = 1;
    for (const std::size_t i : chosen) {
        std::ranges::transform(signal, found.sinusoids[i].wave, signal.begin(),
                               [](float sum, std::complex<float> value) { return sum + value.real(); });
        slowest = std::min(slowest, found.sinusoids[i].frequency);
    }
    return hum_of(std::move(signal), found.weights, slowest, strongest);
}

std::optional<Hum> hum_of_comb(const Comb& comb, const Strip& all, std::span<const Strip* const> strips,
                               const DmPlan& plan) {
    constexpr std::size_t most_timed = 32; // harmonics
    constexpr double least_power = 10;     // the phases of a fainter line would draw the DM towards 0
    const double frequency = comb.cycles / to_double(all.cells.size());
    const std::vector<float> weights = weights_in_fold(all.cells, frequency);
    std::vector<LineInBand> lines;
    for (std::size_t harmonic = 1; harmonic <= std::min(comb.harmonics, most_timed); ++harmonic) {
        LineInBand line(steady_sinusoid(to_double(harmonic) * frequency, weights.size()), weights, strips);
        line.has_outliers = true; // a comb may be a train of single pulses
        if (harmonic == 1 || line.power > least_power)
            lines.push_back(std::move(line));
    }
    const LineInBand& strongest = *std::ranges::max_element(lines, {}, &LineInBand::power);
    if (!is_hum(strongest, lines, plan, strips))
        return {};
    Waveform waveform = fit_waveform(matched_sum(strongest, strips), frequency);
    std::optional<Hum> hum = hum_of(std::move(waveform.signal), waveform.weights, frequency, strongest);
    if (hum)
        hum->cycles = comb.cycles;
    return hum;
}

// The combs of the mains, whose harmonics may each be too faint for a line, and the comb of the strongest line. The
// best comes first. `duration_s` is the series'.
std::vector<Comb> combs_in(const TaperedPeriodogram& periodogram, double duration_s) {
    constexpr int highest_harmonic = 4; // that the strongest line may be
    std::vector<Comb> combs;
    const auto try_near = [&](double cycles, double error) {
        if (const std::optional<Comb> comb = periodogram.comb_near(cycles, error))
            combs.push_back(*comb);
    };
    const std::optional<double> line = periodogram.strongest_line();
    for (int harmonic = 1; line && harmonic <= highest_harmonic; ++harmonic)
        try_near(*line / harmonic, 0.6 / harmonic);
    if (!combs.empty())
        combs = {std::ranges::max(combs, {}, &Comb::score)};
    // A few narrow bursts are better masked, which gives each a row.
    std::erase_if(combs, [](const Comb& comb) { return comb.cycles < 32 && comb.harmonics > 30; });
    if (line || periodogram.has_excess_from(mains_hz.front() * duration_s))
        for (const double hz : mains_hz)
            try_near(hz * duration_s, 2 * mains_wander * hz * duration_s);
    std::ranges::stable_sort(combs, std::greater{}, &Comb::score);
    return combs;
}

} // namespace

std::optional<Hum> find_hum(const Spectrogram& spectrogram, const DmPlan& plan) {
    constexpr std::size_t fewest_strips = 8;
    constexpr std::size_t fewest_columns = 64;
    std::vector<const Strip*> strips;
    for (const Strip& strip : spectrogram.strips)
        if (strip.gamma_shape > 0)
            strips.push_back(&strip);
    if (!plan.masks || strips.size() < fewest_strips || spectrogram.columns() < fewest_columns)
        return {};
    const Strip all = spectrogram.sum();
    const TaperedPeriodogram periodogram(all.cells, all.gamma_shape);
    for (const Comb& comb : combs_in(periodogram, to_double(all.cells.size()) * plan.band.sample_s))
        if (std::optional<Hum> hum = hum_of_comb(comb, all, strips, plan))
            return hum;
    return periodogram.is_white() ? std::nullopt : hum_of_lines(all, strips, plan);
}

} // namespace ozma::dispersed
