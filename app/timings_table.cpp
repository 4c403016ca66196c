#include "app/timings_table.hpp"

#include "pipeline/core/timings.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

namespace ozma {
namespace {

void print_times(std::FILE* out, std::string_view name, std::initializer_list<double> columns) {
    std::string line = fmt::format("{:<28}", name);
    for (const double seconds : columns)
        line += seconds > 0 ? fmt::format("{:>15.3f}", seconds) : fmt::format("{:>15}", "");
    fmt::print(out, "  {}\n", line.erase(line.find_last_not_of(' ') + 1));
}

double seconds_of(const timeval& time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
}

void print_timings(std::FILE* out) {
    fmt::print(out, "\n  {:<28}{:>15}{:>15}{:>15}\n", "seconds", "main thread", "other threads", "device");
    double main_thread_s = 0;
    double other_threads_s = 0;
    double device_s = 0;
    for (const StageTimes& times : timings()) {
        print_times(out, times.stage, {times.main_thread_s, times.other_threads_s});
        main_thread_s += times.main_thread_s;
        other_threads_s += times.other_threads_s;
        for (const auto& [command, seconds] : times.device_s) {
            print_times(out, "  " + command, {0, 0, seconds});
            device_s += seconds;
        }
    }
    print_times(out, "in all", {main_thread_s, other_threads_s, device_s});
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    fmt::print(out, "\nThe process used {:.2f} CPU seconds and at most {} MB.\n",
               seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime),
               usage.ru_maxrss * 1024 / 1000000); // NOLINT(cppcoreguidelines-pro-type-union-access)
}

} // namespace

void with_timings(const JobSettings& job, const std::function<void()>& work) {
    if (job.timings)
        start_timings();
    {
        const Timed timed("other");
        work();
    }
    if (job.timings)
        print_timings(job.watch.json ? stderr : stdout);
}

} // namespace ozma
