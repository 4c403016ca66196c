#include "app/boinc/client.hpp"
#include "app/command.hpp"
#include "app/console.hpp"
#include "app/opening.hpp"
#include "app/run_job.hpp"
#include "app/summary.hpp"
#include "app/unit_job.hpp"
#include "config/job_file.hpp"
#include "fft/guest.hpp"
#include "pipeline/input/setiathome.hpp"
#include "pipeline/number.hpp"
#include "pipeline/output/hdf5.hpp"
#include "pipeline/search/multibeam/sah.hpp"
#include "pipeline/search/search.hpp"
#include "pipeline/storage/draft_file.hpp"
#include "pipeline/work/fingerprint.hpp"
#include "pipeline/work/packed_samples.hpp"

#include <malloc.h>

namespace ozma {
namespace {

namespace fs = std::filesystem;

constexpr double usual_slice_s = 0.015; // a desktop's frame

struct WorkerRequest {
    fs::path unit;
    std::vector<std::function<void(Job&)>> options; // they override those of the job that a unit was cut from
    bool guest = false;
    double slice_s = usual_slice_s;

    [[nodiscard]] Job with_options(Job job) const {
        job.output.clear();
        for (const auto& set : options)
            set(job);
        job.resume = !job.overwrite;
        Machine& machine = job.search.machine;
        if (!machine.more_devices.empty())
            throw InputError("a worker has one device; start one for each");
        if (fft::is_guest() && !boinc::is_client_there())
            machine.threads = machine.threads.value_or(1);
        if (job.output.empty())
            throw InputError("there is no place for the result; give -o DIR");
        return job;
    }
};

// Fresh pages for each chunk's arrays would cost as much of the CPU as the work in them.
void keep_freed_memory() {
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 128 << 20);
    mallopt(M_ARENA_MAX, 1);
#endif
}

void report_guest(const Observer& observer) {
    fft::SliceTimes times = fft::slice_times();
    if (times.seconds.empty() || times.wall_s <= 0)
        return;
    std::ranges::sort(times.seconds);
    const auto ms = [&](double share) {
        return 1e3 * times.seconds[static_cast<std::size_t>(share * real(times.seconds.size() - 1))];
    };
    observer.notice(
        fmt::format("launches of over 1 ms took {:.1f} ms in the median, {:.1f} ms at 99% and {:.1f} ms at most; "
                    "the device's {:.2f} s took {:.1f}% of a core",
                    ms(0.5), ms(0.99), ms(1), times.wall_s, 100 * times.cpu_s / times.wall_s));
}

struct Done {
    UnitResult unit;
    SearchResult result;
};

Done work_on(const UnitFile& unit, const std::string& text, const Recording& recording, const Machine& machine,
             const CheckpointSettings& checkpoints, const Observer& observer) {
    report_opening(recording.info, observer);
    const SearchPlan plan(recording, unit.job.search, observer);
    Findings findings = plan.scan(unit.label.part, machine, checkpoints, observer);
    UnitResult::Head head{unit.label, text, recording.info};
    if (head.info.spectra)
        head.info.spectra->noise = plan.noise();
    UnitResult stored = UnitResult::of(std::move(head), findings);
    SearchResult result = stored.alone(plan, machine, observer);
    return {std::move(stored), std::move(result)};
}

CheckpointSettings checkpoints_of(const UnitFile& unit, const Job& job, const Recording& recording) {
    return {.folder = job.output,
            .identity = [identity = unit.label.description() +
                                    (unit.samples_checksum ? fmt::format(", {:08x}", *unit.samples_checksum)
                                                           : change_times(recording.info))] { return identity; },
            .resume = job.resume,
            .interval_s = job.checkpoint_interval_s};
}

fs::path samples_name(fs::path unit) {
    return unit.replace_extension(".samples");
}

// The unit itself leads to no file. It was cut from the job beside it, or has its samples there.
Job job_beside(const UnitFile& unit, const fs::path& path) {
    const fs::path whole = path.parent_path() / whole_job_name;
    if (unit.samples_checksum)
        return unit.job;
    if (!is_there(whole))
        throw InputError(path, fmt::format("has no samples of its own, and no {} beside it; leave it in its folder, or "
                                           "split the job with --pack",
                                           whole_job_name));
    Job job = read_job(whole);
    if (const std::string key = first_difference(job, unit.job); !key.empty())
        throw InputError(path, "has another " + key + " than " + whole.string() + "; split the job again");
    job.search.machine.more_devices.clear();
    return job;
}

bool holds(const ResultFolder& folder, const UnitLabel& label) {
    return folder.is_finished() && is_of_unit(folder.results_path()) &&
           naming(folder.results_path(), [&] { return UnitResult::label_in(ResultsReader(folder.results_path())); }) ==
               label;
}

void run_alone(const WorkerRequest& request) {
    if (is_setiathome(File(request.unit))) {
        Job job;
        job.input.files = {request.unit};
        job.search.searches = {Search::multibeam};
        job = request.with_options(job);
        run_job(job);
        return report_guest(ProgressDisplay().observer(job.quiet));
    }
    const std::string text = read_unit_text(request.unit);
    const UnitFile unit = UnitFile::parse(text, request.unit);
    Job job = request.with_options(job_beside(unit, request.unit));
    ProgressDisplay progress;
    const Observer observer = progress.observer(job.quiet);
    const ResultFolder folder(job.output);
    if (job.resume && holds(folder, unit.label)) {
        remove_checkpoints(job.output);
        return observer.notice(job.output.string() + " already holds this unit's result");
    }
    check_folder(folder, job, !folder.is_finished());

    const std::unique_ptr<Recording> recording =
        unit.samples_checksum ? open_packed_samples(samples_name(request.unit), unit.label, *unit.samples_checksum)
                              : open_recording_of(unit, job);
    folder.check_spares(recording->info.files, {});
    job.search.machine.scratch_folder = folder.nearest_folder();
    const Done done =
        work_on(unit, text, *recording, job.search.machine, checkpoints_of(unit, job, *recording), observer);
    progress.clear();
    report_guest(observer);
    folder.write(done.result, job_yaml(unit.job), &done.unit);
    if (!job.quiet)
        print_unit_summary(done.result, unit.label, folder);
}

// The result is one file: a results.h5, or a result.sah.
void run_for_client(const WorkerRequest& request) {
    const fs::path path = boinc::resolve(request.unit);
    const bool is_sah = is_setiathome(File(path));
    const std::string text = is_sah ? "" : read_unit_text(path);
    const UnitFile unit = is_sah ? UnitFile{} : UnitFile::parse(text, request.unit);
    if (!is_sah && !unit.samples_checksum)
        throw InputError(request.unit, "has no samples of its own; split the job with --pack");
    Job job = request.with_options(unit.job);
    const fs::path output = boinc::resolve(job.output);
    ProgressDisplay progress;
    Observer observer = progress.observer(job.quiet);
    observer.progress = boinc::report_progress;
    boinc::take_assignment(job.search.machine, observer);

    const auto publish = [&](const SearchResult& result, std::span<const std::byte> bytes) {
        report_guest(observer);
        observer.notice(fmt::format("{}, on {}: {:.3g} s", counted(result.candidates.size(), "candidate"),
                                    result.device, result.elapsed_s));
        DraftFile file(output);
        file.write(bytes);
        file.publish();
    };
    if (is_sah) {
        job.search.searches = {Search::multibeam};
        const std::unique_ptr<Recording> recording =
            open_recording({.files = {path}, .format = Format::setiathome, .single_file = true});
        CheckpointSettings checkpoints = checkpoints_of(job, recording->info);
        boinc::keep_checkpoints(checkpoints);
        const SearchResult result = search(*recording, job.search, observer, checkpoints);
        const std::string sah = sah_text(*recording->info.unit_header, result.multibeam.value());
        return publish(result, std::as_bytes(std::span(sah)));
    }
    const std::unique_ptr<Recording> recording =
        open_packed_samples(boinc::resolve(samples_name(request.unit)), unit.label, unit.samples_checksum.value());
    CheckpointSettings checkpoints = checkpoints_of(unit, job, *recording);
    boinc::keep_checkpoints(checkpoints);
    const Done done = work_on(unit, text, *recording, job.search.machine, checkpoints, observer);
    publish(done.result, results_hdf5(done.result, job_yaml(unit.job), &done.unit));
}

void run_worker(const WorkerRequest& request) {
    if (request.guest || boinc::is_client_there()) {
        fft::become_guest(request.slice_s);
        keep_freed_memory();
    }
    if (!boinc::is_client_there())
        return run_alone(request);
    try {
        run_for_client(request);
    } catch (const DeviceBusyError& error) {
        boinc::try_later(error.what());
    }
}

} // namespace

