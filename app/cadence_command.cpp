#include "app/command.hpp"
#include "app/console.hpp"
#include "pipeline/cadence/cadence.hpp"
#include "pipeline/output/csv.hpp"
#include "pipeline/quantity.hpp"

#include <fmt/core.h>

namespace ozma {
namespace {

struct CadenceSettings {
    Words results;
    Words off;
    double tolerance = 1;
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

void compare_scans(const CadenceSettings& settings) {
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
    fmt::print("{}", candidates_csv(events.kept));
    observer.notice(fmt::format("{} in every ON scan and no OFF scan; {} more in an OFF scan too",
                                counted(events.kept.size(), "event"), events.vetoed));
}

} // namespace

Command cadence_command() {
    const auto settings = std::make_shared<CadenceSettings>();
    return {"cadence",
            "List the drifting signals that are in every ON scan and no OFF scan, as CSV",
            "ozma cadence on1.out off1.out on2.out off2.out on3.out off3.out > events.csv",
            {{{"results", Syntax::Form::positionals, "DIR", "Results of drift searches; the first is an ON scan"},
              [settings](const Words& words) { settings->results = words; }},
             {{"off", Syntax::Form::repeated, "DIR",
               "An OFF scan; all others are then ON (default: by source, or in turn)"},
              [settings](const Words& words) { settings->off = words; }},
             {{"tolerance", Syntax::Form::value, "X", "Let tracks stray so many times as far as usual (default: 1)"},
              [settings](const Words& words) { settings->tolerance = positive(parse_number(words[0]), words[0]); }},
             {{"quiet", Syntax::Form::flag, "", "Print only the events, warnings and errors", 'q'},
              [settings](const Words& words) { settings->quiet = parse_switch(words[0]); }}},
            [settings] { compare_scans(*settings); }};
}

} // namespace ozma
