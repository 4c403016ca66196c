#include "app/command.hpp"
#include "app/console.hpp"
#include "app/earlier_result.hpp"
#include "app/run_job.hpp"
#include "app/unit_job.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/run/fingerprint.hpp"
#include "pipeline/run/roll_call.hpp"

namespace ozma {
namespace {

using Paths = std::vector<std::filesystem::path>;

UnitResult read_unit_result(const std::filesystem::path& file) {
    return with_file_context(file, [&] { return UnitResult::in(ResultsReader(file)); });
}

// A wrong signedness shows in the coding of voltages, and in the noise that stored spectra were measured to have.
bool are_read_alike(const RecordingInfo& a, const RecordingInfo& b) {
    const auto noise_of = [](const RecordingInfo& info) {
        return info.spectra ? info.spectra->noise.value_or(StoredNoise{}) : StoredNoise{};
    };
    const auto [fewer, more] = std::minmax({noise_of(a).gamma_shape, noise_of(b).gamma_shape});
    return a.sample_format == b.sample_format && more < 2 * fewer;
}

JobFindings add_up(const Paths& files, const UnitJob& merging, const Observer& observer) {
    const SearchPlan& plan = *merging.plan;
    JobFindings all = plan.no_findings();
    observer.progress(0);
    for (std::size_t index = 0; index < files.size(); ++index) {
        const UnitResult unit = read_unit_result(files[index]);
        if (!are_read_alike(with_file_context(files[index], [&] { return unit.head().info; }), merging.recording->info))
            throw InputError(files[index], "its worker read the samples in another way than the first unit's did, as "
                                           "another release or encoding may; run the units again, with --overwrite");
        with_file_context(files[index], [&] { unit.merge_into(all, plan); });
        observer.progress(to_double(index + 1) / to_double(files.size()));
    }
    return all;
}

// Folds that crossed cannot do without the recording. SigMF's annotations and the pictures can.
bool turn_to_recording(UnitJob& merging, bool needed, const Observer& observer) {
    std::unique_ptr<Recording> recording;
    try {
        recording = open_recording_of(merging.unit, merging.unit.job);
    } catch (const InputError& error) {
        if (needed)
            throw InputError(
                std::string("the units found periodic signals, and telling those apart takes the recording: ") +
                error.what());
        if (merging.recording->info.format == Format::sigmf)
            observer.warning(std::string("there are no SigMF annotations without the recording: ") + error.what());
        observer.notice(std::string("the report has only coarse pictures without the recording: ") + error.what());
        return false;
    }
    RecordingInfo& info = recording->info;
    if (info.spectra && !info.corrections.empty()) // which the units may have lacked
        info.spectra->noise = SearchPlan(*recording, merging.unit.job.search).noise();
    else
        info.spectra = merging.recording->info.spectra;
    if (!are_read_alike(info, merging.recording->info)) {
        const std::string cause = "the units read the samples in another way than this release does, and may have "
                                  "lost signals; split the job and run it again";
        if (needed)
            throw InputError(info.name, cause);
        observer.warning(cause);
        return false;
    }
    info.spectra = merging.recording->info.spectra; // with the noise that the units went by
    merging.plan = std::make_unique<SearchPlan>(*recording, merging.unit.job.search);
    merging.recording = std::move(recording);
    return true;
}

void merge_results(const Paths& paths, const JobSettings& asked) {
    if (asked.output.empty())
        throw InputError("there is no folder for the result; give -o DIR");
    ProgressDisplay progress;
    const Observer observer = progress.observer(asked.quiet);
    for (const std::filesystem::path& path : paths)
        if (std::error_code ignored; equivalent(path, asked.output, ignored))
            throw InputError(asked.output,
                             "is the input, which holds the units' results; choose another folder with -o");
    const Paths files = results_of_all_units(paths);
    UnitJob merging(read_unit_result(files.front()), files.front());
    JobSettings job = asked;
    job.input = merging.unit.job.input;
    job.search = merging.unit.job.search;
    job.output = weakly_canonical(absolute(asked.output));

    ResultFolder folder(asked.output);
    folder.claim();
    folder.check_spares(files, job.search);
    const Origin origin{job, merging.unit.input_id, latest_change(files)};
    if (is_done(folder, asked, origin))
        return observer.notice(asked.output.string() + " already holds this job's result");

    JobFindings findings = add_up(files, merging, observer);
    const bool leads = merging.plan->has_leads(findings);
    const bool has_samples = (leads || merging.recording->info.format == Format::sigmf || job.pictures != 0U) &&
                             turn_to_recording(merging, leads, observer);
    if (leads) {
        observer.notice("reading the recording again, to tell which of the folds are one source");
        ExecutionOptions execution = asked.search.execution;
        execution.scratch_folder = folder.nearest_folder();
        merging.plan->follow_leads(findings, execution, observer);
    }
    SearchResult result = merging.plan->conclude(std::move(findings), asked.search.execution, observer);
    origin.note_in(result);
    progress.clear();
    deliver(std::move(result), job, asked.search.execution, has_samples ? merging.recording.get() : nullptr, folder,
            observer);
}

} // namespace

Command merge_command() {
    const auto job = std::make_shared<JobSettings>();
    const auto paths = std::make_shared<Paths>();
    std::vector<Argument> arguments = job_arguments(job, running_roles.without(Role::checkpoints));
    arguments.insert(arguments.begin(),
                     {{"results", Form::positionals, "DIR", "Each unit's result, or a folder of them"},
                      [paths](const Words& words) { paths->assign(words.begin(), words.end()); }});
    return {"merge", "Make a whole job's result from those of its units", "ozma merge results/unit-* -o scan.out",
            needing({"output"}, arguments), [job, paths] { merge_results(*paths, *job); }};
}

} // namespace ozma
