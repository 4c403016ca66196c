#include "app/summary.hpp"

#include "app/console.hpp"
#include "pipeline/number.hpp"
#include "pipeline/output/columns.hpp"

#include <fmt/core.h>

#include <set>

namespace ozma {
namespace {

void print_best(const SearchResult& result) {
    constexpr std::size_t most = 10;
    const bool sky = result.axes.recording().center_frequency_hz.has_value();
    const double unit_hz = sky ? 1e6 : 1;
    // One digit finer than a bin.
    const int decimals =
        std::max(0, static_cast<int>(std::ceil(-std::log10(std::abs(result.axes.bin_step_hz()) / unit_hz))) + 1);

    fmt::print("\n  {:<6}{:>8}{:>12}{:>20}{:>12}{:>9}  flags\n", "kind", "channel", "time (s)",
               sky ? "frequency (MHz)" : "baseband (Hz)", "power", "sigma");
    for (const Candidate& c : std::span(result.candidates).first(std::min(most, result.candidates.size()))) {
        const std::string row =
            fmt::format("{:<6}{:>8}{:>12}{:>20.{}f}{:>12.4g}{:>9.1f}  {}", name_of(kind_names, c.kind), c.channel,
                        c.kind == Kind::line ? "" : fmt::format("{:.4f}", c.time_s), c.frequency_hz / unit_hz, decimals,
                        c.power, c.sigma, flags_text(c));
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

} // namespace

void print_summary(const SearchResult& result, const ResultFolder& folder) {
    const Axes& axes = result.axes;
    fmt::print("Searched {} of {} in bins of {}, on {}{}: {} at {}.\n",
               with_prefix(real(axes.spectra()) * axes.spectrum_s(), "s"), coverage(axes),
               with_prefix(std::abs(axes.bin_step_hz()), "Hz"), result.device, result.verified ? ", verified" : "",
               with_prefix(result.elapsed_s, "s", 3), with_prefix(real(axes.bytes()) / result.elapsed_s, "B/s", 3));
    if (!result.candidates.empty())
        print_best(result);
    fmt::print("{}{} in {}\n", result.truncated ? "The strongest " : "", counted(result.candidates.size(), "candidate"),
               folder.candidates_path().string());
}

} // namespace ozma
