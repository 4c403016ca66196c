#include "pipeline/search/peaks/findings.hpp"

#include "pipeline/core/threads.hpp"
#include "pipeline/result/strongest.hpp"

#include <numeric>

namespace ozma::peaks {
namespace {

SpikeList no_spikes(const StreamPlan& stream, std::size_t subbands) {
    return {subbands, stream.axes.recording().sample_format.complex ? stream.axes.bins() : 0,
            stream.settings.max_candidates};
}

const SpooledSpectrum& spool_of(const StreamPlan& stream, PeakFindings& found, const std::filesystem::path& near = {}) {
    return found.spooled ? *found.spooled : found.spooled.emplace(stream.axes.subbands(), stream.axes.bins(), near);
}

// The subbands that have a row in the spool, of those whose lanes are finished.
std::vector<std::size_t> spooled_subbands(const PeakFindings& found, const SpectrumTotals& totals) {
    std::vector<std::size_t> subbands;
    for (std::size_t lane = 0; lane < found.outcomes.size(); ++lane)
        for (std::size_t channel = 0; channel < found.outcomes[lane].size() && totals.lanes[lane].spectra > 0;
             ++channel)
            subbands.push_back(lane * found.outcomes[lane].size() + channel);
    return subbands;
}

// The list grows to a little over what the job keeps, so that it is seldom sorted.
void add_candidates(const StreamPlan& stream, std::span<const Candidate> more, PeakFindings& found) {
    const std::size_t most = stream.settings.max_candidates;
    found.candidates.insert(found.candidates.end(), more.begin(), more.end());
    if (found.candidates.size() - std::min(found.candidates.size(), most) > most / 4)
        found.overflowed = keep_strongest(found.candidates, most);
}

// For a lane that has been read. Release 0.1 kept no weighted sums, so its plain ones count as one tile.
void check_lane(const StreamPlan& stream, const PeakRules& rules, JobTotals& lane, const SpectrumTotals::Lane& plain) {
    const Axes& axes = stream.axes;
    const auto is_empty_or = [](const auto& values, std::size_t size) {
        return values.empty() || values.size() == size;
    };
    require_valid(is_empty_or(lane.blanks, axes.bins()) && is_empty_or(lane.excess, axes.recording().group_channels));
    for (const Excess& excess : lane.excess)
        require_valid(is_empty_or(excess.spectra, axes.bins()) &&
                      excess.power.size() == excess.spectra.size() * axes.recording().polarizations);
    require_valid(plain.sums.size() == (plain.spectra > 0 ? stream.spec.row_size() : 0));
    if (lane.weighted.sums.empty() && plain.spectra > 0) {
        std::vector<float> sums(plain.sums.size());
        std::ranges::transform(plain.sums, sums.begin(),
                               [](double sum) { return static_cast<float>(std::clamp(sum, 0.0, 1e38)); });
        lane.weighted +=
            weigh_tile(rules, TileSums::of_equal(rules, std::move(sums), plain.spectra), plain.spectra, lane.excess);
    }
    require_valid(lane.weighted.sums.size() == plain.sums.size() &&
                  lane.weighted.parts.size() == plain.sums.size() / axes.bins() * BandParts(axes.bins()).count() &&
                  std::ranges::all_of(lane.weighted.sums, [](double sum) { return sum >= 0 && std::isfinite(sum); }));
}

void check_finished(const StreamPlan& stream, const PeakFindings& found) {
    const Axes& axes = stream.axes;
    require_valid(found.outcomes.size() == axes.lanes().size());
    for (const std::vector<SubbandOutcome>& lane : found.outcomes) {
        require_valid(lane.empty() || lane.size() == axes.recording().group_channels);
        for (const SubbandOutcome& own : lane)
            require_valid(own.coverage.bands_hz.size() % 2 == 0 &&
                          (own.thresholds.empty() || own.thresholds.size() == axes.bins() / threshold_step_bins(axes)));
    }
    for (const Candidate& own : found.candidates)
        require_valid((own.kind == Kind::line || (own.kind == Kind::spike && own.width_s)) && !own.dm &&
                      own.subband < axes.subbands() && own.channel == axes.channel_of(own.subband) &&
                      own.bin < axes.bins() && own.first_sample <= own.end_sample &&
                      own.end_sample <= axes.recording().samples && own.bandwidth_hz &&
                      std::isfinite(own.time_s + own.frequency_hz + *own.bandwidth_hz + own.width_s.value_or(0)));
}

void store_finished(const StreamPlan& stream, State& state, JobFindings& findings) {
    PeakFindings& found = findings.own.at<PeakFindings>();
    state("outcomes", found.outcomes)("candidates", found.candidates)("overflowed", found.overflowed);
    check_finished(stream, found);
    const bool reads = state.reads();
    for (const std::size_t subband : spooled_subbands(found, findings.spectra))
        state.stream("mean_spectrum", stream.axes.bins(),
                     [=, spool = spool_of(stream, found)](std::uint64_t first, std::span<float> values) {
                         reads ? spool.write(subband, values, first) : spool.read(subband, values, first);
                     });
}

} // namespace

std::size_t lanes_at_once(const StreamPlan& stream) {
    constexpr std::size_t most_sums = std::size_t{1} << 22;
    return std::max(most_sums / stream.spec.row_size(), stream.tiling.shape().lanes);
}

bool is_wide(const StreamPlan& stream) {
    return stream.axes.lanes().size() > lanes_at_once(stream);
}

void prepare_findings(const StreamPlan& stream, JobFindings& findings) {
    const std::size_t lanes = stream.axes.lanes().size();
    findings.own.put(PeakFindings{.lanes = std::vector<JobTotals>(lanes),
                                  .spikes = no_spikes(stream, stream.axes.subbands()),
                                  .outcomes = std::vector<std::vector<SubbandOutcome>>(lanes)});
}

void store_findings(const StreamPlan& stream, const PeakRules& rules, State& state, JobFindings& findings) {
    PeakFindings& found = findings.own.at<PeakFindings>();
    state("lanes", found.lanes)("spikes", found.spikes)("crossings", found.crossings);
    require_valid(found.lanes.size() == stream.axes.lanes().size());
    if (is_wide(stream) && (!state.reads() || state.has_group("finished")))
        store_finished(stream, state.group("finished"), findings);
    for (std::size_t lane = 0; lane < found.lanes.size() && state.reads(); ++lane)
        if (!found.is_finished(lane))
            check_lane(stream, rules, found.lanes[lane], findings.spectra.lanes[lane]);
}

void merge_findings(const StreamPlan& stream, JobFindings& all, const JobFindings& part) {
    const Axes& axes = stream.axes;
    PeakFindings& whole = all.own.at<PeakFindings>();
    const PeakFindings& own = part.own.at<PeakFindings>();
    for (std::size_t lane = 0; lane < whole.lanes.size(); ++lane) {
        require_valid(!(own.is_finished(lane) && all.spectra.lanes[lane].spectra > 0) &&
                      !(whole.is_finished(lane) && part.spectra.lanes[lane].spectra > 0));
        if (own.is_finished(lane))
            whole.outcomes[lane] = own.outcomes[lane];
        else
            whole.lanes[lane] += own.lanes[lane];
    }
    merge_totals(all.spectra, part.spectra, stream, stream.spec.row_size(),
                 [&](std::size_t lane) { return own.is_finished(lane); });
    for (const SpikeCrossing& crossing : own.crossings)
        require_valid(crossing.subband < axes.subbands() && crossing.spectrum >= axes.runs().front().first_spectrum &&
                      crossing.spectrum < axes.end_spectrum() && crossing.first_bin <= crossing.bin &&
                      crossing.bin < crossing.end_bin && crossing.end_bin <= axes.bins() &&
                      crossing.width <= axes.bins());
    whole.crossings.insert(whole.crossings.end(), own.crossings.begin(), own.crossings.end());

    whole.overflowed = whole.overflowed || own.overflowed;
    add_candidates(stream, own.candidates, whole);
    std::vector<float> row;
    for (const std::size_t subband : spooled_subbands(own, part.spectra)) {
        row.resize(axes.bins());
        own.spooled.value().read(subband, row);
        spool_of(stream, whole, own.spooled->near()).write(subband, row);
    }
}

LaneFinisher::LaneFinisher(const StreamPlan& stream, const PeakRules& rules, JobFindings& findings,
                           const ExecutionOptions& execution, std::span<float> mean_spectrum)
    : stream_(stream), rules_(rules), totals_(findings.spectra), found_(findings.own.at<PeakFindings>()),
      mean_spectrum_(mean_spectrum) {
    if (is_wide(stream))
        spool_of(stream, found_, execution.scratch_folder);
}

// Each polarization has plain and levelled means, their excess and what is left without that, and two baselines.
// Besides those come the counts of crossings and blanks, three rows for a search, and four to average the polarizations
// in.
std::uint64_t LaneFinisher::thread_bytes(const StreamPlan& stream) {
    const std::size_t polarizations = stream.axes.recording().polarizations;
    return (6 * polarizations + (polarizations > 1 ? 9 : 5)) * stream.axes.bins() * sizeof(float);
}

SubbandResult LaneFinisher::finish_subband(std::size_t subband, const SubbandMeans& means,
                                           std::vector<Spike> spikes) const {
    if (const std::vector<float> row = mean_per_sample(stream_, means); found_.spooled)
        found_.spooled->write(subband, row);
    else
        std::ranges::copy(row, &mean_spectrum_[subband * row.size()]);
    return search_subband(stream_, rules_, subband, means, std::move(spikes));
}

LaneFinisher::Finished LaneFinisher::finish_alone(LaneScan scan) const {
    const std::size_t channels = stream_.axes.recording().group_channels;
    Finished finished{scan.lane, std::vector<SubbandResult>(channels)};
    if (scan.spectra == 0)
        return finished;
    SpikeList list = no_spikes(stream_, channels);
    for (SpikeCrossing crossing : scan.crossings) {
        crossing.subband %= channels;
        list.add(crossing);
    }
    std::vector<std::vector<Spike>> spikes = list.finish();
    finished.overflowed = list.overflowed();
    std::vector<SubbandMeans> means;
    for (std::size_t channel = 0; channel < channels; ++channel)
        means.emplace_back(rules_, std::span<const float>(scan.sums), scan.totals, channel, scan.spectra);
    scan = {};
    for (std::size_t channel = 0; channel < channels; ++channel)
        finished.subbands[channel] =
            finish_subband(finished.lane * channels + channel, means[channel], std::move(spikes[channel]));
    return finished;
}

void LaneFinisher::add(Finished finished) {
    found_.overflowed = found_.overflowed || finished.overflowed;
    for (SubbandResult& own : finished.subbands) {
        found_.outcomes[finished.lane].push_back(std::move(own.outcome));
        add_candidates(stream_, own.candidates, found_);
    }
    found_.lanes[finished.lane] = {};
    totals_.lanes[finished.lane].sums = std::vector<double>();
}

void LaneFinisher::finish(const std::function<bool(std::size_t lane)>& is_complete, std::size_t threads) {
    const std::size_t channels = stream_.axes.recording().group_channels;
    const auto is_due = [&](std::size_t subband) {
        return is_complete(subband / channels) && !found_.is_finished(subband / channels);
    };
    std::vector<SpikeCrossing>& loose = found_.crossings;
    std::ranges::stable_sort(loose, {}, &SpikeCrossing::spectrum);
    for (const SpikeCrossing& crossing : loose)
        if (is_due(crossing.subband))
            found_.spikes.add(crossing);
    std::erase_if(loose, [&](const SpikeCrossing& crossing) { return is_due(crossing.subband); });
    std::vector<std::vector<Spike>> spikes = found_.spikes.finish(is_due);
    found_.overflowed = found_.overflowed || found_.spikes.overflowed();

    std::vector<std::size_t> subbands(stream_.axes.subbands());
    std::iota(subbands.begin(), subbands.end(), 0);
    std::erase_if(subbands, std::not_fn(is_due));
    const auto search = [&](std::size_t task) -> SubbandResult {
        const std::size_t subband = subbands[task];
        const SpectrumTotals::Lane& plain = totals_.lanes[subband / channels];
        if (plain.spectra == 0)
            return {};
        return finish_subband(
            subband,
            {rules_, std::span(plain.sums), found_.lanes[subband / channels], subband % channels, plain.spectra},
            std::move(spikes[subband]));
    };
    std::vector<SubbandResult> of_lane;
    std::size_t taken = 0;
    run_in_order(
        subbands.size(), {threads, 2 * threads}, [&] { return search; },
        [&](SubbandResult own) {
            of_lane.push_back(std::move(own));
            if (const std::size_t lane = subbands[taken++] / channels; of_lane.size() == channels)
                add({lane, std::exchange(of_lane, {})});
        });
}

void conclude_peaks(const StreamPlan& stream, const PeakRules& rules, JobFindings& findings,
                    const ExecutionOptions& execution, std::size_t threads, SearchResult& result) {
    const Axes& axes = stream.axes;
    PeakFindings& found = findings.own.at<PeakFindings>();
    result.mean_spectrum.assign(is_wide(stream) ? 0 : axes.subbands() * rules.bins, static_cast<float>(no_value));
    LaneFinisher(stream, rules, findings, execution, result.mean_spectrum)
        .finish([](std::size_t) { return true; }, threads);
    if (found.spooled)
        result.outcomes.put(*found.spooled);
    result.candidates.insert(result.candidates.end(), std::move_iterator(found.candidates.begin()),
                             std::move_iterator(found.candidates.end()));
    found.candidates = std::vector<Candidate>();
    if (found.overflowed)
        note_too_many_candidates(result, stream.settings.max_candidates);
    result.threshold_sigmas[Kind::line] = sigma_of(rules.line_log_chance);
    if (rules.spike_log_chance)
        result.threshold_sigmas[Kind::spike] = sigma_of(*rules.spike_log_chance);

    PeakOutcome all;
    std::size_t blank_bins = 0;
    for (std::vector<SubbandOutcome>& lane : found.outcomes)
        for (SubbandOutcome& own : lane) {
            all.share += own.coverage.share;
            all.bands_hz.insert(all.bands_hz.end(), own.coverage.bands_hz.begin(), own.coverage.bands_hz.end());
            blank_bins += own.blank_bins;
            own.thresholds.resize(rules.bins / threshold_step_bins(axes), static_cast<float>(no_value));
            result.line_thresholds.insert(result.line_thresholds.end(), own.thresholds.begin(), own.thresholds.end());
        }
    if (blank_bins > 0)
        result.warnings.push_back(fmt::format(
            "{} channels are blank, constant or too faint for their integers, and were left out", blank_bins));
    if (const std::optional<std::string> warning = all.share.warning("peaks"))
        result.warnings.push_back(*warning);
    result.outcomes.put(std::move(all));
}

} // namespace ozma::peaks
