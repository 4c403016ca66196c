#include "pipeline/stream/axes.hpp"

#include "pipeline/number.hpp"

namespace ozma {

Axes::Axes(RecordingInfo info, std::size_t fft_size)
    : info_(std::move(info)), fft_size_(fft_size),
      zero_bin_(info_.sample_format.complex ? static_cast<std::size_t>(real(fft_size) * info_.share_below_zero) : 0) {}

double Axes::frequency_hz(std::size_t channel, std::size_t bin) const {
    if (!info_.center_frequency_hz)
        return (real(bin) - real(zero_bin_)) * bin_step_hz();
    const std::size_t channels = info_.channels() / info_.antennas;
    const double step_hz = info_.channel_step_hz.value_or(real(bins()) * std::abs(bin_step_hz()));
    const double channel_hz =
        *info_.center_frequency_hz + (real(channel % channels) - real(channels - 1) / 2) * step_hz;
    const double center_bin = info_.sample_format.complex ? real(zero_bin_) : real(bins()) / 2;
    return channel_hz + (real(bin) - center_bin) * bin_step_hz();
}

double Axes::bin_step_hz() const {
    return info_.sample_rate_hz / real(fft_size_) * (info_.lower_sideband && info_.center_frequency_hz ? -1 : 1);
}

double Axes::spectrum_s() const {
    return real(fft_size_) / info_.sample_rate_hz;
}

double Axes::center_time_s(std::uint64_t spectrum) const {
    return (real(spectrum) + 0.5) * spectrum_s();
}

} // namespace ozma
