#include "pipeline/live/mean_powers.hpp"

#include "pipeline/core/statistics.hpp"
#include "pipeline/result/spooled_spectrum.hpp"

namespace ozma::live {

std::vector<float> mean_powers(const SearchResult& result, std::size_t subband, IndexRange bins) {
    std::vector<float> powers(bins.size());
    if (const auto* const spooled = result.outcomes.find<SpooledSpectrum>())
        spooled->read(subband, powers, bins.first);
    else
        std::ranges::copy(
            std::span(result.mean_spectrum).subspan(subband * mean_bins(result) + bins.first, bins.size()),
            powers.begin());
    for (float& power : powers)
        power += static_cast<float>(result.noise ? result.noise->offset : 0);
    return powers;
}

double contrast_at(const SearchResult& result, std::size_t subband, double frequency_hz, double bandwidth_hz) {
    constexpr double least_side_bins = 16;
    if (subband >= result.axes.subbands())
        return no_value;
    const double middle = (frequency_hz - result.first_frequency_hz(subband)) / result.bin_step_hz(subband);
    const double width = std::max(bandwidth_hz / std::abs(result.bin_step_hz(subband)), 1.0);
    const double reach = width + std::max(width, least_side_bins);
    const auto bin_at = [&](double place) {
        return static_cast<std::size_t>(std::clamp(place, 0.0, to_double(mean_bins(result))));
    };
    const IndexRange bins{bin_at(middle - reach), bin_at(middle + reach + 1)};
    const std::vector<float> powers = mean_powers(result, subband, bins);
    double sum = 0;
    double count = 0;
    std::vector<float> sides;
    for (std::size_t i = 0; i < powers.size(); ++i)
        if (const double distance = std::abs(to_double(bins.first + i) - middle); distance <= width / 2) {
            sum += powers[i];
            ++count;
        } else if (distance > width && powers[i] > 0) {
            sides.push_back(powers[i]);
        }
    return sides.empty() || count == 0 ? no_value : sum / count / median(sides);
}

} // namespace ozma::live
