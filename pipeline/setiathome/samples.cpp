#include "pipeline/setiathome/samples.hpp"

#include "pipeline/compute/fftw.hpp"
#include "pipeline/core/number.hpp"

namespace ozma::multibeam {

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

} // namespace ozma::multibeam
