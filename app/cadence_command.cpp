#include "app/command.hpp"
#include "app/console.hpp"
#include "app/report_file.hpp"
#include "config/job_file.hpp"
#include "pipeline/cadence/cadence_report.hpp"
#include "pipeline/cadence/event_table.hpp"
#include "pipeline/core/quantity.hpp"
#include "pipeline/input/formats.hpp"
#include "pipeline/output/results_reader.hpp"
#include "pipeline/result/picture.hpp"
#include "pipeline/run/fingerprint.hpp"
#include "pipeline/storage/draft_file.hpp"

#include <fmt/core.h>

#include <set>

namespace ozma {
namespace {

struct CadenceSettings {
    Words results;
    Words off;
    double tolerance = 1;
    CadenceRules rules;
    std::filesystem::path recordings;
    std::filesystem::path rejected;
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

// With its files taken from `folder`, unless that is empty. Throws InputError unless it is the one that was searched.
std::unique_ptr<Recording> recording_in(const std::filesystem::path& folder, InputSettings input, const Scan& scan) {
    for (std::filesystem::path& file : input.files)
        file = folder.empty() ? file : folder / file.filename();
    if (input.files.empty() || std::ranges::any_of(input.files, is_pipe))
        throw InputError("it did not come from a file");
    std::unique_ptr<Recording> recording = open_recording(input);
    if (scan.input_id && *scan.input_id != fingerprint(recording->info))
        throw InputError(recording->info.name, "has changed since it was searched");
    return recording;
}

// From where it was searched, or from `elsewhere`, or from beside its result. Throws the first of those InputErrors.
OpenScan open_scan(const Scan& scan, const std::filesystem::path& elsewhere) {
    const JobSettings job = parse_job(scan.job, scan.name);
    try {
        return {recording_in({}, job.input, scan), job.search};
    } catch (const InputError&) {
        const std::filesystem::path beside =
            absolute(ResultsReader::file_at(scan.name)).lexically_normal().parent_path().parent_path();
        for (const std::filesystem::path& folder : {elsewhere, beside})
            try {
                if (!folder.empty() && scan.input_id)
                    return {recording_in(folder, job.input, scan), job.search};
            } catch (const InputError&) {
                continue;
            }
        throw;
    }
}

// Before any work, so that a mistake costs no time.
void check_outputs(const CadenceSettings& settings, std::span<const Scan> scans) {
    std::vector<std::filesystem::path> inputs;
    for (const Scan& scan : scans) {
        inputs.push_back(ResultsReader::file_at(scan.name));
        if (!settings.report.path.empty() || !settings.rejected.empty())
            std::ranges::copy(parse_job(scan.job, scan.name).input.files, std::back_inserter(inputs));
    }
    const ReportFile& report = settings.report;
    if (!report.path.empty())
        report.check(inputs);
    else if (report.pictures)
        throw InputError("--pictures does nothing without --report FILE");
    if (!settings.rejected.empty())
        check_output_file(settings.rejected, report.overwrite || is_rejected_csv(settings.rejected), inputs);
    if (!report.path.empty() && !settings.rejected.empty() &&
        weakly_canonical(absolute(report.path)) == weakly_canonical(absolute(settings.rejected)))
        throw InputError("--report and --rejected name the same file");
    if (std::error_code ignored; !settings.recordings.empty() && !is_directory(settings.recordings, ignored))
        throw InputError(settings.recordings, "is not a folder; give --recordings the one that holds the recordings");
}

void compare_scans(const CadenceSettings& settings) {
    std::vector<Scan> scans = read_scans(settings);
    check_outputs(settings, scans);
    const ReportFile& report = settings.report;
    ProgressDisplay display;
    const Observer observer = display.observer(settings.quiet);
    std::vector<std::string> warnings;
    const auto warn = [&](const std::string& text) { observer.warning(warnings.emplace_back(text)); };
    std::set<std::filesystem::path> lost;
    const ScanOpener open = [&](const Scan& scan, std::size_t tracks) -> std::optional<OpenScan> {
        try {
            if (lost.contains(scan.name))
                return std::nullopt;
            OpenScan opened = open_scan(scan, settings.recordings);
            if (tracks > 0 && !opened.recording->info.spectra)
                observer.notice(
                    fmt::format("measuring {} in {}", counted(tracks, "track"), opened.recording->info.name.string()));
            return opened;
        } catch (const InputError& error) {
            lost.insert(scan.name);
            warn(fmt::format("{} is without its recording, so {}; if that has moved, give --recordings DIR ({})",
                             scan.name.string(),
                             tracks == 0 ? "its pictures are coarse"
                             : scan.on   ? "no S/N is measured where it has no track"
                                         : "only its list can veto, and a signal under its threshold does not",
                             error.what()));
            return std::nullopt;
        }
    };

    CadenceRules rules = settings.rules;
    rules.explains = !settings.rejected.empty() || !report.path.empty();
    const Events events = find_events(scans, settings.tolerance, rules, open);
    for (const Scan& scan : scans) {
        observer.notice(fmt::format("{:<3} at {:7.1f} s: {}{}, {}", scan.on ? "ON" : "OFF",
                                    scan.seconds_after(scans[0].start_time) - scans[0].search.start_s,
                                    scan.name.string(), scan.source.empty() ? "" : " (" + scan.source + ")",
                                    counted(scan.tracks.size(), "track")));
        if (scan.truncated)
            warn(scan.name.string() + " has only the strongest of its candidates");
    }
    if (events.unchecked > 0)
        warn(counted(events.unchecked, "event") +
             " could not be looked for in every OFF scan; search those over the same frequencies and drift rates");
    fmt::print("{}", events_csv(scans, events.kept));
    observer.notice(events.summary());
    if (!settings.rejected.empty()) {
        DraftFile draft(settings.rejected);
        draft.write(rejected_csv(scans, events.rejected));
        draft.finish();
        draft.publish();
    }
    if (!report.path.empty())
        report.write(cadence_report(scans, events, warnings, report.pictures.value_or(default_pictures), open));
}

} // namespace

Command cadence_command() {
    constexpr std::uint64_t most_scans = 10000;
    const auto settings = std::make_shared<CadenceSettings>();
    std::vector<Argument> arguments{
        {{"results", Form::positionals, "DIR", "Results of drift searches; the first is an ON scan"},
         [settings](const Words& words) { settings->results = words; }},
        {{"off", Form::repeated, "DIR", "An OFF scan; all others are then ON (default: by source, or in turn)"},
         [settings](const Words& words) { settings->off = words; }},
        {{"tolerance", Form::value, "X", "Let tracks stray so many times as far as usual (default: 1)"},
         [settings](const Words& words) { settings->tolerance = positive(parse_number(words[0]), words[0]); }},
        {{"min-on", Form::value, "N", "An event needs a track in only N of the ON scans (default: all)"},
         [settings](const Words& words) { settings->rules.min_on = parse_count(words[0], 1, most_scans); }},
        {{"on-off-ratio", Form::value, "X",
          "Also keep what has X times the S/N in the ON scans that it has in the OFF scans"},
         [settings](const Words& words) { settings->rules.on_off_ratio = positive(parse_number(words[0]), words[0]); }},
        {{"rejected", Form::value, "FILE", "Also write a CSV of what was vetoed or left unlinked, with the reasons"},
         [settings](const Words& words) { settings->rejected = words[0]; }},
        {{"recordings", Form::value, "DIR", "Look here for recordings that have moved since they were searched"},
         [settings](const Words& words) { settings->recordings = words[0]; }},
        {{"report", Form::value, "FILE", "Also write a page that shows the events in all scans, side by side"},
         [settings](const Words& words) { settings->report.path = words[0]; }}};
    std::ranges::move(settings->report.arguments(), std::back_inserter(arguments));
    arguments.push_back(flag_argument("quiet", "Print only the events, warnings and errors", settings->quiet, 'q'));
    return {"cadence", "List the drifting signals that are in every ON scan and no OFF scan, as CSV",
            "ozma cadence on1.out off1.out on2.out off2.out on3.out off3.out > events.csv\n"
            "# With pictures of the ON and OFF scans:\n"
            "ozma cadence on1.out off1.out on2.out off2.out --report cadence.html > events.csv\n"
            "# Signals that fade may miss a scan; and say why the others are no events:\n"
            "ozma cadence *.out --min-on 2 --rejected rejected.csv > events.csv",
            arguments, [settings] { compare_scans(*settings); }};
}

} // namespace ozma
