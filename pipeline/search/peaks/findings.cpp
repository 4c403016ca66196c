#include "pipeline/search/peaks/findings.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/core/threads.hpp"
#include "pipeline/result/places.hpp"
#include "pipeline/result/strongest.hpp"
#include "pipeline/search/peaks/mean_spectrum.hpp"

#include <algorithm>

namespace ozma::peaks {
namespace {

/// One subband's signals.
struct Signals {
    std::vector<Spike> spikes;
    std::vector<Line> lines;
};

/// One subband over the whole recording.
struct SubbandSums {
    std::span<const double> sums; ///< [polarization][bin]
    std::uint64_t spectra;
    const Excess& excess;
};

// Only bins that crossed are tested, so a modest significance shows that one holds a steady signal.
constexpr double log_chance_of_steady = -9;
// A burst shorter than a spectrum can still fall into two.
constexpr std::uint64_t spectra_of_a_burst = 2;
// A tile's sums are floats, so subtracting a spike from them leaves an error of this fraction of the spike.
constexpr double sum_rounding = 1e-5;

std::vector<double> without_crossings(const SubbandSums& subband) {
    std::vector<double> rest(subband.sums.size());
    std::ranges::transform(subband.sums, subband.excess.power, rest.begin(),
                           [](double sum, float excess) { return std::max(0.0, sum - excess * (1 + sum_rounding)); });
    return rest;
}

std::vector<bool> bins_of(const std::vector<Spike>& spikes, std::size_t bins) {
    std::vector<bool> covered(bins);
    for (const Spike& spike : spikes)
        std::fill(covered.begin() + static_cast<std::ptrdiff_t>(spike.first_bin),
                  covered.begin() + static_cast<std::ptrdiff_t>(spike.end_bin), true);
    return covered;
}

// A tone that drifts, or is switched on, is in some bins of some tile only briefly. Such a spike lies on the line's
// body, and either lasts or is no stronger than the tone.
bool is_stretch_of_a_line(const Spike& spike, const std::vector<Line>& lines) {
    constexpr std::size_t touching = 2;
    const auto is_stretch_of = [&](const Line& line) {
        const bool touches = spike.peak.bin < line.end_bin + touching && line.first_bin <= spike.peak.bin + touching;
        return touches && (spike.spectra() > spectra_of_a_burst || spike.peak.power < 2 * line.body_power);
    };
    const auto above = std::ranges::lower_bound(lines, spike.peak.bin, {}, &Line::bin);
    return (above != lines.end() && is_stretch_of(*above)) || (above != lines.begin() && is_stretch_of(*(above - 1)));
}

// A strong spike also makes a line in the mean spectrum, and a line's best moments also pass as spikes. This keeps
// each signal once, judging by the spectrum that is left when the crossings are taken out. Lines are by rising bin.
Signals keep_each_signal_once(const PeakRules& rules, const SubbandSums& subband, Signals found) {
    const std::vector<std::uint32_t>& crossed = subband.excess.spectra;
    if (!rules.spike_log_chance || crossed.empty())
        return found;
    const std::vector<double> rest_sums = without_crossings(subband);
    const MeanSpectrum rest(rules, rest_sums, subband.spectra);
    const auto mostly_on = [&](std::size_t bin) {
        return crossed[bin] > std::max<std::uint64_t>(subband.spectra / 2, 1);
    };

    const double spike_threshold = rest.silent() ? 0 : threshold(*rules.spike_log_chance, rest.single_spectrum_noise());
    std::erase_if(found.spikes, [&](const Spike& spike) {
        const std::size_t bin = spike.peak.bin;
        double usual_power = 0;
        for (std::size_t i = bin; i < rest_sums.size(); i += rules.bins)
            usual_power += rest_sums[i] / to_double(subband.spectra);
        return mostly_on(bin) ||
               (spike.peak.raw_power < spike_threshold * usual_power && rest.log_chance_at(bin) < log_chance_of_steady);
    });

    std::vector<bool> in_spike = bins_of(found.spikes, rules.bins);
    // Crossings that were not kept as spikes are a line's best moments, or a broadband burst's highest bins.
    std::erase_if(found.lines, [&](const Line& line) {
        const double needed =
            in_spike[line.bin] ? rules.line_log_chance : std::max(rules.line_log_chance, log_chance_of_steady);
        return crossed[line.bin] > 0 && !mostly_on(line.bin) && rest.log_chance_at(line.bin) >= needed;
    });

    std::erase_if(found.spikes, [&](const Spike& spike) { return is_stretch_of_a_line(spike, found.lines); });

    // The power of a spike that is reported is not its line's as well.
    in_spike = bins_of(found.spikes, rules.bins);
    for (Line& line : found.lines)
        if (in_spike[line.bin] && !mostly_on(line.bin))
            line = rest.line_at(line.bin, line.wide);
    return found;
}

// Finds each subband's lines, and decides between them and its spikes.
class SubbandSearch {
public:
    SubbandSearch(const StreamPlan& stream, const PeakRules& rules, const JobFindings& findings)
        : axes_(stream.axes), noise_(stream.noise), rules_(rules), totals_(findings.spectra),
          found_(findings.own.at<PeakFindings>()) {}

