#include "app/boinc/client.hpp"
#include "app/boinc/task.hpp"
#include "app/command.hpp"
#include "app/console.hpp"
#include "app/earlier_result.hpp"
#include "app/run_job.hpp"
#include "app/summary.hpp"
#include "app/unit_job.hpp"
#include "config/job_file.hpp"
#include "config/resolved_job.hpp"
#include "fft/guest.hpp"
#include "pipeline/input/formats.hpp"
#include "pipeline/input/setiathome.hpp"
#include "pipeline/run/fingerprint.hpp"
#include "pipeline/run/packed_samples.hpp"

#include <malloc.h>

namespace ozma {
namespace {

namespace fs = std::filesystem;

// The unit itself leads to no file. It was cut from the job beside it, or has its samples there.
JobSettings job_beside(const UnitFile& unit, const fs::path& path) {
    const fs::path whole = path.parent_path() / whole_job_name;
    if (unit.samples_checksum)
        return unit.job;
    if (!is_there(whole))
        throw InputError(path, fmt::format("has no samples of its own, and no {} beside it; leave it in its folder, or "
                                           "split the job with --pack",
                                           whole_job_name));
    JobSettings job = read_job(whole);
    if (const std::string key = first_difference(job, unit.job); !key.empty())
        throw InputError(path, "has another " + key + " than " + whole.string() + "; split the job again");
    job.search.execution.more_devices.clear();
    return job;
}

void run_alone(const WorkerRequest& request) {
    if (is_setiathome(File(request.unit))) {
        JobSettings job;
        job.input.files = {request.unit};
        job.search.searches = {Search::multibeam};
        job = request.with_options(job);
        run_job(job);
        ProgressDisplay display;
        return report_guest(display.observer(job.quiet));
    }
    const std::string text = read_unit_text(request.unit);
    const UnitFile unit = UnitFile::parse(text, request.unit);
    JobSettings job = request.with_options(job_beside(unit, request.unit));
    ProgressDisplay progress;
    const Observer observer = progress.observer(job.quiet);
    ResultFolder folder(job.output);
    folder.claim();

    // A result that is there stands even if the recording has been taken away since.
    std::unique_ptr<Recording> recording;
    if (!unit.samples_checksum && !job.input.files.empty() && is_there(job.input.files.front()))
        recording = open_recording_of(unit, job);
    const Origin origin{unit.job, unit.samples_checksum.value_or(unit.input_id),
                        recording ? latest_change(recording->info) : std::nullopt, unit.label};
    if (is_done(folder, job, origin)) {
        remove_checkpoints(job.output);
        return observer.notice(job.output.string() + " already holds this unit's result");
    }
    if (!recording)
        recording = unit.samples_checksum
                        ? open_packed_samples(samples_name(request.unit), unit.label, *unit.samples_checksum)
                        : open_recording_of(unit, job);
    folder.check_spares(recording->info.files, {});
    job.search.execution.scratch_folder = folder.nearest_folder();
    DoneUnit done =
        work_on(unit, text, *recording, job.search.execution, checkpoints_of(unit, job, *recording), observer);
    origin.note_in(done.result);
    progress.clear();
    report_guest(observer);
    folder.write(done.result, job_yaml(unit.job), observer, &done.unit);
    if (!job.quiet)
        print_unit_summary(done.result, unit.label, folder);
}

// Fresh pages for each chunk's arrays would cost as much of the CPU as the work in them.
void keep_freed_memory() {
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 128 << 20);
    mallopt(M_ARENA_MAX, 1);
#endif
}

void run_worker(const WorkerRequest& request) {
    if (request.guest || boinc::is_client_there()) {
        fft::become_guest(request.slice_s);
        keep_freed_memory();
    }
    if (boinc::is_client_there())
        boinc::run_task(request);
    else
        run_alone(request);
}

} // namespace

Command worker_command() {
    const auto request = std::make_shared<WorkerRequest>();
    std::vector<Argument> arguments{
        {{"unit", Form::positional, "FILE", "One that 'ozma split' wrote, or one of SETI@home's"},
         [request](const Words& words) { request->unit = words[0]; }}};
    for (const JobOption& option : job_options())
        if (running_roles.has(option.role))
            arguments.push_back(option_argument(option, [request, &option](const Words& words) {
                JobSettings trial;
                option.set(trial, words);
                request->options.emplace_back([&option, words](JobSettings& job) { option.set(job, words); });
            }));
    arguments.push_back(
        flag_argument("guest", "Keep the desktop smooth and spare the CPU, as under BOINC", request->guest));
    arguments.emplace_back(
        Syntax{"launch-time", Form::value, "S", "What one of a guest's launches may take (default: 15ms)"},
        [request](const Words& words) {
            request->guest = true;
            request->slice_s = positive(parse_seconds(words[0]), words[0]);
        });
    return {"worker", "Run one unit, by itself or under BOINC; it goes on from its checkpoint",
            "ozma worker units/unit-0003.yaml -o results/unit-0003\n"
            "# On a desktop that is in use:\n"
            "ozma worker units/unit-0004.yaml --guest -o results/unit-0004",
            needing({"output"}, arguments), [request] { run_worker(*request); }};
}

} // namespace ozma
