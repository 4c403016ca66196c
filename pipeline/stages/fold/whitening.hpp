// Whitens a dedispersed series: divides its Fourier transform by the root of the noise's spectrum, so that a boxcar of
// any width has the variance of white noise. Folds then share one threshold, and red noise costs a pulsar only the
// harmonics that lie in it.
#pragma once

#include <complex>
#include <functional>
#include <span>
#include <vector>

namespace ozma::dispersed {

/// The power of a series' noise against frequency, where white noise of variance 1 has the power 1.
struct NoiseSpectrum {
    struct Node {
        double frequency = 0; ///< in cycles a bin
        double excess = 1;    ///< over `white`. It is 1 unless it is significant
    };

    double white = 1;
    std::vector<Node> nodes{}; ///< by rising frequency

    [[nodiscard]] bool is_coloured() const;
};

/// The Fourier transform of a series.
class SeriesTransform {
public:
    /// `max_factor` is the largest that series() will be asked for, a power of two.
    explicit SeriesTransform(std::span<const float> series, std::size_t max_factor = 1);
    /// Saves a copy: `fill` writes the series where it is transformed.
    SeriesTransform(std::size_t bins, const std::function<void(std::span<float>)>& fill, std::size_t max_factor = 1);

    /// Lines in the spectrum, such as a pulsar's harmonics, are left out of it. If it `is_cautious`, an excess is
    /// raised for its error, as a threshold needs.
    [[nodiscard]] NoiseSpectrum noise(bool is_cautious = true) const;
    SeriesTransform& whiten(const NoiseSpectrum& noise);
    /// The series at every `factor` bins, with the same variance. What is too fast for those is dropped, where sums of
    /// bins would alias it.
    [[nodiscard]] std::vector<float> series(std::size_t factor = 1) const;
    /// Up to the Nyquist frequency, of the series and its padding.
    [[nodiscard]] std::span<std::complex<float>> values() { return half_; }
    [[nodiscard]] std::span<const std::complex<float>> values() const { return half_; }
    /// How many bins a series has with its padding.
    static std::size_t padded_size(std::size_t bins, std::size_t max_factor = 1);

private:
    std::size_t bins_;                      // of the series
    std::vector<std::complex<float>> half_; // the transform up to, but not including, the Nyquist frequency
};

} // namespace ozma::dispersed
