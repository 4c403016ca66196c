#include "pipeline/stages/fourier/harmonics.hpp"

#include "pipeline/compute/fftw.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"

#include <bit>
#include <map>
#include <numbers>
#include <numeric>

namespace ozma::dispersed {
namespace {

Harmonics::Parts parts_of(const SeriesSpectrum& spectrum, const Spin& spin, std::map<std::size_t, Fftw<float>>& ffts) {
    constexpr double tail_bins = 48;
    const std::span<const std::complex<float>> values = spectrum.transform.values();
    const std::size_t size = std::bit_ceil(whole_up(2 * (spin.reach() / spectrum.filled + tail_bins)));
    const double first = std::round(spin.r / spectrum.filled) - to_double(size) / 2;
    Fftw<float>& fft = ffts.try_emplace(size, size, true).first->second;
    for (std::size_t i = 0; i < size; ++i) {
        const double bin = first + to_double(i);
        const std::complex<float> value =
            bin >= 0 && bin < to_double(values.size()) ? values[static_cast<std::size_t>(bin)] : 0;
        fft.input()[2 * i] = value.real();
        fft.input()[2 * i + 1] = -value.imag(); // the inverse transform is the conjugate of the conjugate's
    }
    const std::span<const std::complex<float>> mixed = fft.run();
    const std::size_t in_run = std::min(whole_up(spectrum.filled * to_double(size)), size);
    const double scale = 1 / std::sqrt(to_double(size * in_run));
    Harmonics::Parts parts{};
    for (std::size_t i = 0; i < in_run; ++i) {
        const double along = to_double(i) / to_double(size);
        const double turns = first * along - spin.turns_at(spectrum.first_u + along / spectrum.filled);
        parts.at(i * parts.size() / in_run) += std::conj(std::complex<double>(mixed[i])) *
                                               std::polar(scale, 2 * std::numbers::pi * (turns - std::round(turns)));
    }
    return parts;
}

// How much better these powers are explained by a source at their first harmonic than by one at their `factor`th, as a
// logarithm of chances. Others than every `factor`th must also hold more than a bright source can leak.
double evidence_for_lower(std::span<const double> powers, std::size_t factor) {
    constexpr double least_share = 0.05;
    std::vector<double> higher;
    for (std::size_t k = factor; k <= powers.size(); k += factor)
        higher.push_back(powers[k - 1]);
    const double lower_chance = best_log_chance(powers);
    return best_log_chance(higher) - lower_chance * (1 - least_share);
}

} // namespace

Harmonics::Harmonics(const SeriesSpectrum& spectrum, const Spin& spin, std::size_t most, const IsTaken& is_taken)
    : spin_(spin) {
    const std::span<const std::complex<float>> values = spectrum.transform.values();
    std::map<std::size_t, Fftw<float>> ffts;
    for (std::size_t k = 1; k <= most; ++k) {
        const Spin own = spin.times(to_double(k));
        const auto bin = static_cast<std::size_t>(std::llround(own.r / spectrum.filled));
        if (bin >= values.size())
            break;
        Parts& sums = all_.emplace_back(parts_of(spectrum, own, ffts));
        double& power = powers_.emplace_back(std::norm(std::reduce(sums.begin(), sums.end())));
        if (values[bin] == 0.0F || is_taken(own, power)) {
            sums = {};
            power = 0;
        }
    }
}

double best_log_chance(std::span<const double> powers) {
    double best = 0;
    double sum = 0;
    double count = 0;
    for (std::size_t k = 1; k <= powers.size(); ++k) {
        sum += powers[k - 1];
        count += powers[k - 1] > 0 ? 1 : 0;
        if (count > 0 && (std::has_single_bit(k) || (k % 3 == 0 && std::has_single_bit(k / 3)) || k == powers.size()))
            best = std::min(best, log_sum_chance(count, sum));
    }
    return best;
}

Spin fundamental_of(const SeriesSpectrum& spectrum, Spin spin, const Harmonics::IsTaken& is_taken) {
    constexpr std::array<std::size_t, 11> primes{2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31};
    constexpr std::size_t harmonics = 96;
    constexpr double least_turns = 8;
    constexpr int max_moves = 8;
    for (int move = 0; move < max_moves; ++move) {
        const std::vector<double> own = Harmonics(spectrum, spin, harmonics, is_taken).powers();
        // The first guess has a start, which a rarer factor needs more to overcome.
        double best = 0;
        double factor = 1;
        const auto consider = [&](double evidence, double its_factor) {
            if (evidence > best)
                std::tie(best, factor) = std::pair(evidence, its_factor);
        };
        for (const std::size_t prime : primes) {
            if (prime <= own.size())
                consider(-evidence_for_lower(own, prime) - 2 * std::log(prime), to_double(prime));
            if (const Spin lower = spin.times(1 / to_double(prime)); lower.r >= least_turns)
                consider(evidence_for_lower(
                             Harmonics(spectrum, lower, std::max(harmonics, 8 * prime), is_taken).powers(), prime) -
                             2 * std::log(prime),
                         1 / to_double(prime));
        }
        if (factor == 1)
            break;
        spin = spin.times(factor);
    }
    return spin;
}

} // namespace ozma::dispersed
