#include "pipeline/run/search_plan.hpp"

#include "fft/device.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/result/strongest.hpp"
#include "pipeline/run/search_axes.hpp"
#include "pipeline/search/coverage_warnings.hpp"
#include "pipeline/search/drift/drift_search.hpp"
#include "pipeline/search/drift/resources.hpp"
#include "pipeline/search/pulse/pulse_search.hpp"
#include "pipeline/setiathome/multibeam_search.hpp"
#include "pipeline/stages/spectra/fftw_backend.hpp"
#include "pipeline/stages/spectra/stored_backend.hpp"

#include <fmt/format.h>

namespace ozma {
namespace {

SearchSettings with_shared_false_alarms(SearchSettings settings) {
    const std::size_t sharing = settings.searches.size() - (settings.has(Search::multibeam) ? 1 : 0);
    settings.false_alarms /= to_double(std::max<std::size_t>(sharing, 1));
    return settings;
}

std::optional<StoredNoise> noise_of(const Recording& recording, const Axes& axes, const Observer& observer) {
    const std::optional<StoredSpectra>& spectra = recording.info.spectra;
    if (!spectra)
        return std::nullopt;
    const StoredNoise noise = spectra->noise ? *spectra->noise : estimate_noise(recording, axes);
    observer.notice(fmt::format("its noise is like a sum of {:.3g} powers{}", noise.gamma_shape,
                                noise.offset == 0 ? "" : fmt::format(", once {:.4g} is added", noise.offset)));
    return noise;
}

void add_once(std::vector<std::string>& list, const std::vector<std::string>& more) {
    for (const std::string& item : more)
        if (std::ranges::count(list, item) == 0)
            list.push_back(item);
}

} // namespace

// The drift search follows the band and the pulse search follows time, so each has a pass of its own.
SearchPlan::SearchPlan(const Recording& recording, SearchSettings settings, const Observer& observer)
    : recording_(recording), settings_(with_shared_false_alarms(std::move(settings))),
      axes_(search_axes(recording.info, settings_)), noise_(noise_of(recording, axes_, observer)) {
    if (settings_.has(Search::drift)) {
        drift::TrackPlan plan = with_file_context(recording.info.name, [&] {
            return drift::TrackPlan(drift::fine_axes(recording.info, settings_), settings_, noise_);
        });
        survey_.emplace(axes_, drift::tile_shape(axes_, plan, settings_.has(Search::peaks)), settings_, noise_);
        passes_.push_back(drift::make_pass(recording, *survey_, std::move(plan)));
    } else {
        survey_.emplace(axes_, search_tile_shape(axes_), settings_, noise_);
    }
    if (settings_.has(Search::pulse))
        passes_.push_back(pulse::make_pass(recording, *survey_, passes_.empty()));
    if (passes_.empty())
        passes_.push_back(make_survey_pass(recording, *survey_));
    if (settings_.has(Search::multibeam))
        passes_.push_back(multibeam::make_pass(recording));
}

SearchPlan::~SearchPlan() = default;

void SearchPlan::announce(const Observer& observer) const {
    for (const std::unique_ptr<Pass>& pass : passes_)
        ozma::announce(*pass, observer);
}

std::string SearchPlan::cut_by(std::size_t parts) const {
    std::vector<std::string> ways;
    for (std::size_t pass = first_main_pass(); pass < passes_.size(); ++pass)
        add_once(ways, {passes_[pass]->cut_by(parts)});
    return fmt::to_string(fmt::join(ways, ", and by "));
}

Extents SearchPlan::extents_of(Part part) const {
    Extents extents(recording_.info);
    for (const std::unique_ptr<Pass>& pass : passes_)
        pass->add_extents(part, extents);
    return extents;
}

JobFindings SearchPlan::no_findings() const {
    JobFindings findings{survey_->no_totals()};
    for (const std::unique_ptr<Pass>& pass : passes_)
        pass->prepare(findings);
    return findings;
}

std::size_t SearchPlan::first_main_pass() const {
    return passes_.back()->traits().dwarfs_others ? passes_.size() - 1 : 0;
}

bool SearchPlan::runs_on_device(std::size_t pass) const {
    return pass >= first_main_pass() && passes_[pass]->traits().uses_device;
}

ExecutionOptions SearchPlan::machine_for(std::size_t pass, const ExecutionOptions& execution) const {
    return pass >= first_main_pass()
               ? execution
               : ExecutionOptions{.verify = execution.verify, .threads = 1, .scratch_folder = execution.scratch_folder};
}

std::unique_ptr<Backend> SearchPlan::host_backend() const {
    return noise_ ? make_stored_backend() : make_fftw_backend();
}

bool SearchPlan::can_verify(const Backend& backend) const {
    for (std::size_t pass = 0; pass < passes_.size(); ++pass) {
        const Pass::Traits traits = passes_[pass]->traits();
        const bool is_overview = pass < first_main_pass() && settings_.searches.size() == 1; // which is no search
        if (!is_overview &&
            !(runs_on_device(pass) && backend.is_opencl() ? traits.verified_on_device : traits.verified_on_cpu))
            return false;
    }
    return true;
}

void SearchPlan::check_resources(const Backend& backend, const ExecutionOptions& execution, Part part) const {
    const std::unique_ptr<Backend> host = host_backend();
    std::optional<MemoryError> largest;
    for (std::size_t pass = 0; pass < passes_.size(); ++pass)
        try {
            passes_[pass]->check_resources(runs_on_device(pass) ? backend : *host, machine_for(pass, execution), part);
        } catch (const MemoryError& error) {
            if (!largest || error.needed_bytes > largest->needed_bytes)
                largest = error;
        }
    if (largest)
        throw MemoryError(*largest);
}

void SearchPlan::forecast_time(const Backend& backend, const Work& work, Forecast& forecast) const {
    const bool has_gpu =
        backend.opencl_device() != nullptr && backend.opencl_device()->is_gpu() && !work.execution.verify;
    std::vector<double> seconds;
    for (std::size_t pass = 0; pass < passes_.size(); ++pass) {
        const std::size_t cores =
            std::min(machine_for(pass, work.execution).threads.value_or(available_cores()), available_cores());
        seconds.push_back(Forecast::core_seconds(passes_[pass]->host_steps(has_gpu && runs_on_device(pass))) /
                          to_double(cores * work.part.count));
    }
    const Pass& longest = *passes_[static_cast<std::size_t>(std::ranges::max_element(seconds) - seconds.begin())];
    forecast.expect(std::reduce(seconds.begin(), seconds.end()) - work.findings.elapsed_s,
                    longest.traits().way_to_less_time);
}

void SearchPlan::scan_passes(const std::shared_ptr<Backend>& backend, const Work& work) const {
    const std::size_t first_main = first_main_pass();
    JobFindings& findings = work.findings;
    Forecast forecast(work.observer);
    if (findings.passes_done < passes_.size()) {
        check_resources(*backend, work.execution, work.part);
        forecast_time(*backend, work, forecast);
        add_once(findings.devices, {backend->name()});
        findings.verified = findings.verified && work.execution.verify && can_verify(*backend);
        if (work.execution.verify && !can_verify(*backend))
            work.observer.notice("on the CPU there is nothing to verify but the FFT of voltages, so the result is not "
                                 "marked as verified");
    }

    for (std::size_t& pass = findings.passes_done; pass < passes_.size(); ++pass) {
        const ExecutionOptions execution = machine_for(pass, work.execution);
        Work own{execution, work.observer, work.part, findings, work.checkpoint};
        own.observer.progress = [&](double share) {
            if (pass < first_main)
                return;
            forecast.follow(share, passes_[pass]->traits().way_to_less_time);
            work.observer.progress((to_double(pass - first_main) + share) / to_double(passes_.size() - first_main));
        };
        passes_[pass]->scan(runs_on_device(pass) ? backend : host_backend(), own);
        own.count_time();
    }
    add_once(findings.warnings, recording_.warnings_from_reading());
}

JobFindings SearchPlan::scan(Part part, const ExecutionOptions& execution, const CheckpointSettings& checkpoints,
                             const Observer& observer, std::unique_ptr<Backend> backend) const {
    CheckpointSettings own = checkpoints;
    own.identity = [&] {
        std::string identity = checkpoints.identity();
        for (const std::unique_ptr<Pass>& pass : passes_)
            identity += pass->identity();
        return identity + fmt::to_string(fmt::join(recording_.info.corrections, ""));
    };
    Checkpoint checkpoint(own, part, observer);
    JobFindings findings = no_findings();
    const auto resume = [&] {
        const bool resumed = checkpoint.open([&](Archive& archive) { archive(findings); });
        if (!resumed)
            findings = no_findings();
        return resumed;
    };
    if (resume())
        observer.notice(fmt::format("going on from a checkpoint, after {:.3g} s of work", findings.elapsed_s));

    const Work work{execution, observer, part, findings, checkpoint};
    const auto forget = [&](const std::string& device, const std::string& warning) {
        if (!findings.devices.empty() && resume() && std::ranges::count(findings.devices, device) > 0) {
            checkpoint.discard();
            findings = no_findings();
        }
        findings.fallback = warning;
    };
    if (std::ranges::none_of(passes_, [](const std::unique_ptr<Pass>& pass) { return pass->traits().uses_device; })) {
        scan_passes(make_stored_backend(), work);
    } else if (findings.fallback && !execution.verify) {
        observer.warning(*findings.fallback);
        scan_passes(make_fftw_backend(), work);
    } else {
        try {
            run_on_device(
                std::move(backend), execution, observer,
                [&](std::unique_ptr<Backend> chosen) { scan_passes(std::move(chosen), work); }, forget);
        } catch (const MismatchError&) {
            checkpoint.discard();
            throw;
        }
    }
    if (checkpoints.shared) // the others may take much longer
        checkpoint.save([&](Archive& archive) { archive(findings); });
    return findings;
}

void SearchPlan::merge(JobFindings& all, const JobFindings& own, Part part) const {
    require_valid(own.passes_done == passes_.size());
    survey_->merge(all.survey, own.survey);
    for (const std::unique_ptr<Pass>& pass : passes_)
        pass->merge(all, own, part);
    all.passes_done = own.passes_done;
    add_once(all.devices, own.devices);
    all.fallback = all.fallback ? all.fallback : own.fallback;
    all.verified = all.verified && own.verified;
    all.elapsed_s += own.elapsed_s;
    add_once(all.warnings, own.warnings);
}

bool SearchPlan::has_leads(const JobFindings& findings) const {
    return std::ranges::any_of(passes_, [&](const std::unique_ptr<Pass>& pass) { return pass->has_leads(findings); });
}

void SearchPlan::follow_leads(JobFindings& findings, const ExecutionOptions& execution,
                              const Observer& observer) const {
    const CheckpointSettings none;
    Checkpoint checkpoint(none, {}, observer);
    Work work{execution, observer, {}, findings, checkpoint};
    for (const std::unique_ptr<Pass>& pass : passes_)
        if (pass->has_leads(findings)) {
            const auto follow = [&](const std::shared_ptr<Backend>& backend) {
                pass->follow_leads(backend, work);
                add_once(findings.devices, {backend->name()});
                findings.verified = findings.verified && execution.verify && can_verify(*backend);
            };
            run_on_device(nullptr, execution, observer, follow,
                          [&](const std::string&, const std::string& warning) { findings.fallback = warning; });
            work.count_time();
        }
}

SearchResult SearchPlan::conclude(JobFindings findings, const ExecutionOptions& execution,
                                  const Observer& observer) const {
    const auto start = std::chrono::steady_clock::now();
    if (execution.memory_bytes)
        keep_no_freed_memory();
    // A subband's last search takes less than a thread's engine did.
    const MemoryNeeds needs = survey_->memory_needs();
    const std::unique_ptr<Backend> host = make_stored_backend();
    const std::size_t threads =
        std::min<std::uint64_t>(execution.threads.value_or(available_cores()),
                                1 + spare_memory(needs, *host, execution) / needs.thread_bytes());
    SearchResult result = survey_->make(findings.survey, {})->finish({threads, 2 * threads});
    std::vector<std::string> warnings;
    for (const std::unique_ptr<Pass>& pass : passes_) {
        pass->conclude(findings, result);
        add_once(warnings, pass->warnings());
    }
    const std::size_t announced = warnings.size();

    if (keep_strongest(result.candidates, settings_.max_candidates))
        note_too_many_candidates(result, settings_.max_candidates);
    for (const std::vector<std::string>& more :
         {coverage_warnings(result, *survey_, findings.survey.tiles), result.warnings, findings.warnings})
        add_once(warnings, more);
    std::ranges::for_each(std::span(warnings).subspan(announced), observer.warning);
    if (findings.fallback)
        warnings.push_back(*findings.fallback);

    result.warnings = std::move(warnings);
    result.device = fmt::to_string(fmt::join(findings.devices, " and "));
    result.verified = findings.verified;
    result.noise = noise_;
    result.elapsed_s =
        findings.elapsed_s + std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return result;
}

} // namespace ozma
