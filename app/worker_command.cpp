#include "app/boinc/client.hpp"
#include "app/boinc/task.hpp"
#include "app/command.hpp"
#include "app/console.hpp"
#include "app/process_memory.hpp"
#include "app/summary.hpp"
#include "app/timings_table.hpp"
#include "pipeline/input/setiathome.hpp"
#include "pipeline/job/units.hpp"

namespace ozma {
namespace {

void run_alone(const WorkerRequest& request) {
    ProgressDisplay progress;
    if (is_setiathome(File(request.unit))) {
        JobSettings job;
        job.input.files = {request.unit};
        job.search.searches = {"multibeam"};
        job = request.with_options(job);
        search_and_summarize(job);
        return report_guest(job, progress.observer(job.quiet));
    }
    const WorkUnit unit(request.unit, request.unit);
    const JobSettings job = request.with_options(unit.job_beside());
    with_timings(job, [&] {
        const Observer observer = progress.observer(job.quiet);
        const std::optional<SearchResult> result = run_unit(unit, job, observer);
        progress.clear();
        report_guest(job, observer);
        if (result && !job.quiet)
            print_unit_summary(*result, unit.file.label, job.output);
    });
}

void run_worker(const WorkerRequest& request) {
    if (request.guest || boinc::is_client_there())
        keep_freed_memory();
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
        if (running_roles.without(Role::exports).has(option.role))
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
