// Whitens a dedispersed series: divides its Fourier transform by the root of the noise's spectrum, so that a boxcar of
// any width has the variance of white noise. Folds then share one threshold, and red noise costs a pulsar only the
// harmonics that lie in it.
#pragma once

#include "pipeline/stream/selection.hpp"

#include <complex>
#include <functional>
#include <span>
#include <vector>

namespace ozma::dispersed {

/// Where a transform's noise is measured. A window's level starts from the median of a sample of its powers, and is
/// then twice made the mean of those that are no lines.
struct NoiseWindows {
    static constexpr std::size_t sampled = 255;
    static constexpr double line_ratio = 6;      ///< over the level
    static constexpr double kept_mean = 0.98509; ///< of exponential powers that are under 6

    explicit NoiseWindows(std::size_t transform_bins);

    [[nodiscard]] std::vector<float> levels_of(std::span<const std::complex<float>> transform) const;

    std::size_t bins;
    /// The upper three quarters, and then windows that overlap by half, and grow with frequency.
    std::vector<IndexRange> all;
};

/// A gain that starts at `gain`, and rises by `slope` from one bin to the next.
struct GainRamp {
    IndexRange bins;
    double gain = 1;
    double slope = 0;
};

void apply_ramps(std::span<const GainRamp> ramps, std::span<std::complex<float>> transform);

/// The power of a series' noise against frequency, where white noise of variance 1 has the power 1.
struct NoiseSpectrum {
    struct Node {
        double frequency = 0; ///< in cycles a bin
        double excess = 1;    ///< over `white`. It is 1 unless it is significant
    };

    NoiseSpectrum() = default;
    /// If it `is_cautious`, an excess is raised for its error, as a threshold needs.
    NoiseSpectrum(const NoiseWindows& windows, std::span<const float> levels, bool is_cautious = true);

    [[nodiscard]] bool is_coloured() const;
    /// The gains that whiten a transform of so many bins.
    [[nodiscard]] std::vector<GainRamp> ramps(std::size_t bins) const;

    double white = 1;
    std::vector<Node> nodes; ///< by rising frequency
};

/// A series, and a smooth way from its end round to its start.
struct PaddedSeries {
    /// `fill` writes the series. `max_factor` is the largest that SeriesTransform::series() will be asked for, a power
    /// of two.
    PaddedSeries(std::size_t series_bins, const std::function<void(std::span<float>)>& fill,
                 std::size_t max_factor = 1);
    explicit PaddedSeries(std::span<const float> series, std::size_t max_factor = 1);

    /// How many samples a series has with its padding.
    static std::size_t samples_for(std::size_t bins, std::size_t max_factor = 1);
    [[nodiscard]] std::size_t samples() const { return 2 * (pairs.size() - 1); }

    std::size_t bins;                       ///< of the series
    std::vector<std::complex<float>> pairs; ///< of samples, and room for the Nyquist frequency's bin
};

/// Turns a PaddedSeries' pairs into its bins, with FFTW. White noise of variance 1 gets the power 1, and bin 0 is zero.
void transform_in_place(std::span<std::complex<float>> pairs);

/// The Fourier transform of a series.
class SeriesTransform {
public:
    using Transformer = std::function<void(std::span<std::complex<float>> pairs)>;

    explicit SeriesTransform(PaddedSeries series, const Transformer& transform = transform_in_place);
    explicit SeriesTransform(std::span<const float> series) : SeriesTransform(PaddedSeries(series)) {}

    /// Lines in the spectrum, such as a pulsar's harmonics, are left out of it.
    [[nodiscard]] NoiseSpectrum noise(bool is_cautious = true) const;
    SeriesTransform& whiten(const NoiseSpectrum& noise);
    /// The series at every `factor` bins, with the same variance. What is too fast for those is dropped, where sums of
    /// bins would alias it.
    [[nodiscard]] std::vector<float> series(std::size_t factor = 1) const;
    /// Up to the Nyquist frequency, of the series and its padding.
    [[nodiscard]] std::span<std::complex<float>> values() { return half_; }
    [[nodiscard]] std::span<const std::complex<float>> values() const { return half_; }

private:
    std::size_t bins_;                      // of the series
    std::vector<std::complex<float>> half_; // the transform up to, but not including, the Nyquist frequency
};

} // namespace ozma::dispersed
