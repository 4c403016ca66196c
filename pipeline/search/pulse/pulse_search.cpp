#include "pipeline/search/pulse/pulse_search.hpp"

#include "pipeline/backend/fftw_backend.hpp"
#include "pipeline/backend/stored_backend.hpp"
#include "pipeline/number.hpp"
#include "pipeline/search/pulse/candidates.hpp"
#include "pipeline/search/pulse/known_answers.hpp"
#include "pipeline/search/pulse/run_search.hpp"
#include "pipeline/search/pulse/runs.hpp"

#include <fmt/core.h>

namespace ozma::pulse {
namespace {

Outcome outcome_of(const Plan& plan, const SearchSettings& settings) {
    const std::vector<Boxcar> boxcars = plan.boxcars();
    const double tick_s = plan.band.tick_s;
    return {.dm = plan.dm,
            .dm_trials = plan.dm_trials(),
            .width_s = {real(boxcars.front().width) * tick_s, real(boxcars.back().width) * tick_s},
            .period_s = plan.period ? std::optional(Interval{plan.period->low * tick_s, plan.period->high * tick_s})
                                    : std::nullopt,
            .snr_loss = settings.pulse.snr_loss.value_or(default_snr_loss),
            .threshold_sigma = boxcars.front().sigma};
}

bool is_sound(const Event& event) {
    return std::isfinite(event.time + event.dm + event.width + event.energy + event.shape) && event.width > 0 &&
           event.energy > 0 && event.shape > 0;
}

class PulsePass final : public Pass {
public:
    PulsePass(const Recording& recording, const SurveyPlan& survey, bool surveys)
        : recording_(recording), survey_(survey), axes_(survey.axes), settings_(survey.settings), surveys_(surveys),
          runs_(axes_, settings_.pulse), longest_(plan_run(*runs_.longest)) {
        for (const Axes::Run* const run : runs_.all) {
            first_chunks_.push_back(first_chunks_.back() + (run == runs_.longest
                                                                ? longest_->plan.chunks()
                                                                : runs_.plan_of(*run, axes_, settings_).chunks()));
            first_samples_.push_back(first_samples_.back() + run->samples);
        }
    }

    [[nodiscard]] Traits traits() const override { return {.verifies_on_cpu = seeks_peaks() && !survey_.noise}; }
    [[nodiscard]] std::vector<std::string> notices() const override { return longest_->plan.description(); }

    [[nodiscard]] std::vector<std::string> warnings() const override {
        std::vector<std::string> warnings = longest_->plan.warnings;
        if (runs_.too_short > 0)
            warnings.push_back(
                fmt::format("the pulse search leaves out {} as too short", counted(runs_.too_short, "capture")));
        return warnings;
    }

    [[nodiscard]] std::string cut_by(std::size_t /*parts*/) const override {
        return longest_->plan.period ? "time for single pulses and DM for folding" : "time";
    }

    void add_extents(Part part, Extents& extents) const override {
        for (std::size_t index = 0; index < runs_.all.size(); ++index) {
            if (!may_have_work(index, part))
                continue;
            const std::shared_ptr<const Planned> planned = planned_run(index);
            const Share share = share_of(index, *planned, part);
            if (share.read.size() == 0)
                continue;
            const Source source = source_of(index, *planned);
            const std::size_t tick_samples = planned->plan.band.tick_samples();
            const IndexRange ticks{source.ticks_for(share.read.first).first, source.ticks_for(share.read.end - 1).end};
            for (std::size_t lane = source.run.lanes.first; lane < source.run.lanes.end; ++lane)
                extents.add(axes_.lanes()[lane].plane, source.run.first_sample + ticks.first * tick_samples,
                            ticks.size() * tick_samples);
            for (std::uint64_t tile = tiles_before(index, share.own.first);
                 surveys_ && tile < tiles_before(index, share.own.end); ++tile)
                survey_.add_extent(tile, extents);
        }
    }

    void scan(std::shared_ptr<Backend> backend, Work& work) const override {
        const Resources resources = resources_for(*backend, work);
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
        Findings& findings = work.findings.pulse;
        bool untested = true;
        for (std::size_t& index = findings.runs_done; index < runs_.all.size(); ++index) {
            if (!may_have_work(index, work.part))
                continue;
            const std::shared_ptr<const Planned> planned = planned_run(index);
            const Share share = share_of(index, *planned, work.part);
            if (share.read.size() == 0)
                continue;
            const Source source = source_of(index, *planned, resources);
            RunSearch search(
                {source, planned->forest, share, survey_, resources, device, std::exchange(untested, false)}, work);
            const double reading = !search.folding() ? 1 : (source.plan.coherent && device == nullptr ? 0.7 : 0.2);
            const auto tiles_of = [&](std::size_t chunk) {
                return IndexRange{tiles_before(index, chunk), tiles_before(index, chunk + 1)};
            };
            search.dedisperse(surveys_ ? std::optional(RunSearch::Tiles{*survey, *surveyor, tiles_of}) : std::nullopt,
                              [&](double done) { report(work, index, reading * done); });
            std::vector<Crossing> folds =
                search.fold([&](double done) { report(work, index, std::lerp(reading, 1, done)); });
            keep(search, source, std::move(folds), work);
        }
        test_series_kernels(*backend); // it may have failed since the last sample
    }

