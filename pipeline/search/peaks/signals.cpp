#include "pipeline/search/peaks/signals.hpp"

#include "pipeline/search/peaks/profile.hpp"

#include <algorithm>
#include <numeric>

namespace ozma::peaks {
namespace {

// Only bins that crossed are tested, so a modest significance shows that one holds a steady signal.
constexpr double log_chance_of_steady = -9;
// A burst shorter than a spectrum can still fall into two.
constexpr std::uint64_t spectra_of_a_burst = 2;
// A tile's sums are floats, so subtracting a spike from them leaves an error of this fraction of the spike.
constexpr double sum_rounding = 1e-5;

std::vector<float> without_crossings(const SubbandMeans& subband) {
    std::vector<float> rest(subband.levelled.size());
    std::ranges::transform(subband.levelled, subband.excess.power, rest.begin(), [](float mean, float excess) {
        return std::max(0.0F, mean - excess * static_cast<float>(1 + sum_rounding));
    });
    return rest;
}

// A tone that drifts, or is switched on, is in some bins of some tile only briefly. Such a spike touches the line, and
// either brings no power of its own, or comes in a tile that lacks the line. A burst beside a carrier does neither.
bool is_stretch_of(const Line& line, const Spike& spike) {
    constexpr std::size_t touching = 2;
    const SpikeCrossing& peak = spike.peak;
    if (peak.bin >= line.body.end + touching || line.body.first > peak.bin + touching)
        return false;
    if (peak.added_power < (peak.power - 1) / 2)
        return true;
    const double nearby_excess = std::min(line.body_excess, 8 * (line.power - 1));
    return peak.steady_power < nearby_excess / 2 &&
           (spike.spectra() > spectra_of_a_burst || peak.power < 2 * (1 + nearby_excess));
}

void drop_stretches(std::vector<Spike>& spikes, const std::vector<Line>& lines) {
    std::vector<Line> summed;
    std::ranges::copy_if(lines, std::back_inserter(summed), &Line::is_summed);
    std::erase_if(spikes, [&](const Spike& spike) {
        const auto holds_it = [&](const Line& line) { return is_stretch_of(line, spike); };
        const auto above = std::ranges::lower_bound(lines, spike.peak.bin, {}, &Line::bin);
        return (above != lines.end() && holds_it(*above)) || (above != lines.begin() && holds_it(*(above - 1))) ||
               std::ranges::any_of(summed, holds_it);
    });
}

class SignalSorter {
public:
    SignalSorter(const SubbandMeans& subband, const MeanSpectrum& mean)
        : rules_(mean.rules()), subband_(subband), rest_means_(without_crossings(subband)),
          rest_(rules_, rest_means_, subband.spectra, subband.worth), lines_(find_lines(mean, subband.blank)),
          spike_threshold_(rest_.silent() ? 0 : threshold(*rules_.spike_log_chance, rest_.single_spectrum_noise())) {}

    Signals sort(std::vector<Spike> spikes) {
        // Crossings that are not kept as spikes are a line's best moments, or a broadband burst's highest bins.
        std::erase_if(lines_, [&](const Line& line) {
            return !line.is_summed && subband_.excess.spectra[line.bin] > 0 && !is_mostly_on(line.bin) &&
                   !is_steady(line.bin, std::max(rules_.line_log_chance, log_chance_of_steady));
        });
        drop_moments_of_lines(spikes);
        drop_pieces_of_tracks(spikes);
        if (!spikes.empty() && !rest_.silent())
            rest_lines_ = find_lines(rest_, subband_.blank);
        drop_stretches(spikes, lines_beside(spikes));
        std::vector<Line> lines = lines_beside(spikes);
        return {std::move(spikes), std::move(lines)};
    }

private:
    [[nodiscard]] bool is_mostly_on(std::size_t bin) const {
        return subband_.excess.spectra[bin] > std::max<std::uint64_t>(subband_.spectra / 2, 1);
    }

