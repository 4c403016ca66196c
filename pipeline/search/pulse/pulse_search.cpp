#include "pipeline/search/pulse/pulse_search.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/result/strongest.hpp"
#include "pipeline/search/pulse/gather.hpp"
#include "pipeline/search/pulse/run_search.hpp"
#include "pipeline/stages/dedisperse/known_answers.hpp"
#include "pipeline/stages/spectra/fftw_backend.hpp"
#include "pipeline/stages/spectra/stored_backend.hpp"

#include <fmt/core.h>

namespace ozma::pulse {
namespace {

Outcome outcome_of(const dispersed::DmPlan& plan, const SearchSettings& settings) {
    const std::vector<dispersed::Boxcar> boxcars = plan.boxcars();
    const double sample_s = plan.band.sample_s;
    return {.dm = plan.dm,
            .dm_trials = plan.dm_trials(),
            .sweep_s = plan.band.sweep * sample_s,
            .width_s = {to_double(boxcars.front().width) * sample_s, to_double(boxcars.back().width) * sample_s},
            .period_s = plan.period ? std::optional(Interval{plan.period->low * sample_s, plan.period->high * sample_s})
                                    : std::nullopt,
            .snr_loss = settings.pulse.snr_loss.value_or(default_snr_loss),
            .threshold_sigma = boxcars.front().sigma};
}

double dedispersion_steps(const dispersed::DmPlan& plan, const dispersed::DedispersionTables& tables) {
    double steps = 0;
    if (const std::optional<dispersed::Coherent>& coherent = plan.coherent) {
        const double frames = to_double(plan.band.streams() * coherent->dms.size()) * to_double(plan.band.samples) /
                              to_double(coherent->step);
        steps = frames * (spectrum_steps(coherent->size) + to_double(coherent->blocks() * coherent->fine_trials) *
                                                               spectrum_steps(dispersed::block_samples));
    }
    for (std::size_t index = 0; index < plan.octaves.size(); ++index) {
        const dispersed::Octave& octave = plan.octaves[index];
        constexpr std::size_t boxcar_additions = 4;
        const std::size_t per_bin = tables.trees[index].terms.size() + tables.trees[index].rows.size() +
                                    boxcar_additions * octave.trials.size() * (1 + octave.boxcars.size());
        steps += to_double(per_bin) * to_double(octave.bins);
    }
    return steps;
}

class PulsePass final : public Pass {
public:
    PulsePass(const Recording& recording, const SurveyPlan& survey, bool surveys)
        : info_(recording.info), survey_(survey), settings_(survey.settings), surveys_(surveys),
          schedule_(recording, survey), runs_(schedule_.runs()), longest_(schedule_.longest()) {}

    // Nothing repeats a search of stored spectra for peaks.
    [[nodiscard]] Traits traits() const override {
        return {.verified_on_device = !(seeks_peaks() && survey_.noise),
                .way_to_less_time =
                    longest_.plan.period
                        ? "narrow the range from --dm-min to --dm-max, raise --min-period or --min-width, "
                          "or lower --fold-bins"
                        : "raise --min-width, or narrow the range from --dm-min to --dm-max"};
    }

    // The folds in a checkpoint whose periods were spaced otherwise have missed pulsars.
    [[nodiscard]] std::string identity() const override {
        return longest_.plan.period ? ", folds evenly spaced in frequency" : "";
    }

    void check_resources(const Backend& backend, const ExecutionOptions& execution, Part part) const override {
        static_cast<void>(resources_for(backend, execution, {}));
        if (const std::size_t trials = part.of(longest_.plan.fold_trials()).size(); trials > 0)
            dispersed::Folding::check_room(longest_.plan, trials, scratch_folder(execution.scratch_folder));
    }

    [[nodiscard]] double host_steps(bool has_gpu) const override {
        const dispersed::DmPlan& plan = longest_.plan;
        const double steps = (has_gpu ? 0 : dedispersion_steps(plan, longest_.tables)) +
                             (plan.period ? dispersed::FoldScan(plan, 1).additions() : 0);
        return steps * to_double(runs_.samples) / to_double(runs_.longest->samples);
    }

    [[nodiscard]] std::vector<std::string> notices() const override { return longest_.plan.description(); }

    [[nodiscard]] std::vector<std::string> warnings() const override {
        std::vector<std::string> warnings = longest_.plan.warnings;
        if (runs_.too_short > 0)
            warnings.push_back(
                fmt::format("the pulse search leaves out {} as too short", counted(runs_.too_short, "capture")));
        return warnings;
    }

