// Finds spikes and autocorrelations. A spike is a high bin of one spectrum, over that spectrum's mean. An
// autocorrelation is a high square in the spectrum's cosine transform, which shows a waveform and its echo. The cosine
// transform is one FFT of the reordered spectrum, and then a twiddle factor for each delay.
#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/setiathome/finders.hpp"

#include <numbers>
#include <numeric>

namespace ozma::multibeam {
namespace {

OZMA_VECTORIZED float highest_after_first(std::span<const float> values) {
    return highest(values.subspan(1));
}

struct Rule {
    double threshold;
    std::size_t most; // signals from one spectrum
};

// Reports the values that exceed the threshold once weighted, and offers the highest as the best of its kind.
// `describe` makes a signal from an index into `values`. Index 0 is never a signal.
template <typename Describe>
void take_peaks(std::span<const float> values, double weight, Rule rule, Kind kind, SignalSet& findings,
                Describe describe) {
    const float top = highest_after_first(values);
    if (top * weight <= std::min(rule.threshold, findings.best_score(kind)))
        return;
    std::vector<std::size_t> peaks;
    for (std::size_t index = 1; index < values.size(); ++index)
        if (values[index] == top || values[index] * weight > rule.threshold)
            peaks.push_back(index);
    std::ranges::stable_sort(peaks, std::greater{}, [&](std::size_t index) { return values[index]; });
    peaks.resize(std::min(peaks.size(), rule.most));

    for (const std::size_t index : peaks) {
        Signal signal = describe(index);
        signal.kind = kind;
        signal.peak_power = signal.score = values[index] * weight;
        signal.mean_power = 1;
        findings.offer(signal);
        if (signal.peak_power > rule.threshold)
            findings.reported.push_back(signal);
    }
}

// The even bins rising, then the odd ones falling.
OZMA_VECTORIZED void to_cosine_order(std::span<const float> spectrum, std::span<float> ordered) {
    for (std::size_t i = 0; i < spectrum.size() / 2; ++i)
        ordered[i] = spectrum[2 * i];
    for (std::size_t i = 0; i < spectrum.size() / 2; ++i)
        ordered[spectrum.size() - 1 - i] = spectrum[2 * i + 1];
}

// Squares the real part of each a[i] b[i]. Returns the sum of all squares but the first, which is so much larger that
// the sum would lose its precision.
OZMA_VECTORIZED double square_real_parts(std::span<const std::complex<float>> a, std::span<const std::complex<float>> b,
                                         std::span<float> squares) {
    for (std::size_t i = 0; i < squares.size(); ++i) {
        const float part = a[i].real() * b[i].real() - a[i].imag() * b[i].imag();
        squares[i] = part * part;
    }
    std::array<double, 4> sums{0, squares[1], squares[2], squares[3]};
    for (std::size_t first = sums.size(); first < squares.size(); first += sums.size())
        for (std::size_t i = 0; i < sums.size(); ++i)
            sums[i] += squares[first + i];
    return std::reduce(sums.begin(), sums.end());
}

} // namespace

SignalSet find_spikes(const Powers& powers, std::span<const float> weights) {
    const Unit& unit = powers.unit;
    const double bins = to_double(powers.length.bins);
    SignalSet findings;
    for (std::size_t frame = 0; frame < powers.length.frames && findings.reported.size() < unit.max_signals; ++frame)
        take_peaks(powers.frame(frame), weights[frame], {unit.spike_thresh, unit.spikes_per_spectrum}, Kind::spike,
                   findings, [&](std::size_t bin) {
                       const double fraction = std::min(powers.frame(frame)[bin] * weights[frame] / bins, 1 - 1e-7);
                       return Signal{.bin = bin,
                                     .time_s = powers.time_s(to_double(frame)),
                                     .log_chance = (bins - 1) * std::log1p(-fraction)};
                   });
    return findings;
}

AutocorrelationFinder::AutocorrelationFinder(std::size_t bins, FftwEffort effort)
    : fftw_(bins, false, effort), squares_(bins / 2) {
    for (std::size_t delay = 0; delay < bins / 2; ++delay)
        twiddles_.emplace_back(std::polar(1.0, -std::numbers::pi / 2 * to_double(delay) / to_double(bins)));
}

SignalSet AutocorrelationFinder::find(const Powers& powers) {
    const Unit& unit = powers.unit;
    SignalSet findings;
    for (std::size_t frame = 0; frame < powers.length.frames && findings.reported.size() < unit.max_signals; ++frame) {
        to_cosine_order(powers.frame(frame), fftw_.input());
        const double others = square_real_parts(fftw_.run(), twiddles_, squares_);
        if (others <= 0)
            continue;
        const double weight = to_double(powers.length.bins) / (squares_[0] + others);
        take_peaks(squares_, weight, {unit.autocorr_thresh, unit.autocorr_per_spectrum}, Kind::autocorr, findings,
                   [&](std::size_t delay) {
                       const double chi_square = squares_[delay] / (others / to_double(squares_.size() - 1));
                       return Signal{.delay_s = to_double(delay) / unit.sample_rate_hz,
                                     .time_s = powers.time_s(to_double(frame)),
                                     .log_chance = log_sum_chance(0.5, chi_square / 2)};
                   });
    }
    return findings;
}

} // namespace ozma::multibeam
