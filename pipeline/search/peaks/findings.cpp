#include "pipeline/search/peaks/findings.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/core/threads.hpp"
#include "pipeline/core/timings.hpp"
#include "pipeline/result/places.hpp"
#include "pipeline/result/strongest.hpp"
#include "pipeline/search/peaks/profile.hpp"
#include "pipeline/search/peaks/signals.hpp"

#include <algorithm>
#include <utility>

namespace ozma::peaks {
namespace {

// What one subband adds to the result.
struct SubbandResult {
    std::vector<Candidate> candidates{};
    PeakOutcome outcome{};
    std::size_t blank_bins = 0;
};

// Whether the weights moved any bin by more than its noise.
bool weights_matter(std::span<const double> plain, std::span<const double> levelled, double gamma_shape) {
    const double tolerance = 1 / std::sqrt(gamma_shape);
    return !std::ranges::equal(plain, levelled, [&](double a, double b) { return std::abs(a - b) <= tolerance * b; });
}

// Finds each subband's lines, and decides between them and its spikes.
class SubbandSearch {
public:
    SubbandSearch(const StreamPlan& stream, const PeakRules& rules, const JobFindings& findings)
        : axes_(stream.axes), noise_(stream.noise), rules_(rules), totals_(findings.spectra),
          found_(findings.own.at<PeakFindings>()) {}

    SubbandResult finish(std::size_t subband, std::vector<Spike> spikes, SearchResult& result) const {
        const Timed timed("peaks: lines");
        const std::size_t channel = subband % axes_.recording().group_channels;
        const SpectrumTotals::Lane& totals = totals_.lanes[subband / axes_.recording().group_channels];
        const PeakFindings::Lane& lane = found_.lanes[subband / axes_.recording().group_channels];
        const std::uint64_t spectra = totals.spectra;
        if (spectra == 0)
            return {};

        const std::size_t bins = rules_.bins;
        const std::size_t size = rules_.polarizations * bins;
        const auto sums = std::span(totals.sums).subspan(channel * size, size);
        const auto per_sample = [&](double power) {
            return static_cast<float>(power / to_double(axes_.fft_size()) - (noise_ ? noise_->offset : 0));
        };
        for (std::size_t k = 0; k < bins; ++k) {
            double sum = 0;
            for (std::size_t i = k; i < size; i += bins)
                sum += sums[i];
            result.mean_spectrum[subband * bins + k] = per_sample(sum / to_double(spectra));
        }

        std::vector<float> blank;
        for (const std::uint64_t count : lane.blanks)
            blank.push_back(static_cast<float>(to_double(count) / to_double(spectra)));
        const LevelledSubband levelled(rules_, lane.weighted, channel,
                                       lane.excess.empty() ? Excess{} : lane.excess[channel], spectra);
        SubbandResult own{.outcome = coverage(subband, levelled, blank, 1 - lane.noisy_spectra / to_double(spectra)),
                          .blank_bins = static_cast<std::size_t>(
                              std::ranges::count_if(blank, [](float fraction) { return fraction > most_blank; }))};
        if (axes_.wanted_bins(subband).empty())
            return own;
        const MeanSpectrum mean(rules_, levelled.sums, spectra, levelled.worth);
        if (mean.silent())
            return own;
        const SubbandSums subband_sums{levelled, mean, spectra, blank};
        const Signals signals = find_signals(rules_, subband_sums, std::move(spikes));
        for (const Spike& spike : signals.spikes)
            own.candidates.push_back(spike_candidate(spike));
        add_lines(subband, signals.lines, false, own.candidates);

        std::optional<MeanSpectrum> plain;
        if (weights_matter(sums, levelled.sums, to_double(spectra) * rules_.gamma_shape) &&
            !plain.emplace(rules_, sums, spectra).silent())
            add_lines(subband, lines_lost_to_weights(rules_, subband_sums, *plain, signals), true, own.candidates);
        const std::vector<float> thresholds = mean.thresholds(threshold_step_bins(axes_), plain ? *plain : mean);
        std::ranges::transform(thresholds, &result.line_thresholds[subband * thresholds.size()], per_sample);
        return own;
    }

private:
    Candidate candidate(Kind kind, std::size_t subband, std::size_t bin, std::size_t width) const {
        // A wide line's middle is known only so well.
        const std::size_t zero_bin = axes_.zero_bin().value_or(bin);
        const double place =
            to_double(8 * (std::max(bin, zero_bin) - std::min(bin, zero_bin)) < width ? zero_bin : bin);
        std::vector<Flag> flags = place_flags(axes_, place, place);
        if (width >= least_wide_bins)
            flags.push_back(Flag::wide);
        return {.kind = kind,
                .channel = axes_.channel_of(subband),
                .bin = bin,
                .time_s = axes_.lane_of(subband).start_s,
                .frequency_hz = axes_.frequency_hz(subband, bin),
                .flags = flags,
                .bandwidth_hz = to_double(width) * std::abs(axes_.bin_step_hz(subband)),
                .subband = subband};
    }