    void merge(ozma::Findings& whole, const ozma::Findings& part, Part /*part*/) const override {
        Findings& all = whole.pulse;
        const Findings& own = part.pulse;
        for (const Crossings& more : own.crossings) {
            check(more);
            auto place = std::ranges::lower_bound(all.crossings, more.run, {}, &Crossings::run);
            if (place == all.crossings.end() || place->run != more.run)
                place = all.crossings.insert(place, {more.run});
            place->events.insert(place->events.end(), more.events.begin(), more.events.end());
            place->folds.insert(place->folds.end(), more.folds.begin(), more.folds.end());
            place->fold_shape = std::max(place->fold_shape, more.fold_shape);
        }
        all.overflowed = all.overflowed || own.overflowed;
        all.any_noise = all.any_noise || own.any_noise;
        all.masked_samples += own.masked_samples;
        all.samples += own.samples;
        all.digest.add(own.digest);
    }

    [[nodiscard]] bool has_leads(const ozma::Findings& findings) const override {
        return std::ranges::any_of(findings.pulse.crossings, [](const Crossings& run) { return !run.folds.empty(); });
    }

    // Which folds are one source shows only in the series of all trials, so those are made again.
    void follow_leads(const std::shared_ptr<Backend>& backend, Work& work) const override {
        const Resources resources = resources_for(*backend, work);
        test_series_kernels(*backend);
        work.start_clock();
        Findings found = work.findings.pulse;
        for (Crossings& crossings : found.crossings) {
            if (crossings.folds.empty())
                continue;
            const std::shared_ptr<const Planned> planned = planned_run(crossings.run);
            const Source source = source_of(crossings.run, *planned, resources);
            const Share share(source.plan, planned->forest, {}, {0, source.plan.fold_trials()});
            RunSearch search({source, planned->forest, share, survey_, resources, backend->opencl_device(), true},
                             work);
            search.dedisperse(std::nullopt, [&](double done) { report(work, crossings.run, done); });
            add_sources(*search.folding(), std::exchange(crossings.folds, {}), source, found);
        }
        test_series_kernels(*backend);
        work.findings.pulse = std::move(found);
    }

    void conclude(ozma::Findings& all, SearchResult& result) const override {
        Findings& findings = all.pulse;
        for (const Crossings& crossings : findings.crossings) {
            const std::shared_ptr<const Planned> planned = planned_run(crossings.run);
            const Source source = source_of(crossings.run, *planned);
            Clusters clusters(source.plan, settings_.max_candidates);
            clusters.add(crossings.events);
            add_pulses(clusters, source, findings);
            if (!crossings.folds.empty())
                for (const Periodic& periodic : rough_sources(source.plan, crossings.fold_shape, crossings.folds))
                    findings.candidates.push_back(candidate_of(periodic, source));
        }
        for (Candidate& candidate : findings.candidates) {
            candidate.bin /= result.merged_bins;
            result.candidates.push_back(std::move(candidate));
        }
        result.truncated = result.truncated || findings.overflowed;
        if (!findings.any_noise && findings.samples > 0)
            result.warnings.emplace_back("the pulse search found no channel whose noise it could measure");

        const Plan& plan = longest_->plan;
        Outcome& outcome = result.pulse.emplace(outcome_of(plan, settings_));
        outcome.masked_share = findings.masked_samples / std::max(findings.samples, 1.0);
        outcome.searched_s = findings.samples / recording_.info.sample_rate_hz;
        outcome.digest = findings.digest;
        result.threshold_sigmas[Kind::pulse] = outcome.threshold_sigma;
        if (plan.period)
            result.threshold_sigmas[Kind::periodic] = FoldScan(plan, 1).threshold_sigma();
    }

private:
    struct Planned {
        explicit Planned(Plan its_plan) : plan(std::move(its_plan)), forest(plan) {}

        Plan plan;
        Forest forest;
    };

    [[nodiscard]] bool seeks_peaks() const { return surveys_ && settings_.has(Search::peaks); }

    // It spares planning a run that is none of the part's. Where there is folding, each part has a share of every run.
    [[nodiscard]] bool may_have_work(std::size_t index, Part part) const {
        const IndexRange own = part.of(first_chunks_.back());
        return settings_.pulse.min_period_s || settings_.pulse.max_period_s ||
               (own.first < first_chunks_[index + 1] && first_chunks_[index] < own.end);
    }

    [[nodiscard]] std::shared_ptr<const Planned> plan_run(const Axes::Run& run) const {
        return naming(recording_.info.name,
                      [&] { return std::make_shared<const Planned>(runs_.plan_of(run, axes_, settings_)); });
    }