    // Under a very strong spike, the rest is mostly the error of its subtraction. In a short recording the spike has
    // also lifted the level that was left in its place.
    [[nodiscard]] bool is_over_rounding(std::size_t bin) const {
        constexpr std::size_t reach = 32;
        const std::size_t first = bin - std::min(bin, reach);
        double rest = 0;
        double taken = 0;
        for (std::size_t stream = 0; stream < rest_means_.size(); stream += rules_.bins) {
            rest += rest_means_[stream + bin];
            taken += std::ranges::max(
                std::span(subband_.excess.power).subspan(stream + first, std::min(bin + reach, rules_.bins) - first));
        }
        return rest > taken * std::max(10 * sum_rounding, 2 / std::pow(to_double(subband_.spectra), 2));
    }

    [[nodiscard]] bool is_steady(std::size_t bin, double most_log_chance) const {
        return rest_.log_chance_at(bin) < most_log_chance && is_over_rounding(bin);
    }

    // A line may scatter as noise does. Its bins are few, so a spike on one needs less than others do over the noise.
    void drop_moments_of_lines(std::vector<Spike>& spikes) const {
        if (spikes.empty())
            return;
        double line_bins = 8; // allows for lines too faint to be found
        for (const Line& line : lines_)
            line_bins += to_double(line.body.size());
        const double chance =
            *rules_.spike_log_chance + std::log(std::max(to_double(rules_.bins) / line_bins / 4, 1.0));
        const double needed = rest_.silent() ? 0
                                             : threshold(std::min(chance, std::max(*rules_.spike_log_chance, -5.0)),
                                                         rest_.single_spectrum_noise());
        std::erase_if(spikes, [&](const Spike& spike) {
            const std::size_t bin = spike.peak.bin;
            return is_mostly_on(bin) ||
                   (std::min<double>(spike.peak.over_mean, spike.peak.power / rest_.power_at(bin)) < needed &&
                    is_steady(bin, log_chance_of_steady));
        });
    }

    // A tone that drifts may break into several long spikes. If they fill most of the time, it is one wide line.
    void drop_pieces_of_tracks(std::vector<Spike>& spikes) const {
        for (const Line& line : lines_) {
            if (!line.is_summed)
                continue;
            const auto is_piece = [&](const Spike& spike) {
                return spike.spectra() > spectra_of_a_burst && spike.peak.bin + 1 >= line.body.first &&
                       spike.peak.bin <= line.body.end;
            };
            std::uint64_t spectra = 0;
            for (const Spike& spike : spikes)
                spectra += is_piece(spike) ? spike.spectra() : 0;
            if (2 * spectra > subband_.spectra && std::ranges::count_if(spikes, is_piece) > 1)
                std::erase_if(spikes, is_piece);
        }
    }

    // Where a spike is reported, its power is not a line's as well, so the lines there are those of the rest. A spike
    // leaves what was under the limit in the rest, in its bins and beside them, and a line must have more than that.
    [[nodiscard]] std::vector<Line> lines_beside(const std::vector<Spike>& spikes) const {
        if (spikes.empty())
            return lines_;
        std::vector<bool> in_skirt(rules_.bins);
        std::vector<float> left(rules_.bins); // at most, in the mean, over the noise
        for (const Spike& spike : spikes) {
            const std::size_t skirt = skirt_bins(
                (spike.peak.power - 1) * std::sqrt(rest_.single_spectrum_noise().gamma_shape), spike.peak.width);
            std::fill(
                in_skirt.begin() + static_cast<std::ptrdiff_t>(spike.first_bin - std::min(spike.first_bin, skirt)),
                in_skirt.begin() + static_cast<std::ptrdiff_t>(std::min(spike.end_bin + skirt, rules_.bins)), true);
            // Where the skirt ends, it is still about as high as one spectrum's scatter.
            const auto faint =
                static_cast<float>(to_double(spike.spectra()) / std::sqrt(rest_.single_spectrum_noise().gamma_shape) /
                                   to_double(subband_.spectra) / 2);
            for (std::size_t k = spike.peak.bin - std::min(spike.peak.bin, 2 * skirt);
                 k < std::min(spike.peak.bin + 2 * skirt, rules_.bins); ++k)
                left[k] += faint;
            const std::size_t margin = (spike.latest.end_bin - spike.latest.first_bin) / 2;
            for (std::size_t k = spike.first_bin - std::min(spike.first_bin, margin);
                 k < std::min(spike.end_bin + margin, rules_.bins); ++k) {
                const std::uint64_t under =
                    spike.spectra() + 1 - std::min<std::uint64_t>(spike.spectra(), subband_.excess.spectra[k]);
                left[k] +=
                    static_cast<float>((spike_threshold_ - 1) * to_double(under) / 2 / to_double(subband_.spectra));
            }
        }
        const auto meets_spike = [&](const Line& line) {
            if (!line.is_summed)
                return in_skirt[line.bin] && !is_mostly_on(line.bin);
            for (std::size_t k = line.half_power.first; k < line.half_power.end; ++k)
                if (in_skirt[k])
                    return true;
            return false;
        };
        const auto is_more_than_left = [&](const Line& line) {
            const std::span<const float> own = std::span(left).subspan(line.half_power.first, line.half_power.size());
            return line.power - 1 > std::reduce(own.begin(), own.end(), 0.0) / to_double(own.size());
        };
        std::vector<Line> lines;
        for (const Line& line : lines_)
            if (!meets_spike(line))
                lines.push_back(line);
        for (const Line& line : rest_lines_)
            if (meets_spike(line) && is_more_than_left(line) && is_over_rounding(line.bin))
                lines.push_back(line);
        std::ranges::stable_sort(lines, {}, &Line::bin);
        return lines;
    }

