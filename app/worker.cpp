#include "app/worker.hpp"

#include "app/boinc/client.hpp"
#include "app/process_memory.hpp"
#include "fft/pacer.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/run_control.hpp"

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
    execution.process = process_memory();
    if (guest || boinc::is_client_there())
        execution.device.pacer = std::make_shared<fft::Pacer>(slice_s, RunControl::check_in);
    if (guest && !boinc::is_client_there())
        execution.threads = execution.threads.value_or(1);
    if (job.output.empty())
        throw InputError("there is no place for the result; give -o DIR");
    return job;
}

void report_guest(const JobSettings& job, const Observer& observer) {
    const fft::Pacer* const pacer = job.search.execution.device.pacer.get();
    fft::SliceTimes times = pacer != nullptr ? pacer->times() : fft::SliceTimes{};
    if (times.seconds.empty() || times.wall_s <= 0)
        return;
    std::ranges::sort(times.seconds);
    const auto ms = [&](double quantile) {
        return 1e3 * times.seconds[static_cast<std::size_t>(quantile * to_double(times.seconds.size() - 1))];
    };
    observer.notice(
        fmt::format("launches of over 1 ms took {:.1f} ms in the median, {:.1f} ms at 99% and {:.1f} ms at most; "
                    "the device's {:.2f} s took {:.1f}% of a core",
                    ms(0.5), ms(0.99), ms(1), times.wall_s, 100 * times.cpu_s / times.wall_s));
}

} // namespace ozma
