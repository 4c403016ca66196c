#include "app/boinc/task.hpp"

#include "app/boinc/client.hpp"
#include "app/console.hpp"
#include "config/job_file.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/input/formats.hpp"
#include "pipeline/input/setiathome.hpp"
#include "pipeline/job/run_job.hpp"
#include "pipeline/job/units.hpp"
#include "pipeline/output/hdf5.hpp"
#include "pipeline/run/fingerprint.hpp"
#include "pipeline/run/packed_samples.hpp"
#include "pipeline/run/search.hpp"
#include "pipeline/setiathome/sah.hpp"
#include "pipeline/storage/draft_file.hpp"

namespace ozma::boinc {
namespace {

void run_for_client(const WorkerRequest& request) {
    const std::filesystem::path path = resolve(request.unit);
    std::optional<WorkUnit> unit; // or else it is one of SETI@home's
    if (!is_setiathome(File(path)) && !unit.emplace(path, request.unit).file.samples_checksum)
        throw InputError(request.unit, "has no samples of its own; split the job with --pack");
    JobSettings job = request.with_options(unit ? unit->file.job : JobSettings{});
    const std::filesystem::path output = resolve(job.output);
    ProgressDisplay progress;
    Observer observer = progress.observer(job.quiet);
    observer.progress = report_progress;
    take_assignment(job.search.execution, observer);

    const auto publish = [&](const SearchResult& result, std::span<const std::byte> bytes) {
        report_guest(job, observer);
        observer.notice(fmt::format("{}, on {}: {:.3g} s", counted(result.candidates.size(), "candidate"),
                                    result.device, result.elapsed_s));
        DraftFile file(output);
        file.write(bytes);
        file.publish();
    };
    if (!unit) {
        job.search.searches = {"multibeam"};
        const std::unique_ptr<Recording> recording =
            open_recording({.files = {path}, .format = Format::setiathome, .single_file = true});
        CheckpointSettings checkpoints = checkpoints_of(job, recording->info, fingerprint(recording->info));
        keep_checkpoints(checkpoints);
        const SearchResult result = search(*recording, job.search, observer, checkpoints);
        const std::string sah = sah_text(*recording->info.unit_header, result.outcomes.at<multibeam::Outcome>());
        return publish(result, std::as_bytes(std::span(sah)));
    }
    const std::unique_ptr<Recording> recording =
        open_packed_samples(resolve(samples_name(request.unit)), unit->file.label, unit->file.samples_checksum.value());
    CheckpointSettings checkpoints = checkpoints_of(unit->file, job, *recording);
    keep_checkpoints(checkpoints);
    const DoneUnit done = work_on(*unit, *recording, job.search.execution, checkpoints, observer);
    publish(done.result, results_hdf5(done.result, job_yaml(unit->file.job), &done.stored));
}

} // namespace

// A task can be nothing but a worker's. The client adds options of its own: a GPU's number, which its files give too.
Words task_words(const Words& given) {
    Words words{"worker"};
    for (std::size_t i = !given.empty() && given[0] == "worker" ? 1 : 0; i < given.size(); ++i)
        if (given[i] == "--device" && i + 1 < given.size() && to_number<int>(given[i + 1]))
            ++i;
        else
            words.push_back(given[i] == "--nthreads" ? "--threads" : given[i]);
    return words;
}

void run_task(const WorkerRequest& request) {
    const RunControl::Scope scope(&control());
    try {
        run_for_client(request);
    } catch (const DeviceBusyError& error) {
        try_later(error.what());
    }
}

} // namespace ozma::boinc