    [[nodiscard]] std::string cut_by(std::size_t /*parts*/) const override {
        return longest_.plan.period ? "time for single pulses and DM for folding" : "time";
    }

    void add_extents(Part part, Extents& extents) const override {
        for (std::size_t run = 0; run < runs_.all.size(); ++run) {
            const std::optional<Schedule::PlannedRange> portion = schedule_.range_of(run, part);
            if (!portion)
                continue;
            const dispersed::WorkRange& share = portion->share;
            const dispersed::RunInput source = schedule_.source_of(run, portion->planned->plan);
            const std::size_t values_per_sample = source.plan.band.values_per_sample();
            const IndexRange samples{source.samples_for(share.read.first).first,
                                     source.samples_for(share.read.end - 1).end};
            for (std::size_t lane = source.run.lanes.first; lane < source.run.lanes.end; ++lane)
                extents.add(survey_.axes.lanes()[lane].channel_group,
                            source.run.first_sample + samples.first * values_per_sample,
                            samples.size() * values_per_sample);
            for (IndexRange tiles = schedule_.tiles_of(run, share.own); surveys_ && tiles.size() > 0; ++tiles.first)
                survey_.add_extent(tiles.first, extents);
        }
    }

    void scan(std::shared_ptr<Backend> backend, Work& work) const override {
        const Resources resources = resources_for(*backend, work.execution, work.observer);
        announce(*this, work.observer);
        const std::unique_ptr<Survey> survey = survey_.make(work.findings.survey, work.part);
        // A mere overview is soonest made by the readers themselves.
        const std::shared_ptr<Backend> surveyor = survey_.noise ? make_stored_backend()
                                                  : seeks_peaks()
                                                      ? distrusted(backend, {&survey_.spec, 1}, work.execution)
                                                      : make_fftw_backend();
        fft::Device* const device = backend->opencl_device();
        dispersed::test_series_kernels(*backend);

        work.start_clock();
        bool untested = true;
        for (std::size_t& run = work.findings.pulse.runs_done; run < runs_.all.size(); ++run) {
            const std::optional<Schedule::PlannedRange> portion = schedule_.range_of(run, work.part);
            if (!portion)
                continue;
            const auto& [plan, tables] = *portion->planned;
            const dispersed::RunInput source = schedule_.source_of(run, plan, resources.chunk_threads());
            RunSearch search(
                {source, tables, portion->share, survey_, resources, device, std::exchange(untested, false)}, work);
            const double reading = !search.folding() ? 1 : (plan.coherent && device == nullptr ? 0.7 : 0.2);
            const auto tiles_of = [&](std::size_t chunk) { return schedule_.tiles_of(run, {chunk, chunk + 1}); };
            search.dedisperse(surveys_ ? std::optional(RunSearch::Tiles{*survey, *surveyor, tiles_of}) : std::nullopt,
                              [&](double done) { report(work, run, reading * done); });
            std::vector<dispersed::FoldCrossing> folds =
                search.fold([&](double done) { report(work, run, std::lerp(reading, 1, done)); });
            keep(search, source, std::move(folds), work);
        }
        dispersed::test_series_kernels(*backend); // it may have failed since the last sample
    }

    void merge(JobFindings& all, const JobFindings& own, Part /*part*/) const override {
        add_part(own.pulse, schedule_, all.pulse);
    }

    [[nodiscard]] bool has_leads(const JobFindings& findings) const override {
        return std::ranges::any_of(findings.pulse.crossings,
                                   [](const RunCrossings& run) { return !run.folds.empty(); });
    }

    // Which folds are one source shows only in the series of all trials, so those are made again.
    void follow_leads(const std::shared_ptr<Backend>& backend, Work& work) const override {
        const Resources resources = resources_for(*backend, work.execution, work.observer);
        dispersed::test_series_kernels(*backend);
        work.start_clock();
        PulseFindings found = work.findings.pulse;
        for (RunCrossings& crossings : found.crossings) {
            if (crossings.folds.empty())
                continue;
            const std::shared_ptr<const Planned> planned = schedule_.planned(crossings.run);
            const dispersed::RunInput source =
                schedule_.source_of(crossings.run, planned->plan, resources.chunk_threads());
            const dispersed::WorkRange share(source.plan, planned->tables, {}, {0, source.plan.fold_trials()});
            RunSearch search({source, planned->tables, share, survey_, resources, backend->opencl_device(), true},
                             work);
            search.dedisperse(std::nullopt, [&](double done) { report(work, crossings.run, done); });
            add_sources(search.folding()->sources(std::exchange(crossings.folds, {})), source, found);
        }
        dispersed::test_series_kernels(*backend);
        work.findings.pulse = std::move(found);
    }

