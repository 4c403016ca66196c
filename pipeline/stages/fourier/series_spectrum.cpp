#include "pipeline/stages/fourier/series_spectrum.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/fold/profile.hpp"
#include "pipeline/stages/fold/transients.hpp"

#include <algorithm>
#include <numeric>

namespace ozma::dispersed {
namespace {

// A strong burst adds to the noise at all frequencies. But a bright pulsar's pulses are bursts too, so where there is a
// crowd of them, only those go that stand far above it. A burst that matters to a long series also shows in sums of
// its bins, where it is found far sooner. This also subtracts the mean.
void remove_stray_bursts(std::span<float> series) {
    constexpr std::size_t least_crowd = 16;
    constexpr float stray_energy = 30; // over the crowd's median
    const std::size_t factor = std::clamp<std::size_t>(series.size() >> 17, 1, 16);
    const std::vector<float> sums = downsampled(series, factor);
    std::vector<float> cut = sums;
    const std::vector<IndexRange> bursts = cut_bursts(cut, cut.size() / 16);
    std::vector<float> energies;
    for (const IndexRange& burst : bursts) {
        float& energy = energies.emplace_back(0);
        for (std::size_t i = burst.first; i < burst.end; ++i)
            energy += (sums[i] - cut[i]) * (sums[i] - cut[i]);
    }
    std::vector<float> sorted = energies;
    const float most = bursts.size() < least_crowd ? 0 : stray_energy * median(sorted);
    const auto to_level = static_cast<float>(1 / std::sqrt(factor));
    for (std::size_t i = 0; i < bursts.size(); ++i)
        for (std::size_t sum = bursts[i].first; sum < bursts[i].end && energies[i] > most; ++sum)
            std::fill_n(&series[sum * factor], factor, cut[sum] * to_level);
    const float mean = to_level * static_cast<float>(std::reduce(cut.begin(), cut.end(), 0.0) / to_double(cut.size()));
    for (float& value : series)
        value -= mean;
}

PaddedSeries without_stray_bursts(std::size_t bins, const std::function<void(std::span<float>)>& read) {
    return {bins, [&](std::span<float> series) {
                read(series);
                remove_stray_bursts(series);
            }};
}

} // namespace

SeriesSpectrum::SeriesSpectrum(const DmPlan& plan, std::size_t octave,
                               const std::function<void(std::span<float>)>& read, const SeriesWhitener& whitener)
    : SpectrumShape(plan, octave),
      transform(whitener.whitened(without_stray_bursts(plan.octaves[octave].bins, read)).transform) {
    const std::span<std::complex<float>> values = transform.values();
    const double padded_samples = to_double(2 * bins * plan.octaves[octave].bin);
    const auto place_of = [&](double place) {
        return values.begin() + static_cast<std::ptrdiff_t>(std::clamp(place, 0.0, to_double(values.size())));
    };
    for (const Interval& zapped : plan.fourier->zapped)
        std::fill(place_of(std::floor(zapped.low * padded_samples)),
                  place_of(std::ceil(zapped.high * padded_samples) + 1), 0.0F);
}

SeriesSpectrum::SeriesSpectrum(const DmPlan& plan, std::size_t octave, std::span<const float> series,
                               std::span<const float> rest)
    : SpectrumShape(plan, octave), transform(series) {
    transform.whiten(SeriesTransform(rest).noise(false));
}

} // namespace ozma::dispersed
