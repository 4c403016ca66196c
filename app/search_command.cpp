// `ozma search`, `ozma multibeam` and `ozma run`, which differ only in where the job comes from.
#include "app/command.hpp"
#include "app/console.hpp"
#include "app/opening.hpp"
#include "app/summary.hpp"
#include "config/job_file.hpp"
#include "pipeline/input/formats.hpp"
#include "pipeline/search/multibeam/sah.hpp"
#include "pipeline/search/search.hpp"

#include <fmt/core.h>

namespace ozma {
namespace {

// Whether the folder already holds this job's result. Throws if it holds another that may not be replaced.
bool is_done(const ResultFolder& folder, const Job& job) {
    if (job.resume && folder.is_finished()) {
        const std::string difference = first_difference(job, read_job(folder.job_path()));
        if (difference.empty())
            return true;
        if (!job.overwrite)
            throw InputError(job.output, "holds the result of a job with another " + difference +
                                             "; give --overwrite to replace it, or choose another folder with -o");
    }
    return false;
}

// Throws unless the folder can take the result.
void check_folder(const ResultFolder& folder, const Job& job, bool resume) {
    if (!folder.has_results() && folder.has_job() && !is_written_job(folder.job_path()))
        throw InputError(folder.job_path(),
                         "would be replaced by the result's own job.yaml; rename it, or choose another folder with -o");
    // A run that died while it published left results.h5 without the rest.
    const bool resumable = resume && exists(folder.results_path());
    if (folder.has_results() && !job.overwrite && !resumable)
        throw InputError(job.output,
                         "holds an earlier result; give --overwrite to replace it, or choose another folder with -o");
    folder.check_writable();
}

// Returns whether result.sah is there and of this unit, whose header holds settings that job.yaml does not.
bool check_earlier_sah(const ResultFolder& folder, const Job& job, std::string_view header) {
    const bool same = multibeam::is_sah_of(folder.sah_path(), header);
    if (is_there(folder.sah_path()) && !job.overwrite && !(job.resume && same))
        throw InputError(folder.sah_path(),
                         std::string(same ? "is an earlier result" : "is the result of a unit with another header") +
                             "; give --overwrite to replace it, or choose another folder with -o");
    return same;
}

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

void run_job(const Job& asked) {
    if (asked.output.empty())
        throw InputError("there is no folder for the results; give -o DIR, or 'output' in the job file");
    ProgressDisplay progress;
    const Observer observer = progress.observer(asked.quiet);
    const ResultFolder folder(asked.output);
    // What comes through a pipe comes once, so the folder is checked first. Nor can an earlier result be of it.
    const bool piped = std::ranges::any_of(asked.input.files, is_pipe);
    if (piped)
        check_folder(folder, asked, false);

    const std::unique_ptr<Recording> recording = open_input(asked, folder.nearest_folder(), observer);
    const RecordingInfo& info = recording->info;
    const Axes axes = search_axes(info, asked.search);
    Job job = resolved(asked, axes);
    job.search.machine.scratch_folder = folder.nearest_folder();
    const bool multibeam = job.search.has(Search::multibeam);
    folder.check_spares(info.files, job.search);
    const bool has_sah = multibeam && check_earlier_sah(folder, asked, *info.unit_header);
    if (!piped && is_done(folder, job) && has_sah == multibeam)
        return observer.notice(asked.output.string() + " already holds this job's result");
    check_folder(folder, asked, asked.resume);

    report_opening(info, observer);
    report_settings(asked.search, job.search, observer);
    progress.set_total(multibeam ? 0 : axes.bytes());
    const SearchResult result = search(*recording, job.search, observer);
    progress.clear();
    folder.write(result, job_yaml(job));
    if (!job.quiet)
        print_summary(result, folder);
}

} // namespace

Command search_command() {
    const auto job = std::make_shared<Job>();
    return {"search", "Search a recording",
            "ozma search capture.cu8 --sample-rate 2.4MHz --center-frequency 1420.4MHz -o capture.out",
            job_arguments(job, [](const JobOption&) { return true; }), [job] { run_job(*job); }};
}

Command multibeam_command() {
    const auto job = std::make_shared<Job>();
    job->search.searches = {Search::multibeam};
    std::vector<Argument> arguments = job_arguments(job, [](const JobOption& option) {
        return option.role == JobOption::Role::machine || option.role == JobOption::Role::manner;
    });
    arguments.insert(arguments.begin(), {{"unit", Syntax::Form::positional, "FILE", "The work unit"},
                                         [job](const Words& words) { job->input.files = {words[0]}; }});
    return {"multibeam", "Run SETI@home's search on one of its work units", "ozma multibeam work_unit.sah -o unit.out",
            arguments, [job] { run_job(*job); }};
}

Command run_command() {
    const auto job = std::make_shared<Job>();
    std::vector<Argument> arguments =
        job_arguments(job, [](const JobOption& option) { return option.syntax.form != Syntax::Form::positionals; });
    arguments.insert(arguments.begin(), {{"job", Syntax::Form::positional, "FILE", "The job, in YAML"},
                                         [job](const Words& words) { *job = read_job(words[0]); }});
    return {"run", "Run the search that a job file describes; options override its keys",
            "ozma run capture.out/job.yaml -o again.out", arguments, [job] { run_job(*job); }};
}

} // namespace ozma
