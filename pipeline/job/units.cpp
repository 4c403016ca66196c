#include "pipeline/job/units.hpp"

#include "config/job_file.hpp"
#include "config/resolved_job.hpp"
#include "pipeline/job/earlier_result.hpp"
#include "pipeline/job/opening.hpp"
#include "pipeline/run/fingerprint.hpp"
#include "pipeline/run/packed_samples.hpp"

#include <fmt/core.h>

namespace ozma {

WorkUnit::WorkUnit(std::filesystem::path its_path, const std::filesystem::path& name)
    : path(std::move(its_path)), text(read_unit_text(path)), file(UnitFile::parse(text, name)) {}

JobSettings WorkUnit::job_beside() const {
    const std::filesystem::path whole = path.parent_path() / whole_job_name;
    if (file.samples_checksum)
        return file.job;
    if (!is_there(whole))
        throw InputError(path, fmt::format("has no samples of its own, and no {} beside it; leave it in its folder, or "
                                           "split the job with --pack",
                                           whole_job_name));
    JobSettings job = read_job(whole);
    if (const std::string key = first_difference(job, file.job); !key.empty())
        throw InputError(path, "has another " + key + " than " + whole.string() + "; split the job again");
    job.search.execution.more_devices.clear();
    return job;
}

std::filesystem::path samples_name(std::filesystem::path unit) {
    return unit.replace_extension(".samples");
}

std::unique_ptr<Recording> open_recording_of(const UnitFile& unit, const JobSettings& job) {
    if (std::ranges::any_of(job.input.files, is_pipe))
        throw InputError("a job that reads a pipe has no units");
    std::unique_ptr<Recording> recording = open_recording(job.input);
    if (fingerprint(recording->info) != unit.input_id)
        throw InputError(recording->info.name, "has changed since the job was split; split it again");
    return recording;
}

CheckpointSettings checkpoints_of(const UnitFile& unit, const JobSettings& job, const Recording& recording) {
    return {.folder = job.output,
            .identity = [identity = unit.label.description() +
                                    (unit.samples_checksum ? fmt::format(", {:08x}", *unit.samples_checksum)
                                                           : change_times(recording.info))] { return identity; },
            .resume = job.resume,
            .interval_s = job.checkpoint_interval_s};
}

DoneUnit work_on(const WorkUnit& unit, const Recording& recording, const ExecutionOptions& execution,
                 const CheckpointSettings& checkpoints, const Observer& observer) {
    report_opening(recording.info, observer);
    const UnitLabel& label = unit.file.label;
    auto plan = std::make_unique<SearchPlan>(recording, unit.file.job.search, observer);
    JobFindings findings = plan->scan(label.part, execution, checkpoints, observer);
    SearchResult result = conclude_unit(*plan, findings, label.part, execution, observer);

    UnitHead head{label, unit.text, recording.info};
    if (head.info.spectra)
        head.info.spectra->noise = plan->stream().noise;
    StoredUnit stored = stored_unit(std::move(head), *plan, std::move(findings));
    return {std::move(plan), std::move(stored), std::move(result)};
}

std::optional<SearchResult> run_unit(const WorkUnit& unit, JobSettings job, const Observer& observer) {
    const UnitFile& file = unit.file;
    ResultFolder folder(job.output);
    folder.claim();

    // A result that is there stands even if the recording has been taken away since.
    std::unique_ptr<Recording> recording;
    if (!file.samples_checksum && !job.input.files.empty() && is_there(job.input.files.front()))
        recording = open_recording_of(file, job);
    const Origin origin{file.job, file.samples_checksum.value_or(file.input_id),
                        recording ? latest_change(recording->info) : std::nullopt, file.label};
    if (is_done(folder, job, origin)) {
        remove_checkpoints(job.output);
        observer.notice(job.output.string() + " already holds this unit's result");
        return std::nullopt;
    }
    if (!recording)
        recording = file.samples_checksum
                        ? open_packed_samples(samples_name(unit.path), file.label, *file.samples_checksum)
                        : open_recording_of(file, job);
    folder.check_spares(recording->info.files, {});

    job.search.execution.scratch_folder = folder.nearest_folder();
    DoneUnit done = work_on(unit, *recording, job.search.execution, checkpoints_of(file, job, *recording), observer);
    origin.note_in(done.result);
    folder.write(done.result, job_yaml(file.job), observer, &done.stored);
    return std::move(done.result);
}

UnitJob::UnitJob(UnitHead head, const std::filesystem::path& name) : unit(UnitFile::parse(head.unit_yaml, name)) {
    with_file_context(name, [&] { require_valid(unit.label == head.label); });
    head.info.name = name;
    recording = recording_without_samples(std::move(head.info));
    plan = std::make_unique<SearchPlan>(*recording, unit.job.search);
}

} // namespace ozma
