#include "pipeline/search/pulse/pulse_search.hpp"

#include "pipeline/backend/fftw_backend.hpp"
#include "pipeline/backend/stored_backend.hpp"
#include "pipeline/number.hpp"
#include "pipeline/search/pulse/gather.hpp"
#include "pipeline/search/pulse/known_answers.hpp"
#include "pipeline/search/pulse/run_search.hpp"
#include "pipeline/search/strongest.hpp"

#include <fmt/core.h>

namespace ozma::pulse {
namespace {

Outcome outcome_of(const Plan& plan, const SearchSettings& settings) {
    const std::vector<Boxcar> boxcars = plan.boxcars();
    const double tick_s = plan.band.tick_s;
    return {.dm = plan.dm,
            .dm_trials = plan.dm_trials(),
            .sweep_s = plan.band.sweep * tick_s,
            .width_s = {real(boxcars.front().width) * tick_s, real(boxcars.back().width) * tick_s},
            .period_s = plan.period ? std::optional(Interval{plan.period->low * tick_s, plan.period->high * tick_s})
                                    : std::nullopt,
            .snr_loss = settings.pulse.snr_loss.value_or(default_snr_loss),
            .threshold_sigma = boxcars.front().sigma};
}

double dedispersion_steps(const Plan& plan, const Forest& forest) {
    double steps = 0;
    if (const std::optional<Coherent>& coherent = plan.coherent) {
        const double frames =
            real(plan.band.streams() * coherent->dms.size()) * real(plan.band.ticks) / real(coherent->step);
        steps = frames * (spectrum_steps(coherent->size) +
                          real(coherent->blocks() * coherent->fine_trials) * spectrum_steps(block_ticks));
    }
    for (std::size_t index = 0; index < plan.octaves.size(); ++index) {
        const Octave& octave = plan.octaves[index];
        constexpr std::size_t boxcar_additions = 4;
        const std::size_t per_bin = forest.trees[index].terms.size() + forest.trees[index].rows.size() +
                                    boxcar_additions * octave.trials.size() * (1 + octave.boxcars.size());
        steps += real(per_bin) * real(octave.bins);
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

    void check_resources(const Backend& backend, const Machine& machine, Part part) const override {
        static_cast<void>(resources_for(backend, machine, {}));
        if (const std::size_t trials = part.of(longest_.plan.fold_trials()).size(); trials > 0)
            Folding::check_room(longest_.plan, trials, scratch_folder(machine.scratch_folder));
    }

    [[nodiscard]] double host_steps(bool has_gpu) const override {
        const Plan& plan = longest_.plan;
        const double steps = (has_gpu ? 0 : dedispersion_steps(plan, longest_.forest)) +
                             (plan.period ? FoldScan(plan, 1).additions() : 0);
        return steps * real(runs_.samples) / real(runs_.longest->samples);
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
            const std::optional<Schedule::Portion> portion = schedule_.portion_of(run, part);
            if (!portion)
                continue;
            const Share& share = portion->share;
            const Source source = schedule_.source_of(run, portion->planned->plan);
            const std::size_t tick_samples = source.plan.band.tick_samples();
            const IndexRange ticks{source.ticks_for(share.read.first).first, source.ticks_for(share.read.end - 1).end};
            for (std::size_t lane = source.run.lanes.first; lane < source.run.lanes.end; ++lane)
                extents.add(survey_.axes.lanes()[lane].plane, source.run.first_sample + ticks.first * tick_samples,
                            ticks.size() * tick_samples);
            for (IndexRange tiles = schedule_.tiles_of(run, share.own); surveys_ && tiles.size() > 0; ++tiles.first)
                survey_.add_extent(tiles.first, extents);
        }
    }

    void scan(std::shared_ptr<Backend> backend, Work& work) const override {
        const Resources resources = resources_for(*backend, work.machine, work.observer);
        announce(*this, work.observer);
        const std::unique_ptr<Survey> survey = survey_.make(work.findings.survey, work.part);
        // A mere overview is soonest made by the readers themselves.
        const std::shared_ptr<Backend> surveyor = survey_.noise ? make_stored_backend()
                                                  : seeks_peaks()
                                                      ? distrusted(backend, {&survey_.spec, 1}, work.machine)
                                                      : make_fftw_backend();
        fft::Device* const device = backend->opencl_device();
        test_series_kernels(*backend);

        work.start_clock();
        bool untested = true;
        for (std::size_t& run = work.findings.pulse.runs_done; run < runs_.all.size(); ++run) {
            const std::optional<Schedule::Portion> portion = schedule_.portion_of(run, work.part);
            if (!portion)
                continue;
            const auto& [plan, forest] = *portion->planned;
            const Source source = schedule_.source_of(run, plan, resources.chunk_threads());
            RunSearch search(
                {source, forest, portion->share, survey_, resources, device, std::exchange(untested, false)}, work);
            const double reading = !search.folding() ? 1 : (plan.coherent && device == nullptr ? 0.7 : 0.2);
            const auto tiles_of = [&](std::size_t chunk) { return schedule_.tiles_of(run, {chunk, chunk + 1}); };
            search.dedisperse(surveys_ ? std::optional(RunSearch::Tiles{*survey, *surveyor, tiles_of}) : std::nullopt,
                              [&](double done) { report(work, run, reading * done); });
            std::vector<Crossing> folds =
                search.fold([&](double done) { report(work, run, std::lerp(reading, 1, done)); });
            keep(search, source, std::move(folds), work);
        }
        test_series_kernels(*backend); // it may have failed since the last sample
    }

    void merge(ozma::Findings& all, const ozma::Findings& own, Part /*part*/) const override {
        add_part(own.pulse, schedule_, all.pulse);
    }

    [[nodiscard]] bool has_leads(const ozma::Findings& findings) const override {
        return std::ranges::any_of(findings.pulse.crossings, [](const Crossings& run) { return !run.folds.empty(); });
    }

    // Which folds are one source shows only in the series of all trials, so those are made again.
    void follow_leads(const std::shared_ptr<Backend>& backend, Work& work) const override {
        const Resources resources = resources_for(*backend, work.machine, work.observer);
        test_series_kernels(*backend);
        work.start_clock();
        Findings found = work.findings.pulse;
        for (Crossings& crossings : found.crossings) {
            if (crossings.folds.empty())
                continue;
            const std::shared_ptr<const Planned> planned = schedule_.planned(crossings.run);
            const Source source = schedule_.source_of(crossings.run, planned->plan, resources.chunk_threads());
            const Share share(source.plan, planned->forest, {}, {0, source.plan.fold_trials()});
            RunSearch search({source, planned->forest, share, survey_, resources, backend->opencl_device(), true},
                             work);
            search.dedisperse(std::nullopt, [&](double done) { report(work, crossings.run, done); });
            add_sources(search.folding()->sources(std::exchange(crossings.folds, {})), source, found);
        }
        test_series_kernels(*backend);
        work.findings.pulse = std::move(found);
    }

    void conclude(ozma::Findings& all, SearchResult& result) const override {
        Findings& findings = all.pulse;
        for (const Crossings& crossings : findings.crossings) {
            const std::shared_ptr<const Planned> planned = schedule_.planned(crossings.run);
            const Source source = schedule_.source_of(crossings.run, planned->plan);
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
                                                  most_sources));
        }
        for (Candidate& candidate : findings.candidates) {
            candidate.bin /= result.merged_bins;
            result.candidates.push_back(std::move(candidate));
        }
        if (!findings.any_noise && findings.samples > 0)
            result.warnings.emplace_back("the pulse search found no channel whose noise it could measure");

