#include "pipeline/search/pulse/pictures/dm_plane.hpp"

#include "pipeline/search/pulse/pictures/frame_spectra.hpp"

#include <bit>

namespace ozma::pictures {
namespace {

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

} // namespace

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

} // namespace ozma::pictures
