#include "pipeline/stages/dedisperse/filters.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"

#include <numbers>

namespace ozma::dispersed {

fft::Transform frame_transform(const DmPlan& plan, bool packed) {
    const Band& band = plan.band;
    return {plan.coherent->size * band.values_per_sample(),
            packed ? band.format : fft::SampleFormat{.complex = band.format.complex}};
}

std::size_t first_bin(const DmPlan& plan) {
    const std::size_t size = plan.coherent->size;
    return (size - static_cast<std::size_t>(plan.band.fraction_below_zero * to_double(size))) % size;
}

std::vector<std::uint64_t> phase_table(const DmPlan& plan) {
    const std::size_t size = plan.coherent->size;
    std::vector<std::uint64_t> table;
    table.reserve(plan.band.channels.size() * size);
    for (const Channel& channel : plan.band.channels) {
        const double middle_hz = channel.middle_hz();
        for (std::size_t k = 0; k < size; ++k)
            table.push_back(fixed_dm(channel.filter_turns(to_double(k) / to_double(size), middle_hz)));
    }
    return table;
}

std::uint64_t fixed_dm(double dm) {
    return static_cast<std::uint64_t>(std::llround(dm * 0x1p32));
}

std::vector<std::complex<float>> fine_filters(const DmPlan& plan) {
    const Channel& channel = plan.band.channels.front();
    std::vector<std::complex<float>> filters(2 * block_samples);
    for (std::size_t k = 0; k < block_samples; ++k) {
        const double angle =
            -2 * std::numbers::pi * channel.filter_turns(to_double(k) / block_samples, channel.middle_hz());
        filters[k] = std::complex<float>(std::polar(1.0 / block_samples, angle * plan.coherent->fine_offset(0)));
        filters[block_samples + k] = std::complex<float>(std::polar(1.0, angle * plan.coherent->fine_step));
    }
    return filters;
}

FineRules::FineRules(const DmPlan& plan, const Chunk& chunk) {
    cover_limits.fill(std::numeric_limits<float>::max());
    if (chunk.is_overlap)
        return;
    for (const Boxcar& boxcar : plan.coherent->boxcars) {
        // Masking bins correlates neighbouring samples, which lowers a sum's gamma shape. But it never falls below that
        // of one sample.
        const double gamma_shape =
            std::max(to_double(boxcar.width) * chunk.levels.front().gamma_shape, to_double(chunk.polarizations));
        const auto limit = static_cast<float>(to_double(boxcar.width) * gamma_threshold(gamma_shape, boxcar.sigma));
        boxcars.push_back({static_cast<std::uint32_t>(boxcar.width), static_cast<std::uint32_t>(boxcar.step),
                           static_cast<std::uint32_t>(boxcar.stride), static_cast<float>(gamma_shape), limit});
        if (boxcar.width + 3 <= cover_samples[1]) {
            float& cover = cover_limits.at(boxcar.width + 3 <= cover_samples[0] ? 0 : 1);
            cover = std::min(cover, limit);
            ++covered;
        }
    }
}

double rank_of(double gamma_shape, double ratio) {
    return std::sqrt(2 * gamma_shape * (ratio - 1 - std::log(ratio)) * std::pow(ratio, 0.15));
}

} // namespace ozma::dispersed