        const Plan& plan = longest_.plan;
        Outcome& outcome = result.pulse.emplace(outcome_of(plan, settings_));
        outcome.masked_share = findings.masked_samples / std::max(findings.samples, 1.0);
        outcome.searched_s = findings.samples / info_.sample_rate_hz;
        outcome.masks = findings.masks.panel(result.axes);
        outcome.digest = findings.digest;
        result.threshold_sigmas[Kind::pulse] = outcome.threshold_sigma;
        if (plan.period)
            result.threshold_sigmas[Kind::periodic] = FoldScan(plan, 1).threshold_sigma();
    }

private:
    [[nodiscard]] bool seeks_peaks() const { return surveys_ && settings_.has(Search::peaks); }

    [[nodiscard]] Resources resources_for(const Backend& backend, const Machine& machine,
                                          const Observer& observer) const {
        const double chunk_tiles =
            real(survey_.tiling.tiles()) * real(runs_.longest->samples) / real(runs_.samples * longest_.plan.chunks());
        return share_memory(longest_.plan, longest_.forest, survey_.memory_needs(), chunk_tiles,
                            runs_.longest->lanes.size() * info_.step_bits(), backend, machine, observer);
    }

    void report(const Work& work, std::size_t run, double done) const {
        work.observer.progress(
            std::lerp(schedule_.share_before(run, work.part), schedule_.share_before(run + 1, work.part), done));
    }

    void keep(RunSearch& search, const Source& source, std::vector<Crossing> folds, Work& work) const {
        Findings& findings = work.findings.pulse;
        if (work.part.is_whole()) {
            add_pulses(search.clusters(), source, settings_.max_candidates, findings);
            if (search.folding())
                add_sources(search.folding()->sources(std::move(folds)), source, findings);
            return;
        }
        findings.overflowed = findings.overflowed || search.clusters().overflowed();
        if (!folds.empty() || !search.clusters().waiting().empty())
            findings.crossings.push_back({findings.runs_done, search.clusters().waiting(), std::move(folds),
                                          search.folding() ? search.folding()->shape() : 0});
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
