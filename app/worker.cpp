#include "app/worker.hpp"

#include "app/boinc/client.hpp"
#include "app/opening.hpp"
#include "fft/guest.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/run/fingerprint.hpp"
#include "pipeline/run/search_plan.hpp"

#include <fmt/core.h>

namespace ozma {

JobSettings WorkerRequest::with_options(JobSettings job) const {
    job.output.clear();
    for (const auto& set : options)
        set(job);
    job.resume = !job.overwrite;
    ExecutionOptions& execution = job.search.execution;
    if (!execution.more_devices.empty())
        throw InputError("a worker has one device; start one for each");
    if (fft::is_guest() && !boinc::is_client_there())
        execution.threads = execution.threads.value_or(1);
    if (job.output.empty())
        throw InputError("there is no place for the result; give -o DIR");
    return job;
}

DoneUnit work_on(const UnitFile& unit, const std::string& text, const Recording& recording,
                 const ExecutionOptions& execution, const CheckpointSettings& checkpoints, const Observer& observer) {
    report_opening(recording.info, observer);
    const SearchPlan plan(recording, unit.job.search, observer);
    JobFindings findings = plan.scan(unit.label.part, execution, checkpoints, observer);
    UnitResult::Head head{unit.label, text, recording.info};
    if (head.info.spectra)
        head.info.spectra->noise = plan.noise();
    UnitResult stored = UnitResult::of(std::move(head), findings);
    SearchResult result = stored.alone(plan, execution, observer);
    return {std::move(stored), std::move(result)};
}

CheckpointSettings checkpoints_of(const UnitFile& unit, const JobSettings& job, const Recording& recording) {
    return {.folder = job.output,
            .identity = [identity = unit.label.description() +
                                    (unit.samples_checksum ? fmt::format(", {:08x}", *unit.samples_checksum)
                                                           : change_times(recording.info))] { return identity; },
            .resume = job.resume,
            .interval_s = job.checkpoint_interval_s};
}

std::filesystem::path samples_name(std::filesystem::path unit) {
    return unit.replace_extension(".samples");
}

void report_guest(const Observer& observer) {
    fft::SliceTimes times = fft::slice_times();
    if (times.seconds.empty() || times.wall_s <= 0)
        return;
    std::ranges::sort(times.seconds);
    const auto ms = [&](double share) {
        return 1e3 * times.seconds[static_cast<std::size_t>(share * to_double(times.seconds.size() - 1))];
    };
    observer.notice(
        fmt::format("launches of over 1 ms took {:.1f} ms in the median, {:.1f} ms at 99% and {:.1f} ms at most; "
                    "the device's {:.2f} s took {:.1f}% of a core",
                    ms(0.5), ms(0.99), ms(1), times.wall_s, 100 * times.cpu_s / times.wall_s));
}

} // namespace ozma
