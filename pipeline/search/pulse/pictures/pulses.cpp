#include "pipeline/search/pulse/pictures/pulses.hpp"

#include "pipeline/core/quantity.hpp"
#include "pipeline/search/pulse/pictures/dm_plane.hpp"
#include "pipeline/search/pulse/pictures/sweep.hpp"

#include <fmt/core.h>

#include <bit>

namespace ozma::pictures {
namespace {

constexpr std::size_t half_bins = 48;     // that are shown on each side of a pulse
constexpr std::size_t enough_strips = 16; // to show a sweep, and to try other DMs by shifting them
constexpr std::size_t max_strips = 64;

// The length of a profile's bin: a power of two, and about half of the pulse's width.
std::size_t bin_samples_for(const PulseRun& pulse_run, double width_s) {
    return std::bit_floor(static_cast<std::size_t>(std::max(1.0, width_s / pulse_run.band.sample_s / 2 + 0.01)));
}

// How many parts to cut each channel of voltages into. With n parts, each has one sample in n, so a bin limits n.
std::size_t parts_for(const PulseRun& pulse_run, std::size_t bin_samples) {
    const std::size_t room = std::max<std::size_t>(max_strips / pulse_run.band.channels.size(), 1);
    return pulse_run.band.stored ? 1 : std::bit_floor(std::min(room, bin_samples));
}

Scale strips_for(const PulseRun& pulse_run, std::size_t parts) {
    return pulse_run.strips(std::min(max_strips, pulse_run.band.channels.size() * parts));
}

// The pulse is in the middle of bin 0. A little is taken off the origin, so that no sample lies on a bin's edge.
Trial trial_around(const PulseRun& pulse_run, const Candidate& pulse, std::size_t bin_samples, std::size_t parts) {
    const double bin_s = to_double(bin_samples) * pulse_run.band.sample_s;
    const double reach_s = (2 * half_bins + 1) * bin_s;
    return {*pulse.dm,
            {pulse.time_s - reach_s, pulse.time_s + reach_s},
            pulse.time_s - bin_s / 2 - 1e-3 * pulse_run.band.sample_s,
            bin_s,
            strips_for(pulse_run, parts),
            parts};
}

// The trial that shows the sweep. A pulse that is too narrow for enough strips gets wider bins there.
Trial strips_trial(const PulseRun& pulse_run, const Candidate& pulse) {
    const std::size_t min_samples =
        pulse_run.band.stored ? 1 : std::bit_ceil(fft::divide_up(enough_strips, pulse_run.band.channels.size()));
    const std::size_t bin_samples = std::max(bin_samples_for(pulse_run, *pulse.width_s), min_samples);
    return trial_around(pulse_run, pulse, bin_samples, parts_for(pulse_run, bin_samples));
}

double profile_bin_s(const PulseRun& pulse_run, const Candidate& pulse) {
    return to_double(bin_samples_for(pulse_run, *pulse.width_s)) * pulse_run.band.sample_s;
}

Scale time_from(const Candidate& pulse, double bin_s, std::size_t half) {
    return Scale::around_zero(fmt::format("Time from {:.{}f} s", pulse.time_s, decimals_for(bin_s)), "s", bin_s, half);
}

// Adds a trace to a row whose middle column is its bin 0.
void add_around(std::span<Cell> row, const Trace& trace) {
    for (std::size_t column = 0; column < row.size(); ++column)
        if (const std::size_t bin = column - row.size() / 2 - static_cast<std::size_t>(trace.first_bin);
            bin < trace.bins.size())
            row[column] += trace.bins[bin];
}

// Each bin is at least a sample, and the pulse is in the middle of the turn.
Trial fold_trial(const PulseRun& pulse_run, const Candidate& periodic) {
    const double period_s = *periodic.period_s;
    const double wanted = std::clamp(2 * period_s / *periodic.width_s, 32.0, 256.0);
    const double bins = std::floor(std::clamp(period_s / pulse_run.band.sample_s, 2.0, wanted));
    const std::size_t parts = parts_for(pulse_run, bin_samples_for(pulse_run, period_s / bins));
    return {
        *periodic.dm,
        {pulse_run.run.start_s, pulse_run.run.start_s + to_double(pulse_run.band.samples) * pulse_run.band.sample_s},
        periodic.time_s - period_s / 2,
        period_s / bins,
        strips_for(pulse_run, parts),
        parts};
}

} // namespace

PulseRun run_holding(const PictureContext& context, const Axes& axes, const Candidate& pulse) {
    const Axes::Run& run =
        *(std::ranges::upper_bound(axes.runs(), pulse.first_sample, {}, &Axes::Run::first_sample) - 1);
    return {context, axes, run, dispersed::Band(axes, run)};
}

Effort pulse_effort(const PulseRun& pulse_run, const Candidate& pulse) {
    const Trial trial = strips_trial(pulse_run, pulse);
    const Effort strips = effort_of(pulse_run, trial);
    const Effort filters =
        profile_bin_s(pulse_run, pulse) < trial.bin_s ? effort_of_filters(pulse_run, pulse) : Effort{};
    return {strips.work + filters.work, std::max(strips.thread_bytes, filters.thread_bytes)};
}

Picture pulse_picture(const PulseRun& pulse_run, const Candidate& pulse) {
    const Trial trial = strips_trial(pulse_run, pulse);
    const std::size_t rows = std::max(rows_for(pulse.snr.value_or(0), max_strips), enough_strips);
    Canvas strips(time_from(pulse, trial.bin_s, 2 * half_bins), trial.strips);
    SweepPanel sweep(pulse_run, trial, time_from(pulse, trial.bin_s, half_bins), strips.with_rows(rows).y);
    trace(pulse_run, trial, [&](const Trace& found) {
        sweep.add(found);
        add_around(strips.row(found.strip), found);
    });
    strips.level_rows();

    const Scale time = time_from(pulse, profile_bin_s(pulse_run, pulse), half_bins);
    const Canvas plane = time.step < trial.bin_s ? plane_by_filters(pulse_run, pulse, time)
                                                 : plane_by_shifts(pulse_run, pulse, time, strips);
    const Canvas shown = strips.with_columns({half_bins, 3 * half_bins + 1});
    return {.caption =
                fmt::format("Dedispersed at DM {:.6g}, in bins of {}. Interference is not masked here. In the sweep, "
                            "each strip of the band is dedispersed within itself.",
                            *pulse.dm, with_prefix(plane.x.step, "s")),
            .panels = {sweep.panel(), shown.with_rows(rows).snrs("Dedispersed"),
                       plane.with_only_row(half_dms).snrs("Profile"), plane.snrs("DM and time")}};
}

Effort fold_effort(const PulseRun& pulse_run, const Candidate& periodic) {
    return effort_of(pulse_run, fold_trial(pulse_run, periodic));
}

Picture fold_picture(const PulseRun& pulse_run, const Candidate& periodic) {
    const Trial trial = fold_trial(pulse_run, periodic);
    const std::int64_t bins = std::llround(*periodic.period_s / trial.bin_s);
    const double duration_s = trial.time_s.high - trial.time_s.low;
    const std::size_t rows = rows_for(periodic.snr.value_or(0), max_strips);
    const std::size_t spans = std::min(rows, static_cast<std::size_t>(std::max(2.0, duration_s / *periodic.period_s)));
    const Scale phase{"Phase", "turns", -0.5, 1 / to_double(bins), static_cast<std::size_t>(bins)};
    Canvas by_time(phase, {"Time", "s", trial.time_s.low, duration_s / to_double(spans), spans});
    Canvas by_frequency(phase, trial.strips);
    trace(pulse_run, trial, [&](const Trace& found) {
        auto column = static_cast<std::size_t>((found.first_bin % bins + bins) % bins);
        for (std::size_t i = 0; i < found.bins.size(); ++i, column = column + 1 == phase.cells ? 0 : column + 1) {
            // A whole turn goes to one span, so that a drifting level leaves no step.
            const double turn_s =
                trial.origin_s + (to_double(found.first_bin) + to_double(i) - to_double(column)) * trial.bin_s;
            by_time.row(by_time.y.nearest_cell(turn_s + *periodic.period_s / 2))[column] += found.bins[i];
            by_frequency.row(found.strip)[column] += found.bins[i];
        }
    });
    by_time.level_rows();
    by_frequency.level_rows();
    return {.caption = fmt::format("Folded at {:.10g} s and DM {:.6g}, in {} bins. Interference is not masked here.",
                                   *periodic.period_s, *periodic.dm, bins),
            .panels = {by_frequency.with_rows(1).snrs("Folded profile"), by_time.snrs("Phase and time"),
                       by_frequency.with_rows(std::max(rows, enough_strips)).snrs("Phase and frequency")}};
}

} // namespace ozma::pictures
