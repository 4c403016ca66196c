#include "pipeline/job/merge.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/job/earlier_result.hpp"
#include "pipeline/job/run_job.hpp"
#include "pipeline/job/unit_results.hpp"
#include "pipeline/job/units.hpp"
#include "pipeline/output/exports/exports.hpp"
#include "pipeline/run/fingerprint.hpp"

namespace ozma {
namespace {

using Paths = std::vector<std::filesystem::path>;

UnitResult read_unit_result(const std::filesystem::path& file) {
    return with_file_context(file, [&] { return UnitResult(ResultsReader(file)); });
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
        UnitResult unit = read_unit_result(files[index]);
        if (!are_read_alike(unit.head().info, merging.recording->info))
            throw InputError(files[index], "its worker read the samples in another way than the first unit's did, as "
                                           "another release or encoding may; run the units again, with --overwrite");
        with_file_context(files[index], [&] { plan.merge(all, unit.read_findings(plan), unit.head().label.part); });
        observer.progress(to_double(index + 1) / to_double(files.size()));
    }
    return all;
}

// Folds that crossed cannot do without the recording. SigMF's annotations, the pictures and the exports are
// left out without it.
bool attach_recording(UnitJob& merging, bool needed, const Observer& observer) {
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
        info.spectra->noise = SearchPlan(*recording, merging.unit.job.search).stream().noise;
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

} // namespace

std::optional<SearchResult> merge_units(const Paths& paths, const JobSettings& asked, const Observer& observer) {
    for (const std::filesystem::path& path : paths)
        if (std::error_code ignored; equivalent(path, asked.output, ignored))
            throw InputError(asked.output,
                             "is the input, which holds the units' results; choose another folder with -o");
    const Paths files = results_of_all_units(paths);
    UnitJob merging(read_unit_result(files.front()).head(), files.front());
    JobSettings job = asked;
    job.input = merging.unit.job.input;
    job.search = merging.unit.job.search;

    job.output = weakly_canonical(absolute(asked.output));

    check_exports(job.exports, job.search, true);
    ResultFolder folder(asked.output);
    folder.claim();
    folder.check_spares(files, job.search, job.exports);
    folder.check_spares(job.input.files, job.search);
    ExecutionOptions execution = asked.search.execution;
    execution.scratch_folder = folder.nearest_folder();
    const Origin origin{job, merging.unit.input_id, latest_change(files)};
    if (is_done(folder, asked, origin)) {
        observer.notice(asked.output.string() + " already holds this job's result");
        return std::nullopt;
    }

    JobFindings findings = add_up(files, merging, observer);
    const bool refines = merging.plan->needs_refinement(findings);
    const bool has_samples = (refines || merging.recording->info.format == Format::sigmf || job.pictures != 0U ||
                              !job.exports.programs.empty()) &&
                             attach_recording(merging, refines, observer);
    if (refines) {
        observer.notice("reading the recording again, to tell which of the folds are one source");
        merging.plan->refine(findings, execution, observer);
    }
    SearchResult result = merging.plan->conclude(std::move(findings), execution, observer);
    origin.note_in(result);
    deliver(result, job, execution, has_samples ? merging.recording.get() : nullptr, folder, observer);
    return result;
}

} // namespace ozma