    Candidate spike_candidate(const Spike& spike) const {
        Candidate found = candidate(Kind::spike, spike.peak.subband, spike.peak.bin, spike.peak.width);
        found.time_s = axes_.center_time_s(spike.peak.spectrum);
        found.width_s = to_double(spike.spectra()) * axes_.spectrum_s();
        found.first_sample = axes_.first_sample_of(spike.first_spectrum);
        found.end_sample = axes_.first_sample_of(spike.latest.spectrum) + axes_.fft_size();
        found.power = spike.peak.power;
        found.sigma = spike.peak.sigma;
        // A burst this wide is the noise's own, but was too faint in its few bins to be levelled.
        if (spike.peak.width > std::max(rules_.bins / band_over_widest + 2, 3 * least_wide_bins))
            found.flags.push_back(Flag::rfi);
        return found;
    }

    void add_lines(std::size_t subband, const std::vector<Line>& lines, bool are_rfi,
                   std::vector<Candidate>& candidates) const {
        for (const Line& line : lines) {
            if (!axes_.is_wanted(subband, line.bin))
                continue;
            Candidate& found =
                candidates.emplace_back(candidate(Kind::line, subband, line.bin, line.half_power.size()));
            found.power = line.power;
            found.sigma = line.sigma;
            if (are_rfi)
                found.flags.push_back(Flag::rfi);
        }
    }

    // `by_scatter` is the mean weight that the spectra had before they were levelled.
    PeakOutcome coverage(std::size_t subband, const LevelledSubband& levelled, std::span<const float> blank,
                         double by_scatter) const {
        const BandParts parts(rules_.bins);
        const double spectra = to_double(totals_.lanes[subband / axes_.recording().group_channels].spectra);
        PeakOutcome outcome;
        const auto add_band = [&](std::size_t first, std::size_t end) {
            const auto edge_hz = [&](std::size_t bin) {
                return axes_.frequency_hz(subband, bin) - axes_.bin_step_hz(subband) / 2;
            };
            const auto [low, high] = std::minmax({edge_hz(first), edge_hz(end)});
            if (first < end)
                outcome.bands_hz.insert(outcome.bands_hz.end(), {low, high});
        };
        for (const IndexRange& wanted : axes_.wanted_bins(subband)) {
            std::size_t first = wanted.first; // of the current band
            for (std::size_t k = wanted.first, end = 0; k < wanted.end; k = end) {
                end = blank.empty() ? std::min(parts.bins_of(parts.part_of(k)).end, wanted.end) : k + 1;
                const double weight = levelled.searched[parts.part_of(k)];
                const double own = blank.empty() ? 0 : blank[k];
                const double dead = weight == 0 || own > most_blank ? 1 : own;
                const double all = spectra * to_double(end - k);
                outcome.share +=
                    {.all = all, .dead = all * dead, .lowered = all * (1 - dead) * (1 - weight * by_scatter)};
                if (dead == 1)
                    add_band(std::exchange(first, end), k);
            }
            add_band(first, wanted.end);
        }
        return outcome;
    }

    const Axes& axes_;
    const std::optional<StoredNoise>& noise_;
    const PeakRules& rules_;
    const SpectrumTotals& totals_;
    const PeakFindings& found_;
};

} // namespace

void conclude_peaks(const StreamPlan& stream, const PeakRules& rules, JobFindings& findings, std::size_t threads,
                    SearchResult& result) {
    const std::size_t subbands = stream.axes.subbands();
    PeakFindings& found = findings.own.at<PeakFindings>();
    std::ranges::stable_sort(found.crossings, {}, &SpikeCrossing::spectrum);
    for (const SpikeCrossing& crossing : found.crossings)
        found.spikes.add(crossing);
    std::vector<std::vector<Spike>> spikes = found.spikes.finish();
    if (found.spikes.overflowed())
        note_too_many_candidates(result, found.spikes.capacity());

    result.mean_spectrum.assign(subbands * rules.bins, static_cast<float>(no_value));
    result.line_thresholds.assign(subbands * (rules.bins / threshold_step_bins(stream.axes)),
                                  static_cast<float>(no_value));
    result.threshold_sigmas[Kind::line] = sigma_of(rules.line_log_chance);
    if (rules.spike_log_chance)
        result.threshold_sigmas[Kind::spike] = sigma_of(*rules.spike_log_chance);

    const SubbandSearch search(stream, rules, findings);
    PeakOutcome outcome;
    std::size_t blank_bins = 0;
    run_in_order(
        subbands, {threads, 2 * threads},
        [&] { return [&](std::size_t subband) { return search.finish(subband, std::move(spikes[subband]), result); }; },
        [&](const SubbandResult& own) {
            result.candidates.insert(result.candidates.end(), own.candidates.begin(), own.candidates.end());
            outcome.share += own.outcome.share;
            outcome.bands_hz.insert(outcome.bands_hz.end(), own.outcome.bands_hz.begin(), own.outcome.bands_hz.end());
            blank_bins += own.blank_bins;
        });
    if (blank_bins > 0)
        result.warnings.push_back(fmt::format(
            "{} channels are blank, constant or too faint for their integers, and were left out", blank_bins));
    if (const std::optional<std::string> warning = outcome.share.warning("peaks"))
        result.warnings.push_back(*warning);
    result.outcomes.put(std::move(outcome));
}

} // namespace ozma::peaks