    const PeakRules& rules_;
    const SubbandMeans& subband_;
    std::vector<float> rest_means_;
    MeanSpectrum rest_;
    std::vector<Line> lines_;
    std::vector<Line> rest_lines_;
    double spike_threshold_;
};

} // namespace

Signals find_signals(const SubbandMeans& subband, const MeanSpectrum& mean, std::vector<Spike> spikes) {
    if (!mean.rules().spike_log_chance || subband.excess.spectra.empty())
        return {std::move(spikes), find_lines(mean, subband.blank)};
    return SignalSorter(subband, mean).sort(std::move(spikes));
}

// Noise near the threshold differs between the two spectra, so these lines need a margin. A brief burst's spectrum is
// lumpy, so a wide one needs more.
std::vector<Line> lines_lost_to_weights(const SubbandMeans& subband, const MeanSpectrum& mean,
                                        const MeanSpectrum& plain, const Signals& found) {
    constexpr double margin_sigmas = 1.5;
    const PeakRules& rules = mean.rules();
    std::vector<bool> reported(rules.bins);
    const auto cover = [&](std::size_t first, std::size_t end) {
        const std::size_t margin = (end - first) / 2 + 2;
        for (std::size_t k = first - std::min(first, margin); k < std::min(end + margin, rules.bins); ++k)
            reported[k] = true;
    };
    for (const Spike& spike : found.spikes) {
        cover(spike.first_bin, spike.end_bin);
        cover(spike.peak.first_bin, spike.peak.end_bin);
    }
    for (const Line& line : found.lines)
        cover(line.body.first, line.body.end);
    // The loud spectra may be very few, and their own noise then has a far longer tail than the mean's scatter shows.
    const auto may_be_loud_noise = [&](const Line& line) {
        const double loud_share = 1 - mean.level_at(line.bin) / plain.level_at(line.bin);
        const double lost = 1 - subband.searched[BandParts(rules.bins).part_of(line.bin)];
        const double shape = std::max(lost * to_double(subband.spectra), 1.0) * rules.gamma_shape;
        return loud_share > 0 &&
               log_chance(1 + (line.power - 1) / loud_share, {shape, 64 * shape}) > rules.line_log_chance;
    };
    std::vector<Line> lines = find_lines(plain, subband.blank);
    const double least_sigma = sigma_of(rules.line_log_chance) + margin_sigmas;
    std::erase_if(lines, [&](const Line& line) {
        return reported[line.bin] || line.sigma < (line.is_summed ? 2 : 1) * least_sigma || may_be_loud_noise(line);
    });
    return lines;
}

} // namespace ozma::peaks
