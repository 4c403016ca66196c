#include "pipeline/stages/condition/hum.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/stages/condition/periodic_lines.hpp"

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
bool is_hum(const LineInBand& line, std::span<const LineInBand> lines, const DmPlan& plan, double sweep) {
    constexpr double clear_sigma = 4;
    constexpr double least_sweep = 4;  // in columns: below this no pulse at all shows its DM
    constexpr double least_power = 25; // a fainter line was made by levelling the outliers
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
    if (!line.in_phase || line.power < least_power || !(weight > 0))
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

} // namespace

std::optional<Hum> find_hum(const Spectrogram& spectrogram, const DmPlan& plan) {
    constexpr std::size_t fewest_strips = 8;
    std::vector<const Strip*> strips;
    for (const Strip& strip : spectrogram.strips)
        if (strip.gamma_shape > 0)
            strips.push_back(&strip);
    if (!plan.masks || strips.size() < fewest_strips)
        return {};
    const Strip all = spectrogram.sum();
    PeriodicLines found = find_periodic_lines(all.cells, all.gamma_shape);

    std::vector<LineInBand> lines;
    for (const Sinusoid& sinusoid : found.sinusoids)
        lines.emplace_back(sinusoid, found.weights, strips);
    std::vector<std::size_t> chosen;
    for (std::size_t i = 0; i < lines.size(); ++i)
        if (is_hum(lines[i], lines, plan, strips.back()->delay - strips.front()->delay))
            chosen.push_back(i);
    if (chosen.empty())
        return {};
    const LineInBand& strongest = lines[std::ranges::max(chosen, {}, [&](std::size_t i) { return lines[i].power; })];
    std::erase_if(chosen, [&](std::size_t i) { return !lines[i].is_spread_like(strongest); });
    refit_lines(found, matched_sum(strongest, strips), 1);

    Hum hum{.signal = std::vector<float>(spectrogram.columns()), .probe = {}, .cycles = strongest.cycles};
    double slowest = 1;
    for (const std::size_t i : chosen) {
        std::ranges::transform(hum.signal, found.sinusoids[i].wave, hum.signal.begin(),
                               [](float sum, std::complex<float> value) { return sum + value.real(); });
        slowest = std::min(slowest, found.sinusoids[i].frequency);
    }
    hum.probe = high_passed(hum.signal, found.weights, slowest);
    const double scale = dot_product(hum.probe, hum.signal) / dot_product(hum.probe, hum.probe);
    if (!(scale > 0))
        return {};
    for (float& value : hum.probe)
        value *= static_cast<float>(scale);
    return hum;
}

} // namespace ozma::dispersed
