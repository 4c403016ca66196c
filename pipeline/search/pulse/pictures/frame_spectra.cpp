#include "pipeline/search/pulse/pictures/frame_spectra.hpp"

#include <bit>
#include <numbers>

namespace ozma::pictures {

FrameSpectra::FrameSpectra(const PulseRun& pulse_run, std::size_t size)
    : pulse_run_(pulse_run), size_(size),
      zero_bin_(static_cast<std::size_t>(pulse_run.band.fraction_below_zero * to_double(size))),
      excerpt_(pulse_run.context, std::min<std::size_t>(size, 1024)),
      fftw_(size * pulse_run.band.values_per_sample(), true) {}

void FrameSpectra::load(const dispersed::Channel& channel, std::int64_t first_sample) {
    const auto size = static_cast<std::int64_t>(size_);
    const auto place_of = [&](std::int64_t sample) {
        return static_cast<std::size_t>(std::clamp<std::int64_t>(sample - first_sample, 0, size));
    };
    filled_ = {place_of(0), place_of(static_cast<std::int64_t>(pulse_run_.band.samples))};
    const std::size_t values_per_sample = pulse_run_.band.values_per_sample();
    if (filled_.size() > 0)
        excerpt_.load(pulse_run_.axes.lane_of(channel.subband).channel_group,
                      pulse_run_.run.first_sample +
                          (static_cast<std::size_t>(first_sample) + filled_.first) * values_per_sample,
                      filled_.size() * values_per_sample);
}

void FrameSpectra::transform(const dispersed::Channel& channel, std::size_t polarization) {
    const std::size_t values_per_sample = pulse_run_.band.values_per_sample();
    const std::span<std::complex<float>> input = samples_of(fftw_.input());
    std::ranges::fill(input, 0);
    if (filled_.size() > 0)
        excerpt_.voltages(channel.subband % pulse_run_.axes.recording().group_channels * pulse_run_.band.polarizations +
                              polarization,
                          0, input.subspan(filled_.first * values_per_sample, filled_.size() * values_per_sample));
    spectrum_ = fftw_.run();
}

float FrameSpectra::conjugate_filtered(std::span<const float> gains, std::span<const std::complex<float>> filter,
                                       std::size_t first, std::span<std::complex<float>> input) const {
    const int cell_shift = std::countr_zero(size_ / bandpass_cells);
    std::size_t live_bins = 0;
    for (std::size_t i = 0, bin = first; i < input.size(); ++i, ++bin) {
        const std::complex<float> a = (*this)[bin] * gains[bin >> cell_shift];
        const std::complex<float> b = filter[bin];
        input[i] = {a.real() * b.real() - a.imag() * b.imag(), -a.real() * b.imag() - a.imag() * b.real()};
        live_bins += gains[bin >> cell_shift] > 0 ? 1U : 0U;
    }
    return live_bins > 0 ? static_cast<float>(1 / (to_double(live_bins) * to_double(size_))) : 0;
}

std::vector<float> whitening_gains(const PulseRun& pulse_run, Channels channels, IndexRange samples) {
    constexpr std::size_t size = 8 * bandpass_cells;
    FrameSpectra spectra(pulse_run, size);
    const std::size_t first = samples.first - std::min(samples.first, samples_for_gains / 2);
    const std::size_t end = std::min<std::size_t>(samples.end + samples_for_gains / 2, pulse_run.band.samples);
    const std::size_t frames = fft::divide_up(std::min(end - first, samples_for_gains), size);
    const std::size_t polarizations = pulse_run.band.polarizations;
    std::vector<float> gains(channels.size() * polarizations * bandpass_cells); // powers, at first
    double live_samples = 0;
    for (std::size_t frame = 0; frame < frames; ++frame) {
        spectra.load(*channels.front(), static_cast<std::int64_t>(first + frame * (end - first) / frames));
        for (std::size_t sample = 0; sample < size; ++sample)
            live_samples += spectra.has(sample) ? 1 : 0;
        for (std::size_t stream = 0; stream < channels.size() * polarizations; ++stream) {
            spectra.transform(*channels[stream / polarizations], stream % polarizations);
            for (std::size_t bin = 0; bin < size; ++bin)
                gains[stream * bandpass_cells + bin * bandpass_cells / size] += power_of(spectra[bin]);
        }
    }
    for (std::size_t i = 0; i < gains.size(); ++i) {
        const bool is_wanted =
            pulse_run.axes.is_wanted(channels[i / bandpass_cells / polarizations]->subband,
                                     (2 * (i % bandpass_cells) + 1) * pulse_run.axes.bins() / (2 * bandpass_cells));
        gains[i] = gains[i] > 0 && is_wanted
                       ? static_cast<float>(std::sqrt(live_samples * size / bandpass_cells / gains[i]))
                       : 0;
    }
    return gains;
}

void make_filter(const dispersed::Channel& channel, double dm, std::size_t parts,
                 std::span<std::complex<float>> filter) {
    const std::size_t part_size = filter.size() / parts;
    for (std::size_t bin = 0; bin < filter.size(); ++bin) {
        const double fraction = to_double(bin) / to_double(filter.size());
        const double turns = -dm * channel.filter_turns(fraction, part_hz(channel, bin / part_size, parts));
        filter[bin] = std::polar(1.0F, static_cast<float>(-2 * std::numbers::pi * (turns - std::floor(turns))));
    }
}

std::size_t guard_samples(const PulseRun& pulse_run, double dm, std::size_t parts) {
    constexpr std::size_t ringing = 16; // of a part's sharp edges, in its own samples
    const double lowest_hz = pulse_run.strips(1).first;
    const double half_part_hz = std::abs(pulse_run.band.channels.back().width_hz) / to_double(2 * parts);
    const double sweep_s = std::abs(dm) * (delay_s(lowest_hz) - delay_s(lowest_hz + half_part_hz));
    return (whole_up(sweep_s / pulse_run.band.sample_s / to_double(parts)) + ringing) * parts;
}

std::uint64_t frame_bytes(const PulseRun& pulse_run, std::size_t size) {
    const std::size_t samples = size * pulse_run.band.values_per_sample();
    return pulse_run.axes.recording().group_bytes(samples) + 20 * samples + 28 * size;
}

} // namespace ozma::pictures
