// `ozma search`, `ozma multibeam` and `ozma run`, which differ only in where the job comes from.
#include "app/command.hpp"
#include "app/run_job.hpp"
#include "config/job_file.hpp"

namespace ozma {

Command search_command() {
    const auto job = std::make_shared<Job>();
    return {"search", "Search a recording",
            "ozma search capture.cu8 --sample-rate 2.4MHz --center-frequency 1420.4MHz -o capture.out",
            job_arguments(
                job, [](const JobOption&) { return true; }, Devices::several),
            [job] { run_job(*job); }};
}

Command multibeam_command() {
    const auto job = std::make_shared<Job>();
    job->search.searches = {Search::multibeam};
    std::vector<Argument> arguments = job_arguments(job, concerns_running, Devices::several);
    arguments.insert(arguments.begin(), {{"unit", Syntax::Form::positional, "FILE", "The work unit"},
                                         [job](const Words& words) { job->input.files = {words[0]}; }});
    return {"multibeam", "Run SETI@home's search on one of its work units", "ozma multibeam work_unit.sah -o unit.out",
            arguments, [job] { run_job(*job); }};
}

Command run_command() {
    const auto job = std::make_shared<Job>();
    std::vector<Argument> arguments = job_arguments(
        job, [](const JobOption& option) { return option.syntax.form != Syntax::Form::positionals; }, Devices::several);
    arguments.insert(arguments.begin(), {{"job", Syntax::Form::positional, "FILE", "The job, in YAML"},
                                         [job](const Words& words) { *job = read_job(words[0]); }});
    return {"run", "Run the search that a job file describes; options override its keys",
            "ozma run capture.out/job.yaml -o again.out", arguments, [job] { run_job(*job); }};
}

} // namespace ozma
