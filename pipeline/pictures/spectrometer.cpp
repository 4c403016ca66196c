#include "pipeline/pictures/spectrometer.hpp"

#include "pipeline/compute/dechirp.hpp"
#include "pipeline/result/places.hpp"

#include <bit>

namespace ozma::pictures {
namespace {

// One sample in this many is kept.
std::size_t mixing_step(const Axes& axes, std::optional<Interval> band) {
    if (!band)
        return 1;
    const double needed_bins = (band->high - band->low) / std::abs(axes.bin_step_hz()) / Mixer::usable_fraction;
    const double step = std::min(to_double(axes.fft_size()) / needed_bins, to_double(Mixer::most_step));
    return step < Mixer::least_step ? 1 : std::bit_floor(static_cast<std::size_t>(step));
}

} // namespace

Spectrometer::Spectrometer(const PictureContext& context, const Axes& axes, std::size_t subband,
                           std::optional<Interval> band)
    : axes_(axes), subband_(subband), excerpt_(context, axes.fft_size()),
      size_(axes.fft_size() / mixing_step(axes, band)), bins_{0, axes.bins()} {
    constexpr std::size_t unpacked_at_once = 4096;
    if (axes.recording().spectra)
        return;
    const auto zero_bin = static_cast<std::int64_t>(axes.zero_bin().value());
    origin_ = zero_bin;
    if (size_ < axes.fft_size()) {
        const std::size_t middle = nearest_bin(axes, bin_at(axes, subband, (band->low + band->high) / 2));
        origin_ = static_cast<std::int64_t>(middle);
        bins_ = {middle - std::min(middle, size_ / 2), std::min(middle + size_ / 2, axes.bins())};
        mixer_.emplace(axes.fft_size(), origin_ - zero_bin, axes.fft_size() / size_);
        unmixed_.resize(std::min(unpacked_at_once, axes.fft_size()));
    }
    fftw_.emplace(size_, true);
    window_ = make_window(context.settings.window, size_);
    samples_.resize(axes.recording().polarizations * size_);
}

Effort Spectrometer::frame_effort(const Axes& axes, std::optional<Interval> band) {
    constexpr double point_work = 10;
    const RecordingInfo& info = axes.recording();
    const std::uint64_t read_bytes = info.group_bytes(axes.fft_size());
    if (info.spectra)
        return {to_double(axes.bins()), 2 * read_bytes};
    const std::size_t size = axes.fft_size() / mixing_step(axes, band);
    return {to_double(info.polarizations) * (to_double(axes.fft_size()) + point_work * to_double(size)),
            read_bytes + (info.polarizations + 4) * size * sizeof(std::complex<float>)};
}

bool Spectrometer::load(std::uint64_t first_sample) {
    const RecordingInfo& info = axes_.recording();
    excerpt_.load(axes_.lane_of(subband_).channel_group, first_sample, axes_.fft_size());
    if (!excerpt_.is_whole())
        return false;
    if (info.spectra) {
        stored_ = excerpt_.spectrum(0);
        return true;
    }
    for (std::size_t polarization = 0; polarization < info.polarizations; ++polarization) {
        const std::size_t stream = subband_ % info.group_channels * info.polarizations + polarization;
        const std::span own = std::span(samples_).subspan(polarization * size_, size_);
        if (!mixer_) {
            excerpt_.voltages(stream, 0, own);
            continue;
        }
        std::ranges::fill(own, 0);
        for (std::size_t first = 0; first < axes_.fft_size(); first += unmixed_.size()) {
            excerpt_.voltages(stream, first, unmixed_);
            mixer_->add(unmixed_, first, own);
        }
    }
    return true;
}

SpectrumView Spectrometer::transformed(std::optional<fft::Chirp> chirp) {
    const std::span<std::complex<float>> input = samples_of(fftw_->input());
    const std::size_t first_index = bins_.first - static_cast<std::size_t>(origin_); // modulo the size
    powers_.assign(bins_.size(), 0);
    for (std::size_t first = 0; first < samples_.size(); first += size_) {
        const std::span own = std::span(samples_).subspan(first, size_);
        if (chirp)
            apply_chirp(*chirp, 0, own, fftw_->input());
        else
            std::ranges::copy(own, input.begin());
        for (std::size_t i = 0; i < window_.size(); ++i)
            input[i] *= window_[i];
        const std::span<const std::complex<float>> spectrum = fftw_->run();
        for (std::size_t i = 0; i < powers_.size(); ++i)
            powers_[i] += power_of(spectrum[(first_index + i) & (size_ - 1)]);
    }
    return {powers_, axes_.frequency_hz(subband_, bins_.first), axes_.bin_step_hz(subband_)};
}

SpectrumView Spectrometer::plain() {
    return fftw_ ? transformed({})
                 : SpectrumView{stored_, axes_.frequency_hz(subband_, 0), axes_.bin_step_hz(subband_)};
}

SpectrumView Spectrometer::following(double frequency_hz, double drift_hz_per_s) {
    if (!fftw_)
        return plain();
    // The signal is also moved to the middle of its bin, where none of it is lost.
    const double bin = bin_at(axes_, subband_, frequency_hz);
    const double fraction = bin - std::round(bin);
    const double crossed_bins = drift_hz_per_s * axes_.spectrum_s() / axes_.bin_step_hz(subband_);
    SpectrumView spectrum = transformed(
        fft::dechirp(crossed_bins / to_double(size_ * size_), (fraction - crossed_bins / 2) / to_double(size_)));
    spectrum.first_hz += fraction * spectrum.step_hz;
    return spectrum;
}

} // namespace ozma::pictures
