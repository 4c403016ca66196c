// `ozma search`, `ozma multibeam` and `ozma run`, which differ only in where the job comes from.
#include "app/command.hpp"
#include "app/summary.hpp"

namespace ozma {
namespace {

void search_recording(const JobSettings& job) {
    const std::filesystem::path& input = job.input.files.front();
    if (!job.input.format && (input.extension() == ".yaml" || input.extension() == ".yml"))
        throw InputError(input, "is named like a job, not a recording; run a job with 'ozma run'");
    search_and_summarize(job);
}

} // namespace

Command search_command() {
    const auto job = std::make_shared<JobSettings>();
    return {"search", "Search a recording",
            "# Lines and spikes, in a file that says what it holds and in one that does not:\n"
            "ozma search recording.wav -o recording.out\n"
            "ozma search sky.cu8 --sample-rate 2.4MHz --center-frequency 1420.4MHz -o sky.out\n"
            "# Drifting signals:\n"
            "ozma search scan.0000.raw --search drift --max-drift 4 -o scan.out\n"
            "# Dispersed pulses, and with folding:\n"
            "ozma search burst.fil --search pulse --dm-max 1000 -o burst.out\n"
            "ozma search psr.dada --search pulse --dm-max 50 --min-period 0.1 --min-width 250us -o psr.out",
            needing({"output"}, job_arguments(job, all_roles, Devices::several)), [job] { search_recording(*job); }};
}

Command multibeam_command() {
    const auto job = std::make_shared<JobSettings>();
    job->search.searches = {"multibeam"};
    std::vector<Argument> arguments = job_arguments(job, running_roles, Devices::several);
    arguments.insert(arguments.begin(), {{"unit", Form::positional, "FILE", "The work unit"},
                                         [job](const Words& words) { job->input.files = {words[0]}; }});
    return {"multibeam", "Run SETI@home's search on one of its work units", "ozma multibeam work_unit.sah -o unit.out",
            needing({"output"}, arguments), [job] { search_and_summarize(*job); }};
}

Command run_command() {
    const auto job = std::make_shared<JobSettings>();
    return {"run", "Run the search that a job file describes; options override its keys",
            "ozma run job.yaml\n"
            "# The same job on another recording:\n"
            "ozma run job.yaml --input other.0000.raw -o other.out\n"
            "# An earlier search again, with lower thresholds:\n"
            "ozma run scan.out/job.yaml --false-alarms 10 -o again.out",
            job_file_arguments(job, all_roles, Devices::several), [job] { search_and_summarize(*job); }};
}

} // namespace ozma
