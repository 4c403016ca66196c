#include "pipeline/search/peaks/subband_search.hpp"

#include "pipeline/core/timings.hpp"
#include "pipeline/result/places.hpp"
#include "pipeline/result/result.hpp"
#include "pipeline/search/peaks/boxcar.hpp"
#include "pipeline/search/peaks/profile.hpp"
#include "pipeline/search/peaks/signals.hpp"

#include <utility>

namespace ozma::peaks {
namespace {

// Whether the weights moved any bin by more than its noise.
bool weights_matter(const SubbandMeans& means, double gamma_shape) {
    const auto tolerance = static_cast<float>(1 / std::sqrt(to_double(means.spectra) * gamma_shape));
    std::uint32_t moved = 0;
    for (std::size_t k = 0; k < means.plain.size(); ++k)
        moved += std::abs(means.plain[k] - means.levelled[k]) <= tolerance * means.levelled[k] ? 0U : 1U;
    return moved > 0;
}

void to_per_sample(const StreamPlan& stream, std::span<float> powers) {
    const double scale = 1 / to_double(stream.axes.fft_size());
    const double offset = stream.noise ? stream.noise->offset : 0;
    for (float& power : powers)
        power = static_cast<float>(power * scale - offset);
}

// Describes one subband's signals and coverage in the result's terms.
class SubbandReport {
public:
    SubbandReport(const Axes& axes, std::size_t subband) : axes_(axes), subband_(subband) {}

    [[nodiscard]] Candidate spike_candidate(const Spike& spike) const {
        Candidate found = candidate(Kind::spike, spike.peak.bin, spike.peak.width);
        found.time_s = axes_.center_time_s(spike.peak.spectrum);
        found.width_s = to_double(spike.spectra()) * axes_.spectrum_s();
        found.first_sample = axes_.first_sample_of(spike.first_spectrum);
        found.end_sample = axes_.first_sample_of(spike.latest.spectrum) + axes_.fft_size();
        found.power = spike.peak.power;
        found.sigma = spike.peak.sigma;
        // A burst this wide is the noise's own, but was too faint in its few bins to be levelled.
        if (spike.peak.width > std::max(axes_.bins() / band_over_widest + 2, 3 * least_wide_bins))
            found.flags.push_back(Flag::rfi);
        return found;
    }

    void add_lines(const std::vector<Line>& lines, bool are_rfi, std::vector<Candidate>& candidates) const {
        for (const Line& line : lines) {
            if (!axes_.is_wanted(subband_, line.bin))
                continue;
            Candidate& found = candidates.emplace_back(candidate(Kind::line, line.bin, line.half_power.size()));
            found.power = line.power;
            found.sigma = line.sigma;
            if (are_rfi)
                found.flags.push_back(Flag::rfi);
        }
    }

    [[nodiscard]] PeakOutcome coverage(const SubbandMeans& means) const {
        const std::span<const float> blank = means.blank;
        const BandParts parts(axes_.bins());
        PeakOutcome outcome;
        const auto add_band = [&](std::size_t first, std::size_t end) {
            const auto edge_hz = [&](std::size_t bin) {
                return axes_.frequency_hz(subband_, bin) - axes_.bin_step_hz(subband_) / 2;
            };
            const auto [low, high] = std::minmax({edge_hz(first), edge_hz(end)});
            if (first < end)
                outcome.bands_hz.insert(outcome.bands_hz.end(), {low, high});
        };
        for (const IndexRange& wanted : axes_.wanted_bins(subband_)) {
            std::size_t first = wanted.first; // of the current band
            for (std::size_t k = wanted.first, end = 0; k < wanted.end; k = end) {
                end = blank.empty() ? std::min(parts.bins_of(parts.part_of(k)).end, wanted.end) : k + 1;
                const double weight = means.searched[parts.part_of(k)];
                const double own = blank.empty() ? 0 : blank[k];
                const double dead = weight == 0 || own > most_blank ? 1 : own;
                const double all = to_double(means.spectra) * to_double(end - k);
                outcome.share +=
                    {.all = all, .dead = all * dead, .lowered = all * (1 - dead) * (1 - weight * means.scatter_weight)};
                if (dead == 1)
                    add_band(std::exchange(first, end), k);
            }
            add_band(first, wanted.end);
        }
        return outcome;
    }

private:
    [[nodiscard]] Candidate candidate(Kind kind, std::size_t bin, std::size_t width) const {
        // A wide line's middle is known only so well.
        const std::size_t zero_bin = axes_.zero_bin().value_or(bin);
        const double place =
            to_double(8 * (std::max(bin, zero_bin) - std::min(bin, zero_bin)) < width ? zero_bin : bin);
        std::vector<Flag> flags = place_flags(axes_, place, place);
        if (width >= least_wide_bins)
            flags.push_back(Flag::wide);
        return {.kind = kind,
                .channel = axes_.channel_of(subband_),
                .bin = bin,
                .time_s = axes_.lane_of(subband_).start_s,
                .frequency_hz = axes_.frequency_hz(subband_, bin),
                .flags = flags,
                .bandwidth_hz = to_double(width) * std::abs(axes_.bin_step_hz(subband_)),
                .subband = subband_};
    }

    const Axes& axes_;
    std::size_t subband_;
};

} // namespace

std::vector<float> mean_per_sample(const StreamPlan& stream, const SubbandMeans& means) {
    std::vector<float> row(stream.axes.bins());
    for (std::size_t first = 0; first < means.plain.size(); first += row.size())
        std::transform(row.begin(), row.end(), &means.plain[first], row.begin(), std::plus{});
    to_per_sample(stream, row);
    return row;
}

SubbandResult search_subband(const StreamPlan& stream, const PeakRules& rules, std::size_t subband,
                             const SubbandMeans& means, std::vector<Spike> spikes) {
    const Timed timed("peaks: lines");
    const SubbandReport report(stream.axes, subband);
    const auto blank_bins = std::ranges::count_if(means.blank, [](float fraction) { return fraction > most_blank; });
    SubbandResult own{{report.coverage(means), static_cast<std::size_t>(blank_bins)}};
    if (stream.axes.wanted_bins(subband).empty())
        return own;
    const MeanSpectrum mean(rules, means.levelled, means.spectra, means.worth);
    if (mean.silent())
        return own;
    const Signals signals = find_signals(means, mean, std::move(spikes));
    for (const Spike& spike : signals.spikes)
        own.candidates.push_back(report.spike_candidate(spike));
    report.add_lines(signals.lines, false, own.candidates);

    std::optional<MeanSpectrum> plain;
    if (weights_matter(means, rules.gamma_shape) && !plain.emplace(rules, means.plain, means.spectra).silent())
        report.add_lines(lines_lost_to_weights(means, mean, *plain, signals), true, own.candidates);
    own.outcome.thresholds = mean.thresholds(threshold_step_bins(stream.axes), plain ? *plain : mean);
    to_per_sample(stream, own.outcome.thresholds);
    return own;
}

} // namespace ozma::peaks
