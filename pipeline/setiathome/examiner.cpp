#include "pipeline/setiathome/examiner.hpp"

#include "pipeline/compute/dechirp.hpp"
#include "pipeline/compute/fftw.hpp"
#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"

#include <chrono>
#include <tuple>

namespace ozma::multibeam {
namespace {

OZMA_VECTORIZED void square(std::span<const std::complex<float>> bins, float* __restrict powers) {
    for (std::size_t i = 0; i < bins.size(); ++i)
        powers[i] = bins[i].real() * bins[i].real() + bins[i].imag() * bins[i].imag();
}

// The sort key that gives the order in which SETI@home's client reports a pair's signals: spikes and autocorrelations
// by time, then Gaussians by bin, then triplets and pulses by bin and segment.
std::tuple<int, double, std::size_t, bool> report_order(const Signal& signal) {
    if (signal.kind == Kind::spike || signal.kind == Kind::autocorr)
        return {0, signal.time_s, 0, signal.kind == Kind::autocorr};
    return {signal.kind == Kind::gaussian ? 1 : 2, signal.bin, signal.segment_start, signal.kind == Kind::pulse};
}

} // namespace

Samples smoothed(const Unit& unit, Samples samples) {
    const std::size_t size = unit.bsmooth_chunk_size;
    const std::size_t boxcar = unit.bsmooth_boxcar_length;
    Fftw<double> fftw(size, true);
    const std::span<std::complex<double>> input(reinterpret_cast<std::complex<double>*>(fftw.input().data()), size);
    const auto bin_at = [&](std::size_t place) { return (place + size / 2) % size; };
    std::vector<double> sums(size + 1); // prefix sums of the powers, in order of frequency

    for (std::size_t first = 0; first < samples.size(); first += size) {
        const std::span<std::complex<float>> chunk = std::span(samples).subspan(first, size);
        std::ranges::copy(chunk, input.begin());
        const std::span<const std::complex<double>> spectrum = fftw.run();
        for (std::size_t place = 0; place < size; ++place)
            sums[place + 1] = sums[place] + std::norm(spectrum[bin_at(place)]);

        // Conjugating before and after turns the second transform into the inverse.
        for (std::size_t place = 0; place < size; ++place) {
            const std::size_t start = std::clamp(place + 1, boxcar / 2, size - boxcar + boxcar / 2) - boxcar / 2;
            const double mean = (sums[start + boxcar] - sums[start]) / to_double(boxcar);
            input[bin_at(place)] =
                std::conj(spectrum[bin_at(place)]) * (mean > 0 ? std::sqrt(2 / mean) / to_double(size) : 0);
        }
        std::ranges::transform(fftw.run(), chunk.begin(),
                               [](std::complex<double> x) { return std::complex<float>(std::conj(x)); });
    }
    return samples;
}

std::vector<float> frame_weights(std::span<const std::complex<float>> samples, std::size_t bins) {
    constexpr double silence = 1e-30;
    std::vector<float> weights;
    for (std::size_t first = 0; first < samples.size(); first += bins) {
        double energy = 0;
        for (const std::complex<float> x : samples.subspan(first, bins))
            energy += x.real() * x.real() + x.imag() * x.imag();
        weights.push_back(energy > silence ? static_cast<float>(1 / energy) : 0);
    }
    return weights;
}

PreparedUnit::PreparedUnit(const Unit& its_unit, const Table& its_table, Samples its_samples)
    : unit(its_unit), table(its_table), samples(std::move(its_samples)) {
    for (const Length& length : table.lengths)
        weights.push_back(length.spikes ? frame_weights(samples, length.bins) : std::vector<float>(length.frames));
}

Examiner::Examiner(const PreparedUnit& prepared, FftwEffort effort)
    : prepared_(prepared), effort_(effort), transforms_(prepared.table.lengths.size()),
      powers_(prepared.samples.size()) {}

Powers Examiner::make_powers(const Pair& pair) {
    const Length& length = prepared_.table.length_of(pair);
    std::unique_ptr<Fftw<float>>& fftw = transforms_[pair.length];
    if (!fftw)
        fftw = std::make_unique<Fftw<float>>(length.bins, true, effort_);
    const fft::Chirp chirp = dechirp_for(prepared_.unit, pair);
    for (std::size_t first = 0; first < powers_.size(); first += length.bins) {
        apply_chirp(chirp, first, std::span(prepared_.samples).subspan(first, length.bins), fftw->input());
        square(fftw->run(), &powers_[first]);
    }
    return {prepared_.unit, length, powers_};
}

SignalSet Examiner::examine(const Pair& pair, const Scope& scope, StageTimes& times) {
    using Clock = std::chrono::steady_clock;
    Clock::time_point start = Clock::now();
    const Powers powers = make_powers(pair);
    const Length& length = powers.length;

    SignalSet all;
    const auto take = [&](Stage stage, const SignalSet& found) {
        all.reported.insert(all.reported.end(), found.reported.begin(), found.reported.end());
        for (const std::optional<Signal>& best : found.best)
            if (best)
                all.offer(*best);
        const Clock::time_point now = Clock::now();
        times.add(stage, std::chrono::duration<double>(now - start).count());
        start = now;
    };
    take(Stage::spectra,
         scope.kinds[Kind::spike] && length.spikes ? find_spikes(powers, prepared_.weights[pair.length]) : SignalSet{});
    if (scope.kinds[Kind::autocorr] && length.autocorrelations) {
        if (!autocorrelations_)
            autocorrelations_.emplace(length.bins, effort_);
        take(Stage::autocorrelations, autocorrelations_->find(powers));
    }
    if (scope.kinds[Kind::gaussian] && length.gaussians)
        take(Stage::gaussians, find_gaussians(powers));
    if (scope.kinds[Kind::triplet] && length.triplets)
        take(Stage::triplets, find_triplets(powers));
    const auto first_bin = [&](std::size_t part) { return (part * length.bins + pulse_parts - 1) / pulse_parts; };
    for (std::size_t part = 0; part < pulse_parts && scope.kinds[Kind::pulse] && pair.pulses; ++part)
        if (scope.parts[part] && first_bin(part) < first_bin(part + 1))
            take(Stage::pulses, find_pulses(powers, first_bin(part), first_bin(part + 1)));

    std::ranges::stable_sort(all.reported, {}, report_order);
    all.reported.resize(std::min(all.reported.size(), prepared_.unit.max_signals));
    for (Signal& signal : all.reported)
        prepared_.unit.locate(signal, length.bins, pair.chirp_hz_per_s);
    for (std::optional<Signal>& best : all.best)
        if (best)
            prepared_.unit.locate(*best, length.bins, pair.chirp_hz_per_s);
    return all;
}

} // namespace ozma::multibeam
