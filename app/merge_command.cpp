#include "app/command.hpp"
#include "app/process_memory.hpp"
#include "app/summary.hpp"
#include "pipeline/job/merge.hpp"

namespace ozma {
namespace {

using Paths = std::vector<std::filesystem::path>;

void merge_results(const Paths& paths, JobSettings job) {
    if (job.output.empty())
        throw InputError("there is no folder for the result; give -o DIR");
    job.search.execution.process = process_memory();
    run_and_summarize(job, [&](const Observer& observer) { return merge_units(paths, job, observer); });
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
