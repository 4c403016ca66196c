#include "pipeline/core/dispersion.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/core/threads.hpp"
#include "pipeline/stages/condition/streams.hpp"

#include <bit>
#include <numeric>

namespace ozma::dispersed {
namespace {

// One stream's power as [part of the channel][column], with NaN where it is blank.
std::vector<std::vector<float>> powers_of(std::span<const float> stream, const std::vector<bool>& blank,
                                          Fftw<float>& fft, std::size_t column_runs) {
    const std::size_t parts = fft.input().size() / 2;
    const std::size_t columns = blank.size() / column_runs;
    const std::size_t run_floats = 2 * blank_samples;
    std::vector powers(parts, std::vector<float>(columns));
    for (std::size_t run = 0; run < columns * column_runs; ++run) {
        const float* const values = &stream[run * run_floats];
        const float none = blank[run] ? std::numeric_limits<float>::quiet_NaN() : 0;
        if (parts == 1)
            powers[0][run / column_runs] += std::transform_reduce(values, values + run_floats, values, none);
        for (std::size_t at = 0; parts > 1 && at < run_floats; at += 2 * parts) {
            std::copy_n(values + at, 2 * parts, fft.input().begin());
            const std::span<const std::complex<float>> bins = fft.run();
            for (std::size_t k = 0; k < parts; ++k)
                powers[k][run / column_runs] +=
                    none + bins[k].real() * bins[k].real() + bins[k].imag() * bins[k].imag();
        }
    }
    return powers;
}

void add_cells(Strip& strip, std::span<const float> powers, double gamma_shape, const MedianLevel& estimate) {
    std::vector<float> some = sample_of_cells(powers);
    const double level = some.empty() ? 0 : estimate.level(some);
    if (!(level > 0))
        return;
    strip.gamma_shape += gamma_shape;
    const auto gain = static_cast<float>(gamma_shape / level);
    for (std::size_t i = 0; i < powers.size(); ++i)
        strip.cells[i] += gain * powers[i];
}

} // namespace

Spectrogram spectrogram_of(const Streams& streams, const RunInput& input, std::size_t column_runs) {
    const Band& band = input.plan.band;
    const std::size_t channels = band.channels.size();
    const std::size_t parts = std::bit_floor(std::max<std::size_t>(blank_samples / channels, 1));
    const std::size_t groups = std::min(channels, max_strips);
    const double column_samples = to_double(column_runs * blank_samples);
    const double gamma_shape = column_samples / to_double(parts);
    const MedianLevel estimate(gamma_shape);
    Spectrogram result{std::vector<Strip>(groups * parts), column_runs * blank_samples};
    run_all(groups, input.threads, [&](std::size_t group) {
        const IndexRange own{channels * group / groups, channels * (group + 1) / groups};
        const std::span strips = std::span(result.strips).subspan(group * parts, parts);
        const Channel& middle = band.channels[(own.first + own.end) / 2];
        for (std::size_t k = 0; k < parts; ++k) {
            const double hz = middle.first_hz + middle.width_hz * (parts > 1 ? band.fraction_at(k, parts) : 0.5);
            strips[k] = {own, delay_s(hz) / band.sample_s / column_samples, 0,
                         std::vector<float>(streams.blanks.front().size() / column_runs)};
        }
        Fftw<float> fft(parts * band.values_per_sample(), band.format.complex);
        for (std::size_t stream = own.first * band.polarizations; stream < own.end * band.polarizations; ++stream) {
            auto strip = strips.begin();
            for (const std::vector<float>& powers :
                 powers_of(streams.parts[stream], streams.blanks[stream / band.polarizations], fft, column_runs))
                add_cells(*strip++, powers, gamma_shape, estimate);
        }
    });
    return result;
}

} // namespace ozma::dispersed