Command worker_command() {
    using Form = Syntax::Form;
    const auto request = std::make_shared<WorkerRequest>();
    std::vector<Argument> arguments{
        {{"unit", Form::positional, "FILE", "One that 'ozma split' wrote, or one of SETI@home's"},
         [request](const Words& words) { request->unit = words[0]; }}};
    for (const JobOption& option : job_options())
        if (concerns_running(option))
            arguments.emplace_back(option.syntax, [request, &option](const Words& words) {
                Job trial;
                option.set(trial, words);
                request->options.emplace_back([&option, words](Job& job) { option.set(job, words); });
            });
    arguments.emplace_back(Syntax{"guest", Form::flag, "", "Keep the desktop smooth and spare the CPU, as under BOINC"},
                           [request](const Words& words) { request->guest = parse_switch(words[0]); });
    arguments.emplace_back(
        Syntax{"launch-time", Form::value, "S", "What one of a guest's launches may take (default: 15ms)"},
        [request](const Words& words) {
            request->guest = true;
            request->slice_s = positive(parse_seconds(words[0]), words[0]);
        });
    return {"worker", "Run one unit, by itself or under BOINC; it goes on from its checkpoint",
            "ozma worker units/unit-0003.yaml -o results/unit-0003", arguments, [request] { run_worker(*request); }};
}

} // namespace ozma