    [[nodiscard]] std::shared_ptr<const Planned> planned_run(std::size_t index) const {
        return runs_.all[index] == runs_.longest ? longest_ : plan_run(*runs_.all[index]);
    }

    [[nodiscard]] Source source_of(std::size_t index, const Planned& planned, const Resources& resources = {}) const {
        return {recording_, axes_, *runs_.all[index], planned.plan,
                fft::divide_up(resources.cores, resources.readers.threads)};
    }

    [[nodiscard]] Resources resources_for(const Backend& backend, const Work& work) const {
        const double chunk_tiles =
            real(survey_.tiling.tiles()) * real(runs_.longest->samples) / real(runs_.samples * longest_->plan.chunks());
        return share_memory(longest_->plan, longest_->forest, survey_.memory_needs(), chunk_tiles,
                            runs_.longest->lanes.size() * recording_.info.step_bits(), backend, work.machine,
                            work.observer);
    }

    // All runs' chunks, one after another, are cut into parts; and so are each run's trials for folding.
    [[nodiscard]] Share share_of(std::size_t index, const Planned& planned, Part part) const {
        const IndexRange own = part.of(first_chunks_.back());
        const auto in_run = [&](std::size_t chunk) {
            return std::clamp(chunk, first_chunks_[index], first_chunks_[index + 1]) - first_chunks_[index];
        };
        return {
            planned.plan, planned.forest, {in_run(own.first), in_run(own.end)}, part.of(planned.plan.fold_trials())};
    }

    // The survey's tiles are dealt to the chunks by their time.
    [[nodiscard]] std::uint64_t tiles_before(std::size_t index, std::size_t chunk) const {
        const double samples =
            real(first_samples_[index]) +
            real(runs_.all[index]->samples) * (real(chunk) / real(first_chunks_[index + 1] - first_chunks_[index]));
        return whole_up(real(survey_.tiling.tiles()) * (samples / real(runs_.samples)));
    }

    void report(const Work& work, std::size_t index, double done) const {
        const IndexRange own =
            longest_->plan.period ? IndexRange{0, first_chunks_.back()} : work.part.of(first_chunks_.back());
        const auto share_before = [&](std::size_t run) {
            return real(std::clamp(first_chunks_[run], own.first, own.end) - own.first) / real(own.size());
        };
        work.observer.progress(std::lerp(share_before(index), share_before(index + 1), done));
    }

    static void keep(RunSearch& search, const Source& source, std::vector<Crossing> folds, Work& work) {
        Findings& findings = work.findings.pulse;
        if (work.part.is_whole()) {
            add_pulses(search.clusters(), source, findings);
            if (search.folding())
                add_sources(*search.folding(), std::move(folds), source, findings);
            return;
        }
        findings.overflowed = findings.overflowed || search.clusters().overflowed();
        if (!folds.empty() || !search.clusters().waiting().empty())
            findings.crossings.push_back({findings.runs_done, search.clusters().waiting(), std::move(folds),
                                          search.folding() ? search.folding()->shape() : 0});
    }

    static void add_pulses(Clusters& clusters, const Source& source, Findings& findings) {
        for (const Event& event : clusters.finish())
            findings.candidates.push_back(candidate_of(event, source));
        findings.overflowed = findings.overflowed || clusters.overflowed();
    }

    static void add_sources(Folding& folding, std::vector<Crossing> folds, const Source& source, Findings& findings) {
        for (const Periodic& periodic : folding.sources(std::move(folds)))
            findings.candidates.push_back(candidate_of(periodic, source));
        findings.overflowed = findings.overflowed || folding.overflowed();
    }

    void check(const Crossings& crossings) const {
        require_sound(crossings.run < runs_.all.size() && std::ranges::all_of(crossings.events, is_sound));
        if (crossings.folds.empty())
            return;
        const Plan plan = runs_.plan_of(*runs_.all[crossings.run], axes_, settings_);
        require_sound(plan.period && crossings.fold_shape > 0 && std::isfinite(crossings.fold_shape));
        const FoldScan scan(plan, crossings.fold_shape);
        for (const Crossing& fold : crossings.folds) {
            const Train& train = fold.train;
            require_sound(fold.trial < plan.fold_trials() && fold.range < scan.ranges().size() && train.period >= 2 &&
                          train.period <= real(2 * plan.fold_bins) && train.width > 0 && train.width < train.period &&
                          train.snr > 0 && std::isfinite(train.snr + train.start));
        }
    }

    const Recording& recording_;
    const SurveyPlan& survey_;
    const Axes& axes_;
    const SearchSettings& settings_;
    bool surveys_;
    Runs runs_;
    std::shared_ptr<const Planned> longest_;
    std::vector<std::size_t> first_chunks_{0};    // [run], then the end
    std::vector<std::uint64_t> first_samples_{0}; // likewise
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
