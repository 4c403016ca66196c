#include "pipeline/search/peaks/weighted_sums.hpp"

#include "pipeline/stages/noise/local_noise.hpp"

namespace ozma::peaks {
namespace {

// [part]: a level that no signal has lifted. It need only follow the noise from tile to tile, not across the band.
std::vector<float> levels_of_parts(const BandParts& parts, std::span<const float> sums, std::size_t spectra) {
    std::vector<float> amplitudes;
    parts.add_amplitudes(sums, amplitudes);
    std::vector<float> levels;
    const std::size_t size = parts.are_told_apart() ? 2 * BandParts::reach + 1 : parts.count();
    for (std::size_t part = 0; part < parts.count(); ++part) {
        const auto near =
            std::span(amplitudes).subspan(std::min(part - std::min(part, size / 2), parts.count() - size), size);
        std::vector<float> values(near.begin(), near.end());
        const float usual = median(values);
        levels.push_back(usual > 0 ? usual : std::ranges::max(values));
    }
    BandParts::restore_edges(levels, amplitudes);
    for (float& level : levels)
        level *= level / static_cast<float>(spectra);
    return levels;
}

} // namespace

void PartTotals::operator+=(const PartTotals& other) {
    *this = {searched + other.searched, scale + other.scale, level + other.level, variance + other.variance};
}

TileSums TileSums::of_equal(const PeakRules& rules, std::vector<float> sums, std::size_t spectra) {
    const std::vector<float> all(sums.size() / rules.bins * BandParts(rules.bins).count(), static_cast<float>(spectra));
    return {std::move(sums), all, all};
}

// Every term is a float, so that sums of them in doubles hardly ever depend on their order.
WeightedSums<float> weigh_tile(const PeakRules& rules, TileSums tile, std::size_t spectra, std::span<Excess> excess) {
    const BandParts parts(rules.bins);
    WeightedSums<float> weighted{std::move(tile.sums)};
    for (std::size_t stream = 0; stream < weighted.sums.size() / rules.bins; ++stream) {
        const std::span<float> sums = std::span(weighted.sums).subspan(stream * rules.bins, rules.bins);
        const std::vector<float> levels = levels_of_parts(parts, sums, spectra);
        std::vector<float> divisors = levels;
        BandParts::err_high(divisors);
        for (std::size_t part = 0; part < parts.count(); ++part) {
            const bool is_live = divisors[part] > least_live_level && tile.worth[weighted.parts.size()] > 0;
            const float weight = is_live ? tile.weights[weighted.parts.size()] : 0;
            const float factor = is_live ? weight / static_cast<float>(spectra) / divisors[part] : 0;
            const float level = is_live ? weight * (levels[part] / divisors[part]) : 0;
            weighted.parts.push_back({weight, to_double(factor) * to_double(spectra), level,
                                      is_live ? level * level / tile.worth[weighted.parts.size()] : 0});
            for (float& sum : parts.part(sums, part))
                sum *= factor;
            if (!excess.empty() && !excess[stream / rules.polarizations].power.empty())
                for (float& power : parts.part(std::span(excess[stream / rules.polarizations].power)
                                                   .subspan(stream % rules.polarizations * rules.bins),
                                               part))
                    power *= factor;
        }
    }
    return weighted;
}

template <typename Sum, typename Count>
SubbandMeans::SubbandMeans(const PeakRules& rules, std::span<const Sum> plain_sums, LaneTotals<Sum, Count>& lane,
                           std::size_t channel, std::uint64_t its_spectra)
    : spectra(its_spectra), plain(rules.polarizations * rules.bins), levelled(plain.size()), blank(lane.blanks.size()),
      scatter_weight(1 - lane.noisy_spectra / to_double(spectra)) {
    const auto mean_of = [share = 1 / to_double(spectra)](auto sum) {
        return static_cast<float>(to_double(sum) * share);
    };
    std::ranges::transform(plain_sums.subspan(channel * plain.size(), plain.size()), plain.begin(), mean_of);
    std::ranges::transform(lane.blanks, blank.begin(), mean_of);
    if (!lane.excess.empty())
        excess = std::move(lane.excess[channel]);
    const BandParts parts(rules.bins);
    for (std::size_t part = 0; part < parts.count(); ++part) {
        double live = 0;
        double variance = 0;
        double weight = 0;
        for (std::size_t p = 0; p < rules.polarizations; ++p) {
            const PartTotals& totals = lane.weighted.parts[(channel * rules.polarizations + p) * parts.count() + part];
            if (!(totals.scale > 0 && totals.level > 0 && totals.variance > 0))
                continue;
            live += 1;
            variance += totals.variance / (totals.level * totals.level);
            weight += totals.searched;
            const auto scaled = [factor = 1 / totals.scale](double sum) { return static_cast<float>(sum * factor); };
            const auto own = [&](auto& values, std::size_t first = 0) {
                return parts.part(std::span(values).subspan(first + p * rules.bins), part);
            };
            std::ranges::transform(own(lane.weighted.sums, channel * plain.size()), own(levelled).begin(), scaled);
            if (!excess.power.empty())
                std::ranges::transform(own(excess.power), own(excess.power).begin(), scaled);
        }
        // Levels scatter a little on clean data too, and that is no loss.
        constexpr double whole = 0.99;
        const double fraction = live > 0 ? live / variance / to_double(spectra) : 1;
        worth.push_back(std::min(fraction / whole, 1.0));
        searched.push_back(live > 0 ? std::min(weight / live / to_double(spectra), 1.0) : 0);
    }
}

template SubbandMeans::SubbandMeans(const PeakRules&, std::span<const float>, TileTotals&, std::size_t, std::uint64_t);
template SubbandMeans::SubbandMeans(const PeakRules&, std::span<const double>, JobTotals&, std::size_t, std::uint64_t);

} // namespace ozma::peaks
