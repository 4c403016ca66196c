#include "pipeline/search/pulse/pulse_search.hpp"

#include "pipeline/backend/fftw_backend.hpp"
#include "pipeline/backend/stored_backend.hpp"
#include "pipeline/number.hpp"
#include "pipeline/search/pulse/candidates.hpp"
#include "pipeline/search/pulse/checks.hpp"
#include "pipeline/search/pulse/clusters.hpp"
#include "pipeline/search/pulse/resources.hpp"
#include "pipeline/search/survey.hpp"

#include <fmt/core.h>

namespace ozma::pulse {
namespace {

// The runs that are long enough to search.
struct Runs {
    Runs(const Axes& axes, const PulseSettings& settings) {
        for (const Axes::Run& run : axes.runs()) {
            if (run.lanes.size() == 0)
                continue;
            longest = longest == nullptr || run.samples > longest->samples ? &run : longest;
            if (run.samples >= fewest_samples(axes.recording()) && has_room_for_a_sweep(Band(axes, run), settings)) {
                all.push_back(&run);
                samples += run.samples;
            } else {
                ++too_short;
            }
        }
        if (longest->samples < fewest_samples(axes.recording()))
            throw InputError(fmt::format("is too short for a pulse search, which takes {} {} in one stretch",
                                         fewest_samples(axes.recording()),
                                         axes.recording().spectra ? "spectra" : "samples"));
        if (!all.empty()) // otherwise that one's plan says why not
            longest = std::ranges::max(all, {}, &Axes::Run::samples);
    }

    [[nodiscard]] Plan plan_of(const Axes::Run& run, const Axes& axes, const SearchSettings& settings) const {
        return {Band(axes, run), settings.pulse, settings.false_alarms * real(run.samples) / real(samples)};
    }

    std::vector<const Axes::Run*> all;
    const Axes::Run* longest = nullptr;
    std::uint64_t samples = 0;
    std::size_t too_short = 0;
};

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

// Takes one run after another through a back end. Its readers also scan the survey's tiles, at the same pace.
struct Pass {
    const Recording& recording;
    const Axes& axes;
    const SearchSettings& settings;
    const std::optional<StoredNoise>& noise;
    const Observer& observer;
    const Runs& runs;
    const Tiling& tiling;
    Survey& survey;
    Backend& survey_backend;
    fft::Device* device;
    Resources resources;

    std::vector<Candidate> candidates{};
    bool overflowed = false;
    bool any_noise = false;
    double masked_samples = 0;
    std::uint64_t samples_done = 0;

    void search(const Source& source, const Forest& forest) {
        const Plan& plan = source.plan;
        Clusters clusters(plan, settings.max_candidates);
        std::optional<Folding> folding;
        if (plan.period)
            folding.emplace(plan, scratch_folder(settings.machine.scratch_folder), resources.folding_threads);
        const double reading = !folding ? 1 : (plan.coherent && device == nullptr ? 0.7 : 0.2);
        const auto report = [&](double share) {
            observer.progress((real(samples_done) + share * real(source.run.samples)) / real(runs.samples));
        };
        dedisperse(source, forest,
                   {[&](std::span<const Event> events) { clusters.add(events); },
                    [&](const SeriesPiece& piece) { folding->add(piece); }},
                   [&](double share) { report(reading * share); });
        for (const Event& event : clusters.finish())
            candidates.push_back(candidate_of(event, source));
        if (folding)
            for (const Periodic& periodic :
                 folding->search([&](double share) { report(std::lerp(reading, 1, share)); }))
                candidates.push_back(candidate_of(periodic, source));
        overflowed = overflowed || clusters.overflowed() || (folding && folding->overflowed());
        samples_done += source.run.samples;
    }

    [[nodiscard]] std::unique_ptr<Dedisperser> make_back_end(const Plan& plan, const Forest& forest) const {
        if (device == nullptr)
            return make_host_dedisperser(plan, forest, resources.cores);
        std::unique_ptr<Dedisperser> back_end =
            with_checks(make_device_dedisperser(*device, plan, forest), plan, forest,
                        settings.machine.verify ? Checks::all : Checks::sampled, resources.cores);
        if (plan.coherent && samples_done == 0)
            static_cast<void>(back_end->take(made_up_voltages(plan)));
        return back_end;
    }

    // Those that go with the run's chunks before this one.
    [[nodiscard]] std::uint64_t tiles_before(const Source& source, std::uint64_t chunk) const {
        const double samples =
            real(samples_done) + real(source.run.samples) * (real(chunk) / real(source.plan.chunks()));
        return whole_up(real(tiling.tiles()) * (samples / real(runs.samples)));
    }

