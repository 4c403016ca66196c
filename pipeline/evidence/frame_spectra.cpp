#include "pipeline/evidence/frame_spectra.hpp"

#include <bit>
#include <numbers>

namespace ozma::evidence {

FrameSpectra::FrameSpectra(const Sky& sky, std::size_t size)
    : sky_(sky), size_(size), zero_bin_(static_cast<std::size_t>(sky.band.share_below_zero * real(size))),
      excerpt_(sky.subject, std::min<std::size_t>(size, 1024)), fftw_(size * sky.band.tick_samples(), true) {}

void FrameSpectra::load(const pulse::Channel& channel, std::int64_t first_tick) {
    const auto size = static_cast<std::int64_t>(size_);
    const auto place_of = [&](std::int64_t tick) {
        return static_cast<std::size_t>(std::clamp<std::int64_t>(tick - first_tick, 0, size));
    };
    filled_ = {place_of(0), place_of(static_cast<std::int64_t>(sky_.band.ticks))};
    const std::size_t tick_samples = sky_.band.tick_samples();
    if (filled_.size() > 0)
        excerpt_.load(sky_.axes.lane_of(channel.subband).plane,
                      sky_.run.first_sample + (static_cast<std::size_t>(first_tick) + filled_.first) * tick_samples,
                      filled_.size() * tick_samples);
}

void FrameSpectra::transform(const pulse::Channel& channel, std::size_t polarization) {
    const std::size_t tick_samples = sky_.band.tick_samples();
    const std::span<std::complex<float>> input = samples_of(fftw_.input());
    std::ranges::fill(input, 0);
    if (filled_.size() > 0)
        excerpt_.voltages(channel.subband % sky_.axes.recording().plane_channels * sky_.band.polarizations +
                              polarization,
                          0, input.subspan(filled_.first * tick_samples, filled_.size() * tick_samples));
    spectrum_ = fftw_.run();
}

float FrameSpectra::conjugate_filtered(std::span<const float> gains, std::span<const std::complex<float>> filter,
                                       std::size_t first, std::span<std::complex<float>> input) const {
    const int cell_shift = std::countr_zero(size_ / shape_cells);
    std::size_t live_bins = 0;
    for (std::size_t i = 0, bin = first; i < input.size(); ++i, ++bin) {
        const std::complex<float> a = (*this)[bin] * gains[bin >> cell_shift];
        const std::complex<float> b = filter[bin];
        input[i] = {a.real() * b.real() - a.imag() * b.imag(), -a.real() * b.imag() - a.imag() * b.real()};
        live_bins += gains[bin >> cell_shift] > 0 ? 1U : 0U;
    }
    return live_bins > 0 ? static_cast<float>(1 / (real(live_bins) * real(size_))) : 0;
}

std::vector<float> white_gains(const Sky& sky, Channels channels, IndexRange ticks) {
    constexpr std::size_t size = 8 * shape_cells;
    FrameSpectra spectra(sky, size);
    const std::size_t first = ticks.first - std::min(ticks.first, ticks_for_gains / 2);
    const std::size_t end = std::min<std::size_t>(ticks.end + ticks_for_gains / 2, sky.band.ticks);
    const std::size_t frames = fft::divide_up(std::min(end - first, ticks_for_gains), size);
    const std::size_t polarizations = sky.band.polarizations;
    std::vector<float> gains(channels.size() * polarizations * shape_cells); // powers, at first
    double live_ticks = 0;
    for (std::size_t frame = 0; frame < frames; ++frame) {
        spectra.load(*channels.front(), static_cast<std::int64_t>(first + frame * (end - first) / frames));
        for (std::size_t tick = 0; tick < size; ++tick)
            live_ticks += spectra.has(tick) ? 1 : 0;
        for (std::size_t stream = 0; stream < channels.size() * polarizations; ++stream) {
            spectra.transform(*channels[stream / polarizations], stream % polarizations);
            for (std::size_t bin = 0; bin < size; ++bin)
                gains[stream * shape_cells + bin * shape_cells / size] += power_of(spectra[bin]);
        }
    }
    for (std::size_t i = 0; i < gains.size(); ++i) {
        const bool is_wanted = sky.axes.is_wanted(channels[i / shape_cells / polarizations]->subband,
                                                  (2 * (i % shape_cells) + 1) * sky.axes.bins() / (2 * shape_cells));
        gains[i] =
            gains[i] > 0 && is_wanted ? static_cast<float>(std::sqrt(live_ticks * size / shape_cells / gains[i])) : 0;
    }
    return gains;
}

void make_filter(const pulse::Channel& channel, double dm, std::size_t parts, std::span<std::complex<float>> filter) {
    const std::size_t part_size = filter.size() / parts;
    for (std::size_t bin = 0; bin < filter.size(); ++bin) {
        const double hz = channel.first_hz + channel.width_hz * real(bin) / real(filter.size());
        const double turns =
            (channel.width_hz > 0 ? dm : -dm) * dispersion_turns(hz, part_hz(channel, bin / part_size, parts));
        filter[bin] = std::polar(1.0F, static_cast<float>(-2 * std::numbers::pi * (turns - std::floor(turns))));
    }
}

std::size_t guard_ticks(const Sky& sky, double dm, std::size_t parts) {
    constexpr std::size_t ringing = 16; // of a part's sharp edges, in its own samples
    const double lowest_hz = sky.strips(1).first;
    const double half_part_hz = std::abs(sky.band.channels.back().width_hz) / real(2 * parts);
    const double sweep_s = std::abs(dm) * (delay_s(lowest_hz) - delay_s(lowest_hz + half_part_hz));
    return (whole_up(sweep_s / sky.band.tick_s / real(parts)) + ringing) * parts;
}

std::uint64_t frame_bytes(const Sky& sky, std::size_t size) {
    const std::size_t samples = size * sky.band.tick_samples();
    return sky.axes.recording().plane_bytes(samples) + 20 * samples + 28 * size;
}

} // namespace ozma::evidence
