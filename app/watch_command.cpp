#include "app/command.hpp"
#include "app/console.hpp"
#include "app/process_memory.hpp"
#include "app/timings_table.hpp"
#include "config/job_file.hpp"
#include "pipeline/job/watch_job.hpp"
#include "pipeline/live/plan.hpp"
#include "pipeline/output/digits.hpp"

#include <fmt/core.h>

#include <csignal>

namespace ozma {
namespace {

std::string line_for(const live::Listed& listed) {
    const Candidate& row = listed.row;
    const double bin_hz = listed.context.track_resolution_hz.value_or(listed.context.resolution_hz);
    std::string line = fmt::format("{:>4}  {}  {:<5}  sigma {:>5.1f}  ", listed.number,
                                   utc_text({.time_s = row.time_s, .width_s = 0.1}, listed.context),
                                   name_of(kind_names, row.kind), row.sigma);
    line += row.dm ? "DM " + measured_text(row.dm, row.dm_error, 5) : frequency_text(row.frequency_hz, bin_hz);
    if (row.drift_hz_per_s)
        line += fmt::format(", {:+.3g} Hz/s", *row.drift_hz_per_s);
    else if (row.width_s)
        line += ", for " + (*row.width_s < 1 ? with_prefix(*row.width_s, "s", 3) : live::duration_text(*row.width_s));
    if (!row.flags.empty())
        line += "  " + flags_text(row);
    return line + (listed.samples.empty() ? "\n" : "  (saved)\n");
}

std::string summary_of(const live::Status& status, const std::filesystem::path& folder) {
    std::string text = "Watched " + live::duration_text(status.received_s);
    if (status.lost_s > 0)
        text += ", of which " + live::duration_text(status.lost_s) + " were lost";
    if (const std::string faults = status.faults_text(); !faults.empty())
        text += " (" + faults + ")";
    text += ".\n";
    for (const live::SearchStatus& search : status.searches)
        if (search.skipped_s > 0)
            text += fmt::format("The search for {} skipped {}.\n", search.name, live::duration_text(search.skipped_s));
    return text +
           fmt::format("{} in {}\n", counted(status.candidates, "candidate"), printable(folder / "candidates.csv"));
}

// If whatever reads standard output goes away, the watch goes on without it.
void watch_and_show(JobSettings job) {
    if (job.output.empty())
        throw InputError("there is no folder for the results; give -o DIR, or 'output' in the job file");
    job.search.execution.process = process_memory();
    std::signal(SIGPIPE, SIG_IGN);
    ProgressDisplay display;
    const std::optional<live::Status> status =
        watch_job(job, display.observer(job.quiet), [&](const live::Listed& listed) {
            if (job.watch.json || !job.quiet)
                std::fputs((job.watch.json ? listed.json : line_for(listed)).c_str(), stdout);
            std::fflush(stdout);
        });
    if (!job.quiet)
        std::fputs(status ? summary_of(*status, job.output).c_str() : "No samples came.\n",
                   job.watch.json ? stderr : stdout);
}

} // namespace

Command watch_command() {
    const auto job = std::make_shared<JobSettings>();
    std::vector<Argument> arguments{{Syntax{"source", Form::positional, "FILE",
                                            "-, a named pipe, soapy:ARGS, udp://ADDRESS:PORT, or a job that names one"},
                                     [job](const Words& words) {
                                         if (const std::filesystem::path name = words[0];
                                             !is_live_address(name) &&
                                             (name.extension() == ".yaml" || name.extension() == ".yml"))
                                             *job = read_job(name);
                                         else
                                             job->input.files = {name};
                                     }}};
    std::ranges::move(job_arguments(job, watch_roles.without(Role::files)), std::back_inserter(arguments));
    constexpr std::array<Named<std::string_view>, 3> own_helps{
        {{"false-alarms", "Candidates that pure noise may give in an hour (default: 0.01)"},
         {"resume", "Go on in the folder of an earlier watch, if there is one"},
         {"pictures", "Keep pictures of so many of the latest candidates (default: 12)"}}};
    for (const auto& [name, help] : own_helps) {
        Argument& argument = *std::ranges::find(arguments, name, [](const Argument& one) { return one.syntax.name; });
        argument.syntax.help = help;
        argument.heading = {};
    }
    return {"watch", "Search an endless stream, from a pipe, a radio or the network",
            "# Lines and spikes from a dongle, through its own program or through SoapySDR:\n"
            "rtl_sdr -f 1420.4M -s 2.4M - | ozma watch - --format cu8 --sample-rate 2.4MHz --center-frequency "
            "1420.4MHz -o sky\n"
            "ozma watch soapy:driver=rtlsdr --sample-rate 2.4MHz --center-frequency 1420.4MHz --gain 40 -o sky\n"
            "# Dispersed pulses in VDIF from a recorder, as lines of JSON:\n"
            "ozma watch udp://10.0.0.2:46220 --center-frequency 1.4GHz --search pulse --json -o bursts",
            needing({"output"}, arguments), [job] { with_timings(*job, [&] { watch_and_show(*job); }); }};
}

} // namespace ozma
