#include "pipeline/search/peaks/peaks_search.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/result/places.hpp"
#include "pipeline/result/strongest.hpp"
#include "pipeline/search/peaks/spike_or_line.hpp"
#include "pipeline/stages/noise/blanks.hpp"

#include <fmt/core.h>

#include <limits>

namespace ozma {
namespace {

constexpr double max_trial_chance = 0.1;

// Spikes and lines each get half of the false alarms, spread evenly over their trials.
PeakRules make_rules(const SurveyPlan& plan) {
    const Axes& axes = plan.axes;
    const SearchSettings& settings = plan.settings;
    const std::optional<StoredNoise>& noise = plan.noise;
    double line_trials = 0;
    double spike_trials = 0;
    for (std::size_t subband = 0; subband < axes.subbands(); ++subband)
        for (const IndexRange& bins : axes.wanted_bins(subband)) {
            line_trials += to_double(bins.size());
            spike_trials += to_double(bins.size()) * to_double(axes.lane_of(subband).spectra);
        }
    const bool spikes = spike_trials > line_trials;
    const auto log_chance = [&](double trials) {
        return log_trial_chance(settings.false_alarms / (spikes ? 2 : 1), trials, max_trial_chance);
    };
    return {.bins = axes.bins(),
            .polarizations = axes.recording().polarizations,
            .complex = axes.recording().sample_format.complex,
            .gamma_shape = noise ? noise->gamma_shape : 1,
            .bins_per_value = noise ? noise->bins_per_value : bins_per_value(plan.spec.transform.window),
            .spike_log_chance = spikes ? std::optional(log_chance(spike_trials)) : std::nullopt,
            .line_log_chance = log_chance(line_trials)};
}

} // namespace

PeaksSearch::PeaksSearch(const SurveyPlan& plan, SurveyTotals& totals, Part part)
    : Survey(totals, part), axes_(plan.axes), noise_(plan.noise), rules_(make_rules(plan)),
      scanner_(rules_, plan.spec, totals.waterfall, axes_.lanes().size()) {}

MemoryNeeds PeaksSearch::memory_needs(const SurveyPlan& plan) {
    const Axes& axes = plan.axes;
    const SearchSettings& settings = plan.settings;
    const std::uint64_t row_bytes = plan.row_bytes();
    return {
        // Sums in doubles, excess, weights and the mean spectrum; a subband's final search; the waterfall; candidates.
        .fixed = axes.lanes().size() * 6 * row_bytes + 32 * axes.bins() + Waterfall::memory_bytes(axes) +
                 settings.max_candidates * (2 * sizeof(Spike) + sizeof(Candidate)),
        // Baselines, limits and weights.
        .per_thread = spectra_stage_bytes(plan.spec, settings.execution) + 6 * row_bytes,
        .per_result = plan.tiling.shape().lanes * (3 * row_bytes + plan.strip_bytes())};
}

std::vector<LaneScan> PeaksSearch::scan(SpectraStage& engine, const std::vector<LoadedLane>& tile) {
    std::vector<LaneScan> scans;
    scans.reserve(tile.size());
    for (const LoadedLane& lane : tile) {
        std::vector<std::uint32_t> blanks;
        if (noise_)
            blanks = fill_blanks(engine.samples(), rules_.bins, lane.frames, *noise_);
        scans.emplace_back(scanner_.scan(engine, lane)).blanks = std::move(blanks);
    }
    return scans;
}

bool PeaksSearch::wants(const SpikeCrossing& crossing) const {
    return axes_.is_wanted(crossing.subband, crossing.bin);
}

bool PeaksSearch::is_mostly_blank(std::size_t lane, std::size_t bin) const {
    const SurveyTotals::Lane& own = totals().lanes[lane];
    return !own.blanks.empty() && 4 * own.blanks[bin] > 3 * own.spectra;
}

Candidate PeaksSearch::candidate(Kind kind, std::size_t subband, std::size_t bin) const {
    return {.kind = kind,
            .channel = axes_.channel_of(subband),
            .bin = bin,
            .time_s = axes_.lane_of(subband).start_s,
            .frequency_hz = axes_.frequency_hz(subband, bin),
            .flags = place_flags(axes_, to_double(bin), to_double(bin)),
            .subband = subband};
}

std::vector<Candidate> PeaksSearch::finish_subband(std::size_t subband, std::vector<Spike> spikes,
                                                   SearchResult& result) const {
    const std::size_t group_channels = axes_.recording().group_channels;
    const SurveyTotals::Lane& lane = totals().lanes[subband / group_channels];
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
    const Excess& excess = lane.excess.empty() ? none : lane.excess[subband % group_channels];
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

void PeaksSearch::warn_of_blanks(SearchResult& result) const {
    std::uint64_t blank_bins = 0;
    for (std::size_t lane = 0; lane < totals().lanes.size(); ++lane)
        for (std::size_t bin = 0; bin < totals().lanes[lane].blanks.size(); ++bin)
            blank_bins += is_mostly_blank(lane, bin) ? 1U : 0U;
    if (blank_bins > 0)
        result.warnings.push_back(fmt::format(
            "{} channels are blank, constant or too faint for their integers, and were left out", blank_bins));
}

SearchResult PeaksSearch::finish(Parallelism parallelism) {
    const std::size_t subbands = axes_.subbands();
    SpikeList& list = totals().spikes;
    std::ranges::stable_sort(totals().crossings, {}, &SpikeCrossing::spectrum);
    for (const SpikeCrossing& crossing : totals().crossings)
        list.add(crossing);
    std::vector<std::vector<Spike>> spikes = list.finish();
    SearchResult result{.axes = axes_,
                        .candidates = {},
                        .mean_spectrum = std::vector(subbands * rules_.bins, std::numeric_limits<float>::quiet_NaN()),
                        .valid_spectra = {},
                        .waterfall = std::move(totals().waterfall)};
    if (list.overflowed())
        note_too_many_candidates(result, list.capacity());
    result.line_thresholds.assign(subbands * (rules_.bins / threshold_step_bins(axes_)), static_cast<float>(no_value));
    result.threshold_sigmas[Kind::line] = sigma_of(rules_.line_log_chance);
    if (rules_.spike_log_chance)
        result.threshold_sigmas[Kind::spike] = sigma_of(*rules_.spike_log_chance);
    run_in_order(
        subbands, parallelism,
        [&] {
            return [&](std::size_t subband) { return finish_subband(subband, std::move(spikes[subband]), result); };
        },
        [&](const std::vector<Candidate>& found) {
            result.candidates.insert(result.candidates.end(), found.begin(), found.end());
        });

    for (std::size_t subband = 0; subband < subbands; ++subband)
        result.valid_spectra.push_back(totals().lanes[subband / axes_.recording().group_channels].spectra);
    warn_of_blanks(result);
    return result;
}

} // namespace ozma
