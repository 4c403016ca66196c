#include "app/summary.hpp"

#include "app/console.hpp"
#include "app/process_memory.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/job/run_job.hpp"
#include "pipeline/output/columns.hpp"
#include "pipeline/output/report/html.hpp"

#include <fmt/core.h>

#include <set>

namespace ozma {
namespace {

double bin_hz(const SearchResult& result) {
    return result.track_bin_hz.value_or(std::abs(result.axes.bin_step_hz()));
}

void print_best(const SearchResult& result) {
    constexpr std::size_t most = 10;
    const bool sky = result.axes.recording().center_frequency_hz.has_value();
    const double unit_hz = sky ? 1e6 : 1;
    const int decimals = decimals_for(bin_hz(result) / unit_hz);
    const auto shown = std::span(result.candidates).first(std::min(most, result.candidates.size()));
    const bool periods = std::ranges::count(shown, Kind::periodic, &Candidate::kind) > 0;
    const bool drifts = std::ranges::count(shown, Kind::drift, &Candidate::kind) > 0;
    const bool dms = std::ranges::any_of(shown, [](const Candidate& c) { return c.dm.has_value(); });
    std::size_t kind_width = 6;
    for (const Candidate& c : shown)
        kind_width = std::max(kind_width, name_of(kind_names, c.kind).size());
    const auto own_columns = [&](const std::string& drift, const std::string& dm, const std::string& width,
                                 const std::string& period) {
        return (drifts ? fmt::format("{:>14}", drift) : "") + (dms ? fmt::format("{:>10}{:>10}", dm, width) : "") +
               (periods ? fmt::format("{:>13}", period) : "");
    };

    fmt::print("\n  {:<{}}{:>8}{:>12}{:>20}{}{:>12}{:>9}  flags\n", "kind", kind_width, "channel", "time (s)",
               sky ? "frequency (MHz)" : "baseband (Hz)", own_columns("drift (Hz/s)", "DM", "width", "period (s)"),
               "power", "sigma");
    for (const Candidate& c : shown) {
        const std::string own =
            own_columns(c.kind == Kind::drift ? fmt::format("{:+.4f}", c.drift_hz_per_s.value()) : "",
                        c.dm ? fmt::format("{:.{}f}", *c.dm, std::abs(*c.dm) < 1 ? 4 : 2) : "",
                        c.dm && c.width_s ? with_prefix(*c.width_s, "s", 3) : "",
                        c.kind == Kind::periodic ? fmt::format("{:.7g}", c.period_s.value()) : "");
        const int time_decimals = c.dm && c.width_s.value_or(1) < 1e-3 ? 7 : 4;
        const std::string row =
            fmt::format("{:<{}}{:>8}{:>12}{:>20.{}f}{}{:>12.4g}{:>9.1f}  {}", name_of(kind_names, c.kind), kind_width,
                        c.channel, c.kind == Kind::line ? "" : fmt::format("{:.{}f}", c.time_s, time_decimals),
                        c.frequency_hz / unit_hz, decimals, own, c.power, c.sigma, flags_text(c));
        fmt::print("  {}\n", trimmed(row));
    }
    if (result.candidates.size() > most)
        fmt::print("  and {} more\n", result.candidates.size() - most);
    fmt::print("\n");
}

// Such as "8 channels", or "1 channel at 3 tunings".
std::string coverage(const Axes& axes) {
    std::set<std::size_t> channels;
    std::set<double> tunings;
    for (std::size_t subband = 0; subband < axes.subbands(); ++subband)
        if (!axes.wanted_bins(subband).empty()) {
            channels.insert(axes.channel_of(subband));
            tunings.insert(axes.lane_of(subband).retune_hz);
        }
    return counted(channels.size(), axes.recording().spectra ? "coarse channel" : "channel") +
           (tunings.size() > 1 ? " at " + counted(tunings.size(), "tuning") : "");
}

std::string device_of(const SearchResult& result) {
    return result.device + (result.verified ? ", verified" : "");
}

// The last search that has a summary of its own speaks for the job.
WorkSummary work_summary(const SearchResult& result, std::span<const SearchModule* const> modules) {
    const Axes& axes = result.axes;
    WorkSummary summary{fmt::format("{} of {} in bins of {}",
                                    with_prefix(to_double(axes.spectra()) * axes.spectrum_s(), "s"), coverage(axes),
                                    with_prefix(bin_hz(result), "Hz")),
                        fmt::format(" at {}.", with_prefix(to_double(axes.bytes()) / result.elapsed_s, "B/s", 3))};
    for (const SearchModule* const module : modules)
        if (module->summarize != nullptr)
            summary = module->summarize(result, coverage(axes));
    return summary;
}

void print_summary(const SearchResult& result, const ResultFolder& folder) {
    const std::vector<const SearchModule*> modules = modules_of({.searches = result.searches});
    const WorkSummary work = work_summary(result, modules);
    fmt::print("Searched {}, on {}: {}{}\n", work.what, device_of(result), with_prefix(result.elapsed_s, "s", 3),
               work.rest);
    if (!result.candidates.empty())
        print_best(result);
    fmt::print("{}{} in {}\n",
               result.stopped_early ? "The first "
               : result.truncated   ? "The strongest "
                                    : "",
               counted(result.candidates.size(), "candidate"), folder.candidates_path().string());
    for (const SearchModule* const module : modules)
        for (const ExtraFile& file : module->files)
            if (!file.title.empty())
                fmt::print("{} in {}\n", file.title, folder.path_of(file).string());
    if (report::is_own_page(folder.report_path()))
        fmt::print("The report is {}\n", folder.report_path().string());
}

} // namespace

void run_and_summarize(const JobSettings& job,
                       const std::function<std::optional<SearchResult>(const Observer&)>& work) {
    ProgressDisplay progress;
    const std::optional<SearchResult> result = work(progress.observer(job.quiet));
    progress.clear();
    if (result && !job.quiet)
        print_summary(*result, ResultFolder(job.output));
}

void search_and_summarize(JobSettings job) {
    if (job.output.empty())
        throw InputError("there is no folder for the results; give -o DIR, or 'output' in the job file");
    job.search.execution.process = process_memory();
    run_and_summarize(job, [&](const Observer& observer) { return run_job(job, observer); });
}

void print_unit_summary(const SearchResult& result, const UnitLabel& label, const std::filesystem::path& folder) {
    fmt::print("Searched {}, on {}: {}.\n", label.description(), device_of(result),
               with_prefix(result.elapsed_s, "s", 3));
    if (!result.candidates.empty())
        print_best(result);
    fmt::print("{} of its own in {}; 'ozma merge' makes the whole job's\n",
               counted(result.candidates.size(), "candidate"), ResultFolder(folder).candidates_path().string());
}

} // namespace ozma
