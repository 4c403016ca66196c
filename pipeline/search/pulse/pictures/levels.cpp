#include "pipeline/search/pulse/pictures/levels.hpp"

#include "pipeline/pictures/excerpt.hpp"

namespace ozma::pictures {

dispersed::Scaling measure_levels(const PulseRun& pulse_run, std::size_t channel_group,
                                  std::span<const std::size_t> bins, IndexRange samples, std::size_t most) {
    constexpr std::size_t max_values = std::size_t{1} << 22;
    const std::size_t count = std::min({most, samples.size(), max_values / bins.size()});
    std::vector<float> all(count * bins.size()); // [spectrum][bin]
    Excerpt excerpt(pulse_run.context, 1);
    for (std::size_t i = 0; i < count; ++i) {
        excerpt.load(channel_group, pulse_run.run.first_sample + samples.first + i * samples.size() / count, 1);
        const std::span<const float> spectrum = excerpt.spectrum(0);
        for (std::size_t k = 0; k < bins.size(); ++k)
            all[i * bins.size() + k] = spectrum[bins[k]];
    }
    const std::vector<float> sums = dispersed::sum_pieces({all.data(), bins.size(), count, bins.size()});
    return {dispersed::measure_channels(sums, bins.size()), 1};
}

} // namespace ozma::pictures
