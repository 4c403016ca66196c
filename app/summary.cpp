#include "app/summary.hpp"

#include "app/console.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/output/columns.hpp"
#include "pipeline/output/report/html.hpp"

#include <fmt/core.h>

#include <set>

namespace ozma {
namespace {

double bin_hz(const SearchResult& result) {
    return result.drift ? result.drift->resolution_hz : std::abs(result.axes.bin_step_hz());
}

void print_best(const SearchResult& result) {
    constexpr std::size_t most = 10;
    const bool sky = result.axes.recording().center_frequency_hz.has_value();
    const double unit_hz = sky ? 1e6 : 1;
    const int decimals = decimals_for(bin_hz(result) / unit_hz);
    const auto shown = std::span(result.candidates).first(std::min(most, result.candidates.size()));
    const bool periods = std::ranges::count(shown, Kind::periodic, &Candidate::kind) > 0;
    const int kind_width = result.multibeam || periods ? 8 : 6;
    const auto own_columns = [&](const std::string& drift, const std::string& dm, const std::string& width,
                                 const std::string& period) {
        return (result.drift ? fmt::format("{:>14}", drift) : "") +
               (result.pulse ? fmt::format("{:>10}{:>10}", dm, width) : "") +
               (periods ? fmt::format("{:>13}", period) : "");
    };

    fmt::print("\n  {:<{}}{:>8}{:>12}{:>20}{}{:>12}{:>9}  flags\n", "kind", kind_width, "channel", "time (s)",
               sky ? "frequency (MHz)" : "baseband (Hz)", own_columns("drift (Hz/s)", "DM", "width", "period (s)"),
               "power", "sigma");
    for (const Candidate& c : shown) {
        const std::string own = own_columns(c.kind == Kind::drift ? fmt::format("{:+.4f}", *c.drift_hz_per_s) : "",
                                            c.dm ? fmt::format("{:.{}f}", *c.dm, std::abs(*c.dm) < 1 ? 4 : 2) : "",
                                            c.dm ? with_prefix(*c.width_s, "s", 3) : "",
                                            c.kind == Kind::periodic ? fmt::format("{:.7g}", *c.period_s) : "");
        const int time_decimals = c.dm && *c.width_s < 1e-3 ? 7 : 4;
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

void print_work(const SearchResult& result) {
    const Axes& axes = result.axes;
    fmt::print("Searched {} of {} in bins of {}, on {}: {} at {}.\n",
               with_prefix(to_double(axes.spectra()) * axes.spectrum_s(), "s"), coverage(axes),
               with_prefix(bin_hz(result), "Hz"), device_of(result), with_prefix(result.elapsed_s, "s", 3),
               with_prefix(to_double(axes.bytes()) / result.elapsed_s, "B/s", 3));
}

void print_pulse_work(const SearchResult& result, const pulse::Outcome& outcome) {
    fmt::print("Searched {} of {} at {}, on {}: {}, or {:.3g} times real time. {:.3g}% was masked as interference.\n",
               with_prefix(outcome.searched_s, "s"), coverage(result.axes), counted(outcome.dm_trials, "DM"),
               device_of(result), with_prefix(result.elapsed_s, "s", 3), outcome.searched_s / result.elapsed_s,
               100 * outcome.masked_fraction);
}

void print_multibeam_work(const SearchResult& result, const multibeam::Outcome& outcome) {
    fmt::print("Searched {} at {}{} of chirp rate and FFT length, on {}: {}.\n",
               with_prefix(result.axes.recording().duration_s(), "s"), outcome.overflowed ? "the first of " : "",
               counted(outcome.pairs, "pair"), device_of(result), with_prefix(result.elapsed_s, "s", 3));
    std::string stages;
    for (const Named<multibeam::Stage>& stage : multibeam::stage_names)
        stages +=
            fmt::format("{} {} {:.2f} s", stages.empty() ? "" : ",", stage.name, outcome.times.seconds(stage.value));
    fmt::print("Time by stage:{}.\n", stages);
}

} // namespace

void print_summary(const SearchResult& result, const ResultFolder& folder) {
    if (result.multibeam)
        print_multibeam_work(result, *result.multibeam);
    else if (result.pulse)
        print_pulse_work(result, *result.pulse);
    else
        print_work(result);
    if (!result.candidates.empty())
        print_best(result);
    const bool overflowed = result.multibeam && result.multibeam->overflowed &&
                            result.candidates.size() == result.multibeam->findings.reported.size();
    fmt::print("{}{} in {}\n",
               overflowed         ? "The first "
               : result.truncated ? "The strongest "
                                  : "",
               counted(result.candidates.size(), "candidate"), folder.candidates_path().string());
    if (result.multibeam)
        fmt::print("SETI@home's result in {}\n", folder.sah_path().string());
    if (report::is_own_page(folder.report_path()))
        fmt::print("The report is {}\n", folder.report_path().string());
}

void print_unit_summary(const SearchResult& result, const UnitLabel& label, const ResultFolder& folder) {
    fmt::print("Searched {}, on {}: {}.\n", label.description(), device_of(result),
               with_prefix(result.elapsed_s, "s", 3));
    if (!result.candidates.empty())
        print_best(result);
    fmt::print("{} of its own in {}; 'ozma merge' makes the whole job's\n",
               counted(result.candidates.size(), "candidate"), folder.candidates_path().string());
}

} // namespace ozma
