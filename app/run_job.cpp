#include "app/run_job.hpp"

#include "app/console.hpp"
#include "app/earlier_result.hpp"
#include "app/opening.hpp"
#include "app/summary.hpp"
#include "config/job_file.hpp"
#include "config/resolved_job.hpp"
#include "pipeline/pictures/pictures.hpp"
#include "pipeline/run/fingerprint.hpp"
#include "pipeline/run/search.hpp"
#include "pipeline/run/search_axes.hpp"
#include "pipeline/run/search_plan.hpp"
#include "pipeline/setiathome/sah.hpp"
#include "pipeline/stages/spectra/fftw_backend.hpp"

#include <fmt/core.h>

namespace ozma {
namespace {

// Returns whether result.sah is there and of this unit, whose header holds settings that job.yaml does not.
bool check_earlier_sah(const ResultFolder& folder, const JobSettings& job, std::string_view header) {
    const bool same = multibeam::is_sah_of(folder.sah_path(), header);
    if (is_there(folder.sah_path()) && !job.overwrite && !(job.resume && same))
        throw InputError(folder.sah_path(),
                         std::string(same ? "is an earlier result" : "is the result of a unit with another header") +
                             "; give --overwrite to replace it, or choose another folder with -o");
    return same;
}

// Throws InputError for what would be refused in any recording that is like this one.
void check_job(const JobSettings& job, const Recording& recording) {
    const SearchPlan plan(recording, resolved(job, search_axes(recording.info, job.search)).search);
    plan.check_resources(*make_fftw_backend(), job.search.execution);
}

} // namespace

void report_settings(const SearchSettings& asked, const SearchSettings& used, const Observer& observer) {
    const bool own_sizes = (used.has(Search::drift) || used.has(Search::pulse)) && !used.has(Search::peaks);
    if (!asked.fft_size && used.fft_size.value_or(default_fft_size) < default_fft_size && !own_sizes)
        observer.notice(
            fmt::format("the samples are too few for the usual FFT, so the FFT size is {}", *used.fft_size));
    if (!used.has(Search::drift) && asked.drift != DriftSettings{})
        observer.warning("--max-drift, --resolution, --min-drift and --min-snr do nothing without --search drift");
    if (!used.has(Search::pulse) && asked.pulse != PulseSettings{})
        observer.warning("the options for DMs, widths, periods and interference do nothing without --search pulse");
    if (asked.drift.resolution_hz && !used.drift.resolution_hz)
        observer.warning("--resolution does nothing here: stored spectra are searched at their own");
}

CheckpointSettings checkpoints_of(const JobSettings& job, const RecordingInfo& info) {
    return {
        .folder = job.output,
        .identity = [settings = job_identity(job),
                     &info] { return fmt::format("{}{:08x}\n{}", settings, fingerprint(info), change_times(info)); },
        .resume = job.resume,
        .interval_s = job.checkpoint_interval_s};
}

void deliver(SearchResult result, const JobSettings& job, const ExecutionOptions& execution, const Recording* recording,
             const ResultFolder& folder, const Observer& observer) {
    const std::filesystem::path& input = job.input.files.front();
    result.recording_name = input == "-" ? "Standard input" : input.filename().string();
    result.false_alarms = job.search.false_alarms;
    SearchSettings settings = job.search;
    settings.execution = execution;
    try {
        if (recording != nullptr)
            result.pictures = pictures::pictures_of(result, *recording, settings, job.pictures, observer);
    } catch (const std::exception& error) { // which must not cost the result
        observer.warning(result.warnings.emplace_back(std::string("the candidates have no pictures: ") + error.what()));
    }
    folder.write(result, job_yaml(job), observer);
    if (!job.quiet)
        print_summary(result, folder);
}

void run_job(const JobSettings& asked) {
    if (asked.output.empty())
        throw InputError("there is no folder for the results; give -o DIR, or 'output' in the job file");
    ProgressDisplay progress;
    const Observer observer = progress.observer(asked.quiet);
    ResultFolder folder(asked.output);
    folder.claim();

    // What comes through a pipe comes once, so the folder is checked first. Nor can an earlier result be of it.
    const bool piped = std::ranges::any_of(asked.input.files, is_pipe);
    if (piped) {
        folder.check_spares({}, asked.search);
        is_done(folder, asked, std::nullopt);
    }
    const Input input(asked, folder.nearest_folder(), observer, [&](const Recording& like) { check_job(asked, like); });
    const Recording& recording = input.recording();
    const RecordingInfo& info = recording.info;
    const Axes axes = search_axes(info, asked.search);
    JobSettings job = resolved(asked, axes);
    job.search.execution.scratch_folder = folder.nearest_folder();
    const bool multibeam = job.search.has(Search::multibeam);
    folder.check_spares(info.files, job.search);
    const bool is_other_unit =
        multibeam && is_there(folder.sah_path()) && !check_earlier_sah(folder, asked, *info.unit_header);
    const std::optional<Origin> origin =
        piped ? std::nullopt : std::optional(Origin{job, fingerprint(info), latest_change(info)});
    if (is_done(folder, asked, is_other_unit ? std::nullopt : origin)) {
        remove_checkpoints(job.output); // of a run that was killed just as it ended
        return observer.notice(asked.output.string() + " already holds this job's result");
    }
    report_opening(info, observer);
    report_settings(asked.search, job.search, observer);
    progress.set_total(multibeam ? 0 : axes.bytes());
    SearchResult result =
        search(recording, job.search, observer, piped ? CheckpointSettings{} : checkpoints_of(job, info));
    if (origin)
        origin->note_in(result);
    progress.clear();
    deliver(std::move(result), job, job.search.execution, &recording, folder, observer);
}

} // namespace ozma
