#include "app/command.hpp"
#include "app/console.hpp"
#include "app/report_file.hpp"
#include "config/job_file.hpp"
#include "pipeline/cadence/cadence_report.hpp"
#include "pipeline/core/quantity.hpp"
#include "pipeline/input/formats.hpp"
#include "pipeline/output/csv.hpp"
#include "pipeline/run/fingerprint.hpp"
#include "pipeline/search/drift/outputs.hpp"

#include <fmt/core.h>

namespace ozma {
namespace {

struct CadenceSettings {
    Words results;
    Words off;
    double tolerance = 1;
    ReportFile report;
    bool quiet = false;
};

std::vector<Scan> read_scans(const CadenceSettings& settings) {
    std::vector<Scan> scans;
    for (const std::string& path : settings.results) {
        const auto is_same = [&](const std::string& off) {
            std::error_code ignored;
            return std::filesystem::equivalent(path, off, ignored);
        };
        if (std::ranges::none_of(settings.off, is_same))
            scans.emplace_back(read_scan(path)).on = true;
    }
    if (settings.off.empty())
        mark_on_scans(scans);
    for (const std::string& path : settings.off)
        scans.push_back(read_scan(path));
    return scans;
}

std::vector<Picture> picture_tracks(const Scan& scan, std::span<const Candidate> tracks, const Observer& observer) try {
    const JobSettings job = parse_job(scan.job, scan.name);
    if (std::ranges::any_of(job.input.files, is_pipe))
        throw InputError("it came through a pipe");
    const std::unique_ptr<Recording> recording = open_recording(job.input);
    if (scan.input_id && *scan.input_id != fingerprint(recording->info))
        throw InputError(recording->info.name, "has changed since it was searched");
    return drift::pictures_of_tracks(tracks, *recording, job.search);
} catch (const InputError& error) {
    observer.warning(scan.name.string() + " has only coarse pictures without its recording: " + error.what());
    return {};
}

void compare_scans(const CadenceSettings& settings) {
    const ReportFile& report = settings.report;
    if (!report.path.empty())
        report.check({});
    else if (report.pictures)
        throw InputError("--pictures does nothing without --report FILE");
    std::vector<Scan> scans = read_scans(settings);
    const Events events = find_events(scans, settings.tolerance);
    ProgressDisplay display;
    const Observer observer = display.observer(settings.quiet);
    for (const Scan& scan : scans) {
        observer.notice(fmt::format("{:<3} at {:7.1f} s: {}{}, {}", scan.on ? "ON" : "OFF",
                                    scan.seconds_after(scans[0].start_time) - scans[0].search.start_s,
                                    scan.name.string(), scan.source.empty() ? "" : " (" + scan.source + ")",
                                    counted(scan.tracks.size(), "track")));
        if (scan.truncated)
            observer.warning(scan.name.string() + " has only the strongest of its candidates");
    }
    if (events.unchecked > 0)
        observer.warning(
            counted(events.unchecked, "event") +
            " could not be looked for in every OFF scan; search those over the same frequencies and drift rates");
    const Scan& first_on = *std::ranges::find_if(scans, &Scan::on);
    fmt::print("{}", candidates_csv(events.candidates(), {first_on.start_time, first_on.search.resolution_hz}));
    observer.notice(events.summary());
    if (!report.path.empty())
        report.write(cadence_report(scans, events, report.pictures.value_or(default_pictures),
                                    [&](const Scan& scan, std::span<const Candidate> tracks) {
                                        return picture_tracks(scan, tracks, observer);
                                    }));
}

} // namespace

Command cadence_command() {
    const auto settings = std::make_shared<CadenceSettings>();
    std::vector<Argument> arguments{
        {{"results", Form::positionals, "DIR", "Results of drift searches; the first is an ON scan"},
         [settings](const Words& words) { settings->results = words; }},
        {{"off", Form::repeated, "DIR", "An OFF scan; all others are then ON (default: by source, or in turn)"},
         [settings](const Words& words) { settings->off = words; }},
        {{"tolerance", Form::value, "X", "Let tracks stray so many times as far as usual (default: 1)"},
         [settings](const Words& words) { settings->tolerance = positive(parse_number(words[0]), words[0]); }},
        {{"report", Form::value, "FILE", "Also write a page that shows the events in all scans, side by side"},
         [settings](const Words& words) { settings->report.path = words[0]; }}};
    std::ranges::move(settings->report.arguments(), std::back_inserter(arguments));
    arguments.push_back(flag_argument("quiet", "Print only the events, warnings and errors", settings->quiet, 'q'));
    return {"cadence", "List the drifting signals that are in every ON scan and no OFF scan, as CSV",
            "ozma cadence on1.out off1.out on2.out off2.out on3.out off3.out > events.csv\n"
            "# With pictures of the ON and OFF scans:\n"
            "ozma cadence on1.out off1.out on2.out off2.out --report cadence.html > events.csv",
            arguments, [settings] { compare_scans(*settings); }};
}

} // namespace ozma