    bool is_mostly_blank(std::size_t lane, std::size_t bin) const {
        const std::vector<std::uint64_t>& blanks = found_.lanes[lane].blanks;
        return !blanks.empty() && 4 * blanks[bin] > 3 * totals_.lanes[lane].spectra;
    }

    Candidate candidate(Kind kind, std::size_t subband, std::size_t bin) const {
        return {.kind = kind,
                .channel = axes_.channel_of(subband),
                .bin = bin,
                .time_s = axes_.lane_of(subband).start_s,
                .frequency_hz = axes_.frequency_hz(subband, bin),
                .flags = place_flags(axes_, to_double(bin), to_double(bin)),
                .subband = subband};
    }

    std::vector<Candidate> finish_subband(std::size_t subband, std::vector<Spike> spikes, SearchResult& result) const {
        const std::size_t group_channels = axes_.recording().group_channels;
        const SpectrumTotals::Lane& lane = totals_.lanes[subband / group_channels];
        const std::uint64_t spectra = lane.spectra;
        if (spectra == 0)
            return {};

        const std::size_t bins = rules_.bins;
        const std::size_t size = rules_.polarizations * bins;
        const auto sums = std::span(lane.sums).subspan(subband % group_channels * size, size);
        const auto per_sample = [&](double power) {
            return static_cast<float>(power / to_double(axes_.fft_size()) - (noise_ ? noise_->offset : 0));
        };
        for (std::size_t k = 0; k < bins; ++k) {
            double sum = 0;
            for (std::size_t i = k; i < size; i += bins)
                sum += sums[i];
            result.mean_spectrum[subband * bins + k] = per_sample(sum / to_double(spectra));
        }

        if (axes_.wanted_bins(subband).empty())
            return {};
        const MeanSpectrum mean(rules_, sums, spectra);
        if (mean.silent())
            return {};
        const std::vector<float> thresholds = mean.thresholds(threshold_step_bins(axes_));
        std::ranges::transform(thresholds, &result.line_thresholds[subband * thresholds.size()], per_sample);
        const Excess none;
        const std::vector<Excess>& lane_excess = found_.lanes[subband / group_channels].excess;
        const Excess& excess = lane_excess.empty() ? none : lane_excess[subband % group_channels];
        const Signals signals =
            keep_each_signal_once(rules_, {sums, spectra, excess}, {std::move(spikes), mean.find_lines()});
        std::vector<Candidate> candidates;
        for (const Spike& spike : signals.spikes) {
            Candidate& found = candidates.emplace_back(candidate(Kind::spike, subband, spike.peak.bin));
            found.time_s = axes_.center_time_s(spike.peak.spectrum);
            found.width_s = to_double(spike.spectra()) * axes_.spectrum_s();
            found.first_sample = axes_.first_sample_of(spike.first_spectrum);
            found.end_sample = axes_.first_sample_of(spike.latest.spectrum) + axes_.fft_size();
            found.power = spike.peak.power;
            found.sigma = spike.peak.sigma;
        }
        for (const Line& line : signals.lines) {
            if (!axes_.is_wanted(subband, line.bin) || is_mostly_blank(subband / group_channels, line.bin))
                continue;
            Candidate& found = candidates.emplace_back(candidate(Kind::line, subband, line.bin));
            found.power = line.power;
            found.sigma = line.sigma;
            if (line.wide)
                found.flags.push_back(Flag::wide);
        }
        return candidates;
    }

    void warn_of_blanks(SearchResult& result) const {
        std::uint64_t blank_bins = 0;
        for (std::size_t lane = 0; lane < found_.lanes.size(); ++lane)
            for (std::size_t bin = 0; bin < found_.lanes[lane].blanks.size(); ++bin)
                blank_bins += is_mostly_blank(lane, bin) ? 1U : 0U;
        if (blank_bins > 0)
            result.warnings.push_back(fmt::format(
                "{} channels are blank, constant or too faint for their integers, and were left out", blank_bins));
    }

private:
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
    run_in_order(
        subbands, {threads, 2 * threads},
        [&] {
            return
                [&](std::size_t subband) { return search.finish_subband(subband, std::move(spikes[subband]), result); };
        },
        [&](const std::vector<Candidate>& own) {
            result.candidates.insert(result.candidates.end(), own.begin(), own.end());
        });
    search.warn_of_blanks(result);
}

} // namespace ozma::peaks
