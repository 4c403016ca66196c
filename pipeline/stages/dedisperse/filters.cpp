#include "pipeline/stages/dedisperse/filters.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"

#include <numbers>

namespace ozma::dispersed {
namespace {

std::uint64_t fixed_point(double value) {
    const double scaled = value * 0x1p32;
    return static_cast<std::uint64_t>(static_cast<std::int64_t>(scaled + std::copysign(0.5, scaled)));
}

// The middle of the coherent DMs that share a filter.
double middle_dm(const Coherent& coherent, std::size_t filter) {
    const std::size_t first = filter * coherent.filter_dms();
    return (coherent.dms[first] + coherent.dms[std::min(first + coherent.filter_dms(), coherent.dms.size()) - 1]) / 2;
}

} // namespace

std::size_t first_bin(const DmPlan& plan) {
    const std::size_t size = plan.coherent->size;
    return (size - static_cast<std::size_t>(plan.band.fraction_below_zero * to_double(size))) % size;
}

std::vector<std::uint64_t> channel_phases(const DmPlan& plan, std::size_t channel) {
    const Channel own = plan.band.channels[channel];
    const double middle_hz = own.middle_hz();
    const double bin_fraction = 1 / to_double(plan.coherent->size);
    std::vector<std::uint64_t> phases(plan.coherent->size);
    for (std::size_t k = 0; k < phases.size(); ++k)
        phases[k] = fixed_point(own.filter_turns(to_double(k) * bin_fraction, middle_hz));
    return phases;
}

std::uint64_t filter_dm(const Coherent& coherent, std::size_t filter) {
    return fixed_point(middle_dm(coherent, filter));
}

std::vector<std::uint32_t> subband_starts(const DmPlan& plan, std::size_t dm, std::size_t channel) {
    const Coherent& coherent = *plan.coherent;
    const Channel& own = plan.band.channels[channel];
    const double subbands = to_double(coherent.subbands);
    const double rest = coherent.dms[dm] - middle_dm(coherent, dm / coherent.filter_dms());
    const double middle_s = delay_s(own.middle_hz());
    const double first = to_double(coherent.lead) + (subbands - 1) / 2; // a subband's sample is centred on its time
    std::vector<std::uint32_t> starts;
    for (std::size_t subband = 0; subband < coherent.subbands; ++subband) {
        const double delay =
            rest * (delay_s(own.hz_at((to_double(subband) + 0.5) / subbands)) - middle_s) / plan.band.sample_s;
        starts.push_back(
            static_cast<std::uint32_t>(std::lround((first + delay) * bin_cells / to_double(plan.octaves.front().bin))));
    }
    return starts;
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
