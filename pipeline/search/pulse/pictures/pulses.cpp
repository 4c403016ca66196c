#include "pipeline/search/pulse/pictures/pulses.hpp"

#include "pipeline/core/quantity.hpp"
#include "pipeline/search/pulse/pictures/frame_spectra.hpp"
#include "pipeline/search/pulse/pictures/traces.hpp"

#include <fmt/core.h>

#include <bit>

namespace ozma::pictures {
namespace {

// The panel that shows the dispersed sweep: a trial's traces, shifted back to the times when they were recorded.
class SweepPanel {
public:
    // `around` is the time shown at the top of the band, in the trial's bins. Keeps references to the run and trial.
    SweepPanel(const PulseRun& pulse_run, const Trial& trial, const Scale& around, const Scale& strips);

    void add(const Trace& trace);
    // A column shows the highest of its bins, since their mean would drown a narrow pulse.
    Panel panel();

private:
    const PulseRun& pulse_run_;
    const Trial& trial_;
    Canvas canvas_;
};

Scale swept(Scale time, double sweep_s) {
    constexpr double max_columns = 4096;
    const double bins = to_double(time.cells) + std::ceil(std::abs(sweep_s) / time.step);
    const double together = std::ceil(bins / max_columns);
    time.first += std::floor(std::min(sweep_s, 0.0) / time.step) * time.step;
    time.step *= together;
    time.cells = whole_up(bins / together);
    return time;
}

SweepPanel::SweepPanel(const PulseRun& pulse_run, const Trial& trial, const Scale& around, const Scale& strips)
    : pulse_run_(pulse_run), trial_(trial), canvas_(swept(around, pulse_run.sweep_s(trial.dm)), strips) {}

void SweepPanel::add(const Trace& trace) {
    const std::size_t strip = canvas_.y.nearest_cell(trial_.strips.middle(trace.strip));
    const double delay_s = pulse_run_.delay_from_top_s(trial_.dm, canvas_.y.middle(strip));
    const double first = (to_double(trace.first_bin) * trial_.bin_s + delay_s - canvas_.x.first) / canvas_.x.step;
    const double bin_columns = trial_.bin_s / canvas_.x.step;
    const std::span<Cell> row = canvas_.row(strip);
    for (std::size_t bin = 0; bin < trace.bins.size(); ++bin)
        if (const double column = first + to_double(bin) * bin_columns; column >= 0 && column < to_double(row.size()))
            row[static_cast<std::size_t>(column)] += trace.bins[bin];
}

Panel SweepPanel::panel() {
    constexpr std::size_t max_columns = 128;
    constexpr std::size_t guide_points = 32;
    canvas_.level_rows();
    const std::size_t together = fft::divide_up(canvas_.x.cells, max_columns);
    const Scale& fine = canvas_.x;
    Canvas coarse({fine.label, fine.unit, fine.first, fine.step * to_double(together), fine.cells / together},
                  canvas_.y);
    for (std::size_t strip = 0; strip < coarse.y.cells; ++strip)
        for (std::size_t column = 0; column < coarse.x.cells; ++column)
            coarse.row(strip)[column] =
                std::ranges::max(canvas_.row(strip).subspan(column * together, together), {}, [](const Cell& cell) {
                    return cell.count > 0 ? cell.snr() : std::numeric_limits<double>::lowest();
                });
    std::vector<Point> path;
    for (std::size_t i = 0; i <= guide_points; ++i) {
        const double hz = std::lerp(coarse.y.first, coarse.y.end(), to_double(i) / guide_points);
        path.push_back({pulse_run_.delay_from_top_s(trial_.dm, hz), hz});
    }
    Panel panel = coarse.snrs("The sweep");
    panel.guide = flanking(path, (coarse.x.end() - coarse.x.first) / 12);
    return panel;
}

// The DM-time plane shows a pulse's S/N against time (x) and DM (y). Other DMs pivot about the middle of the sweep, so
// a pulse is a bow tie. There are `half_dms` rows on each side of the pulse's DM, and the furthest changes the sweep
// by half of the time that is shown.
constexpr std::size_t half_dms = 16;

constexpr std::size_t stretch_samples = 2048;

Canvas empty_plane(const PulseRun& pulse_run, const Candidate& pulse, const Scale& time) {
    const double sweep_s = std::max(pulse_run.sweep_s(1), 1e-9 * pulse_run.band.sample_s);
    Scale dms =
        Scale::around_zero("DM", "pc/cm³", to_double(time.cells / 2) * time.step / sweep_s / half_dms, half_dms);
    dms.first += *pulse.dm;
    return {time, dms};
}

// How much later a trial whose DM is higher by `more_dm` looks at this frequency.
double later_s(const PulseRun& pulse_run, double more_dm, double hz) {
    return pulse_run.delay_from_top_s(more_dm, hz) - pulse_run.sweep_s(more_dm) / 2;
}

std::size_t frame_size_for(const PulseRun& pulse_run, const Candidate& pulse) {
    return std::bit_ceil(2 * guard_samples(pulse_run, *pulse.dm, 1) + stretch_samples);
}

// Tries the plane's DMs on a short stretch that is already dedispersed at the pulse's DM. `conjugates` are its samples'
// conjugates, with the mean power 1 / `scale`. It starts at `start_s` on the plane's axis.
void add_stretch(const PulseRun& pulse_run, const dispersed::Channel& channel,
                 std::span<const std::complex<float>> conjugates, float scale, double start_s,
                 const std::function<bool(std::size_t)>& has, Canvas& plane) {
    Fftw<float> fftw(stretch_samples, true);
    const std::span<std::complex<float>> input = samples_of(fftw.input());
    std::ranges::transform(conjugates, input.begin(), [](std::complex<float> x) { return std::conj(x); });
    const std::span<const std::complex<float>> transformed = fftw.run();
    const std::vector spectrum(transformed.begin(), transformed.end());
    std::vector<std::complex<float>> filter(stretch_samples);
    for (std::size_t row = 0; row < plane.y.cells; ++row) {
        const double more_dm = (to_double(row) - half_dms) * plane.y.step;
        make_filter(channel, more_dm, 1, filter);
        for (std::size_t bin = 0; bin < stretch_samples; ++bin)
            input[bin] = std::conj(spectrum[bin] * filter[bin]) / float{stretch_samples};
        const std::span<const std::complex<float>> samples = fftw.run();
        // A little is added, so that no sample lies on a bin's edge.
        const double first_s =
            start_s - later_s(pulse_run, more_dm, part_hz(channel, 0, 1)) + 1e-3 * pulse_run.band.sample_s;
        for (std::size_t sample = 0; sample < stretch_samples; ++sample)
            if (const double time_s = first_s + to_double(sample) * pulse_run.band.sample_s;
                time_s >= plane.x.first && time_s < plane.x.end() && has(sample))
                plane.row(row)[plane.x.nearest_cell(time_s)] += {power_of(samples[sample]) * scale - 1, 1};
    }
}

// Makes the plane by shifting strips. `time` is centred on the pulse. `strips` are dedispersed, have the same bins,
// and reach twice as far.
Canvas plane_by_shifts(const PulseRun& pulse_run, const Candidate& pulse, const Scale& time, const Canvas& strips) {
    Canvas plane = empty_plane(pulse_run, pulse, time);
    const double room = to_double(strips.x.cells - time.cells);
    for (std::size_t row = 0; row < plane.y.cells; ++row)
        for (std::size_t strip = 0; strip < strips.y.cells; ++strip) {
            const double bins = later_s(pulse_run, plane.y.middle(row) - *pulse.dm, strips.y.middle(strip)) / time.step;
            const auto first = static_cast<std::size_t>(std::clamp(std::round(bins + room / 2), 0.0, room));
            for (std::size_t column = 0; column < time.cells; ++column)
                plane.row(row)[column] += strips.row(strip)[first + column];
        }
    return plane;
}

// Makes the plane with coherent filters, for a pulse too narrow for strips. `time` spans under a thousand samples.
Canvas plane_by_filters(const PulseRun& pulse_run, const Candidate& pulse, const Scale& time) {
    Canvas plane = empty_plane(pulse_run, pulse, time);
    const std::size_t size = frame_size_for(pulse_run, pulse);
    const std::size_t before = (size - stretch_samples) / 2;
    FrameSpectra spectra(pulse_run, size);
    Fftw<float> inverse(size, true);
    std::vector<std::complex<float>> filter(size);
    for (const dispersed::Channel& channel : pulse_run.band.channels) {
        const double arrival_s = pulse.time_s + pulse_run.delay_from_top_s(*pulse.dm, part_hz(channel, 0, 1));
        const double arrival = (arrival_s - pulse_run.run.start_s) / pulse_run.band.sample_s;
        const double start_s =
            (std::round(arrival) - arrival - to_double(stretch_samples / 2)) * pulse_run.band.sample_s;
        const std::vector<float> gains = whitening_gains(pulse_run, std::array{&channel},
                                                         pulse_run.samples_of({pulse.time_s, pulse.time_s}, *pulse.dm));
        make_filter(channel, *pulse.dm, 1, filter);
        spectra.load(channel, std::llround(arrival) - static_cast<std::int64_t>(size / 2));
        const auto has = [&](std::size_t sample) { return spectra.has(before + sample); };
        for (std::size_t polarization = 0; polarization < pulse_run.band.polarizations; ++polarization) {
            spectra.transform(channel, polarization);
            const float scale = spectra.conjugate_filtered(std::span(gains).subspan(polarization * bandpass_cells),
                                                           filter, 0, samples_of(inverse.input()));
            if (scale > 0)
                add_stretch(pulse_run, channel, inverse.run().subspan(before, stretch_samples), scale, start_s, has,
                            plane);
        }
    }
    plane.level_rows();
    return plane;
}

Effort effort_of_filters(const PulseRun& pulse_run, const Candidate& pulse) {
    const std::size_t size = frame_size_for(pulse_run, pulse);
    const std::size_t points = 2 * size + samples_for_gains + (2 * half_dms + 1) * stretch_samples;
    return {coherent_point_work * to_double(points * pulse_run.band.streams()), frame_bytes(pulse_run, size)};
}

constexpr std::size_t half_bins = 48;     // that are shown on each side of a pulse
constexpr std::size_t enough_strips = 16; // to show a sweep, and to try other DMs by shifting them
constexpr std::size_t max_strips = 64;

// The length of a profile's bin: a power of two, and about half of the pulse's width.
std::size_t bin_samples_for(const PulseRun& pulse_run, double width_s) {
    return std::bit_floor(static_cast<std::size_t>(std::max(1.0, width_s / pulse_run.band.sample_s / 2 + 0.01)));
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
    return trial_around(pulse_run, pulse, bin_samples, pulse_run.channel_parts(to_double(bin_samples), max_strips));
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

} // namespace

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

} // namespace ozma::pictures