    void conclude(JobFindings& all, SearchResult& result) const override {
        PulseFindings& findings = all.pulse;
        for (const RunCrossings& crossings : findings.crossings) {
            const std::shared_ptr<const Planned> planned = schedule_.planned(crossings.run);
            const dispersed::RunInput source = schedule_.source_of(crossings.run, planned->plan);
            Clusters clusters(source.plan, settings_.max_candidates);
            clusters.add(crossings.events);
            add_pulses(clusters, source, settings_.max_candidates, findings);
            if (!crossings.folds.empty())
                add_sources(rough_sources(source.plan, crossings.fold_shape, crossings.folds), source, findings);
        }
        if (findings.overflowed)
            note_too_many_candidates(result, settings_.max_candidates);
        if (has_most_sources(findings)) {
            result.truncated = true;
            result.warnings.push_back(fmt::format("folding stops at the {} strongest sources; narrow the range of "
                                                  "periods or DMs for any others",
                                                  dispersed::most_sources));
        }
        for (Candidate& candidate : findings.candidates) {
            candidate.bin /= result.merged_bins;
            result.candidates.push_back(std::move(candidate));
        }
        if (!findings.any_noise && findings.samples > 0)
            result.warnings.emplace_back("the pulse search found no channel whose noise it could measure");

        const dispersed::DmPlan& plan = longest_.plan;
        Outcome& outcome = result.pulse.emplace(outcome_of(plan, settings_));
        outcome.masked_fraction = findings.masked_samples / std::max(findings.samples, 1.0);
        outcome.searched_s = findings.samples / info_.sample_rate_hz;
        outcome.masks = findings.masks.panel(result.axes);
        outcome.digest = findings.digest;
        result.threshold_sigmas[Kind::pulse] = outcome.threshold_sigma;
        if (plan.period)
            result.threshold_sigmas[Kind::periodic] = dispersed::FoldScan(plan, 1).threshold_sigma();
    }

private:
    [[nodiscard]] bool seeks_peaks() const { return surveys_ && settings_.has(Search::peaks); }

    [[nodiscard]] Resources resources_for(const Backend& backend, const ExecutionOptions& execution,
                                          const Observer& observer) const {
        const double chunk_tiles = to_double(survey_.tiling.tiles()) * to_double(runs_.longest->samples) /
                                   to_double(runs_.samples * longest_.plan.chunks());
        return share_memory(longest_.plan, longest_.tables, survey_.memory_needs(), chunk_tiles,
                            runs_.longest->lanes.size() * info_.step_bits(), backend, execution, observer);
    }

    void report(const Work& work, std::size_t run, double done) const {
        work.observer.progress(
            std::lerp(schedule_.fraction_before(run, work.part), schedule_.fraction_before(run + 1, work.part), done));
    }

    void keep(RunSearch& search, const dispersed::RunInput& source, std::vector<dispersed::FoldCrossing> folds,
              Work& work) const {
        PulseFindings& findings = work.findings.pulse;
        if (work.part.is_whole()) {
            add_pulses(search.clusters(), source, settings_.max_candidates, findings);
            if (search.folding())
                add_sources(search.folding()->sources(std::move(folds)), source, findings);
            return;
        }
        findings.overflowed = findings.overflowed || search.clusters().overflowed();
        if (!folds.empty() || !search.clusters().waiting().empty())
            findings.crossings.push_back({findings.runs_done, search.clusters().waiting(), std::move(folds),
                                          search.folding() ? search.folding()->gamma_shape() : 0});
    }

    const RecordingInfo& info_;
    const SurveyPlan& survey_;
    const SearchSettings& settings_;
    bool surveys_;
    Schedule schedule_;
    const Runs& runs_;
    const Planned& longest_;
};

} // namespace

void check_settings(const Axes& axes, const SearchSettings& settings) {
    const Runs runs(axes, settings.pulse);
    static_cast<void>(runs.plan_of(*runs.longest, axes, settings));
}

std::unique_ptr<Pass> make_pass(const Recording& recording, const SurveyPlan& survey, bool surveys) {
    return std::make_unique<PulsePass>(recording, survey, surveys);
}

} // namespace ozma::pulse