    void dedisperse(const Source& source, const Forest& forest, Cascade::Sinks sinks,
                    const std::function<void(double)>& progress) {
        using Scans = std::vector<std::vector<LaneScan>>;
        const Plan& plan = source.plan;
        const std::unique_ptr<Dedisperser> back_end = make_back_end(plan, forest);
        Cascade cascade(plan, forest, *back_end, resources.cores, std::move(sinks));
        // Readers run no further ahead than this, but for the one that is being taken.
        std::vector<Chunk> chunks(resources.readers.lookahead + 1);
        const auto make_reader = [&] {
            return [&, engine = std::unique_ptr<Engine>(), workspace = Workspace()](std::uint64_t index) mutable {
                if (noise)
                    read_spectra(source, *noise, index, workspace, chunks[index % chunks.size()]);
                else
                    read_voltages(source, index, workspace, chunks[index % chunks.size()]);
                Scans scans;
                for (std::uint64_t at = tiles_before(source, index); at < tiles_before(source, index + 1); ++at) {
                    if (!engine)
                        engine = survey_backend.make_engine(survey.engine_spec());
                    scans.push_back(scan_tile(survey, *engine, tiling, recording, axes, at));
                }
                return scans;
            };
        };
        std::size_t taken = 0;
        run_in_order(plan.chunks(), resources.readers, make_reader, [&](const Scans& tiles) {
            for (const std::vector<LaneScan>& scans : tiles)
                survey.add(scans);
            const Chunk& chunk = chunks[taken++ % chunks.size()];
            cascade.add(chunk);
            any_noise = any_noise || std::ranges::max(chunk.levels, {}, &Level::shape).shape > 0;
            masked_samples += chunk.masked_share * real(chunk.ticks * plan.band.tick_samples());
            progress(real(taken) / real(plan.chunks()));
        });
        cascade.finish();
    }
};

} // namespace

void check_settings(const Axes& axes, const SearchSettings& settings) {
    const Runs runs(axes, settings.pulse);
    static_cast<void>(runs.plan_of(*runs.longest, axes, settings));
}

SearchResult search_pulses(std::unique_ptr<Backend> backend, const Recording& recording, const Axes& axes,
                           SearchSettings settings, const std::optional<StoredNoise>& noise, const Observer& observer) {
    const bool peaks = settings.has(Search::peaks);
    settings.false_alarms /= peaks ? 2 : 1;
    const Runs runs(axes, settings.pulse);
    const Plan plan = runs.plan_of(*runs.longest, axes, settings);
    const Forest forest = naming(recording.info.name, [&] { return Forest(plan); });
    const Tiling tiling(axes, search_tile_shape(axes));
    const Resources resources =
        share_memory(plan, forest, survey_needs(axes, tiling, settings),
                     real(tiling.tiles()) * real(runs.longest->samples) / real(runs.samples * plan.chunks()),
                     runs.longest->lanes.size() * recording.info.step_bits(), *backend, settings.machine, observer);
    std::ranges::for_each(plan.description(), observer.notice);
    std::vector<std::string> warnings = plan.warnings;
    if (runs.too_short > 0)
        warnings.push_back(
            fmt::format("the pulse search leaves out {} as too short", counted(runs.too_short, "capture")));
    std::ranges::for_each(warnings, observer.warning);

    const std::unique_ptr<Survey> survey = make_survey(axes, tiling, settings, noise);
    // A mere overview is soonest made by the readers themselves.
    const std::unique_ptr<Backend> own = noise ? make_stored_backend() : (peaks ? nullptr : make_fftw_backend());
    if (!own)
        backend = distrusted(std::move(backend), {&survey->engine_spec(), 1}, settings.machine);
    fft::Device* const device = backend->opencl_device();
    if (device != nullptr)
        test_series_kernels(*device);

    const auto start = std::chrono::steady_clock::now();
    observer.progress(0);
    Pass pass{recording, axes,     settings, noise, observer, runs, tiling, *survey, own ? *own : *backend,
              device,    resources};
    const std::size_t chunk_threads = fft::divide_up(resources.cores, resources.readers.threads);
    for (const Axes::Run* const run : runs.all)
        if (run == runs.longest) {
            pass.search({recording, axes, *run, plan, chunk_threads}, forest);
        } else {
            const Plan its = runs.plan_of(*run, axes, settings);
            pass.search({recording, axes, *run, its, chunk_threads}, Forest(its));
        }
    if (device != nullptr) // it may have failed since the last sample
        test_series_kernels(*device);

    SearchResult result = survey->finish(resources.readers);
    for (Candidate& candidate : pass.candidates) {
        candidate.bin /= result.merged_bins;
        result.candidates.push_back(std::move(candidate));
    }
    result.truncated = result.truncated || pass.overflowed;
    if (!pass.any_noise)
        result.warnings.emplace_back("the pulse search found no channel whose noise it could measure");
    result.pulse = outcome_of(plan, settings);
    result.pulse->masked_share = pass.masked_samples / real(runs.samples);
    result.pulse->searched_s = real(runs.samples) / recording.info.sample_rate_hz;
    conclude(result, {recording, noise && device == nullptr ? *own : *backend, settings, noise, start}, observer);
    result.verified = settings.machine.verify && (device != nullptr || !own);
    result.warnings.insert(result.warnings.begin(), warnings.begin(), warnings.end());
    return result;
}

} // namespace ozma::pulse
