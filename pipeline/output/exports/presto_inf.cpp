// PRESTO reads the lines by their order, and riptide needs each "=" in column 41.
#include "pipeline/output/exports/presto_inf.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/input/site.hpp"
#include "pipeline/input/sky_position.hpp"
#include "pipeline/output/filterbank_file.hpp"
#include "pipeline/result/barycentric.hpp"
#include "pipeline/stages/dm_plan/band.hpp"

#include <fmt/core.h>

#include <chrono>
#include <cmath>

namespace ozma {
namespace {

// Evenly spaced channels, of which the highest has its centre at the frequency whose times the series has.
struct EvenChannels {
    double top_hz = 0;
    double step_hz = 0;
    double count = 1;
};

EvenChannels even_channels(const dispersed::Band& band, const RecordingInfo& info) {
    constexpr double for_voltages = 1024; // which are dedispersed coherently, as if their channels were very narrow
    if (!info.center_frequency_hz)
        return {};
    const Interval hz = band.frequencies_of({0, band.channels.size()});
    const double step_hz = band.stored ? std::abs(band.channels.front().width_hz) : (hz.high - hz.low) / for_voltages;
    return {band.top_hz, step_hz, std::round((hz.high - hz.low) / step_hz)};
}

std::string sexagesimal_text(double value) {
    constexpr long long per_second = 10000;
    const long long parts = std::llround(std::abs(value) * 3600 * per_second);
    const long long seconds = parts / per_second;
    return fmt::format("{}{:02}:{:02}:{:02}.{:04}", value < 0 ? "-" : "", seconds / 3600, seconds / 60 % 60,
                       seconds % 60, parts % per_second);
}

// With more decimals than a double holds.
std::string epoch_text(std::optional<UtcTime> time) {
    if (!time)
        return "0.0";
    const auto midnight = std::chrono::floor<std::chrono::days>(*time);
    return fmt::format("{:.0f}", to_mjd(midnight)) +
           fmt::format("{:.15f}", seconds_between(midnight, *time) / 86400).substr(1);
}

} // namespace

std::string presto_description(const Axes& axes, const DescribedSeries& series) {
    const RecordingInfo& info = axes.recording();
    const EvenChannels channels = even_channels(dispersed::Band(axes, axes.runs()[series.run]), info);
    const Observatory* const observatory = observatory_with_id(info.source.telescope_id);
    const SkyPosition position = position_of(info.source).value_or(SkyPosition{});
    const bool is_barycentric = info.source.time_frame != TimeFrame::topocentric;
    // The epoch of a barycentric series is for infinite frequency.
    const double epoch_s =
        series.start_s - (is_barycentric ? dispersion_delay_s(info, series.dm, channels.top_hz).value_or(0) : 0);

    std::string text;
    const auto add = [&](std::string_view label, const auto& value) {
        text += fmt::format(" {:<39}=  {}\n", label, value);
    };
    const auto mhz = [](double hz) { return fmt::format("{:.15g}", hz / 1e6); };
    add("Data file name without suffix", series.stem);
    add("Telescope used", observatory != nullptr ? observatory->name : "Unknown");
    add("Instrument used", "Unknown");
    add("Object being observed", replaced(plain_name(info.source), "=", "_"));
    add("J2000 Right Ascension (hh:mm:ss.ssss)", sexagesimal_text(position.ra_deg / 15));
    add("J2000 Declination     (dd:mm:ss.ssss)", sexagesimal_text(position.dec_deg));
    add("Data observed by", "Unknown");
    add("Epoch of observation (MJD)",
        epoch_text(info.start_time ? time_after(*info.start_time, epoch_s) : std::nullopt));
    add("Barycentered?           (1 yes, 0 no)", is_barycentric ? 1 : 0);
    add("Number of bins in the time series", series.layout.samples);
    add("Width of each time series bin (sec)", fmt::format("{:.15g}", series.layout.sample_s));
    add("Any breaks in the data? (1 yes, 0 no)", 0);
    add("Type of observation (EM band)", "Radio");
    add("Beam diameter (arcsec)", 0);
    add("Dispersion measure (cm-3 pc)", series.dm);
    add("Central freq of low channel (MHz)", mhz(channels.top_hz - (channels.count - 1) * channels.step_hz));
    add("Total bandwidth (MHz)", mhz(channels.count * channels.step_hz));
    add("Number of channels", std::llround(channels.count));
    add("Channel bandwidth (MHz)", mhz(channels.step_hz));
    add("Data analyzed by", "Ozma " OZMA_VERSION);
    return text + " Any additional notes:\n    None.\n\n";
}

} // namespace ozma
