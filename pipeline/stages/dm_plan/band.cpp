#include "pipeline/stages/dm_plan/band.hpp"

#include "pipeline/core/number.hpp"

#include <fmt/core.h>

namespace ozma::dispersed {
namespace {

constexpr std::size_t max_channels = std::size_t{1} << 18;

double middle_delay_s(const Channel& channel) {
    return (delay_s(channel.first_hz) + delay_s(channel.first_hz + channel.width_hz)) / 2;
}

} // namespace

double Channel::middle_hz() const {
    return std::sqrt(dispersion_s_hz2 / middle_delay_s(*this));
}

Band::Band(const Axes& axes, const Axes::Run& run) {
    const RecordingInfo& info = axes.recording();
    const bool is_series = info.spectra && info.stored_channels() == 1; // no sweep is left in it
    if (!info.center_frequency_hz && !is_series)
        throw InputError("its sky frequency is unknown, and dispersion depends on it; give --center-frequency");
    stored = info.spectra.has_value();
    polarizations = info.polarizations;
    format = info.sample_format;
    fraction_below_zero = stored ? 0 : to_double(axes.zero_bin().value()) / to_double(axes.bins());
    sample_s = to_double(values_per_sample()) / info.sample_rate_hz;
    samples = run.samples / values_per_sample();

    for (std::size_t subband = run.lanes.first * info.group_channels; subband < run.lanes.end * info.group_channels;
         ++subband) {
        const double step_hz = axes.bin_step_hz(subband);
        if (!stored && !axes.wanted_bins(subband).empty())
            channels.push_back({subband, 0, axes.frequency_hz(subband, 0), step_hz * to_double(axes.bins())});
        for (const IndexRange& bins : axes.wanted_bins(subband))
            for (std::size_t bin = bins.first; stored && bin < bins.end; ++bin)
                channels.push_back({subband, bin, axes.frequency_hz(subband, bin) - step_hz / 2, step_hz});
        if (channels.size() > max_channels)
            throw InputError(fmt::format("has more than {} channels, too many for a pulse search; choose some with "
                                         "--frequency-range",
                                         max_channels));
    }
    if (!info.center_frequency_hz)
        return;
    for (const Channel& channel : channels)
        if (std::min(channel.first_hz, channel.first_hz + channel.width_hz) <= 0)
            throw InputError("its band reaches down to 0 Hz, where dispersion has no end; check --center-frequency");
    arrange();
}

Interval Band::frequencies_of(IndexRange some) const {
    const Channel& top = channels[some.first];
    const Channel& bottom = channels[some.end - 1];
    return {bottom.first_hz + std::min(bottom.width_hz, 0.0), top.first_hz + std::max(top.width_hz, 0.0)};
}

void Band::arrange() {
    std::ranges::stable_sort(channels, {}, middle_delay_s);
    for (Channel& channel : channels) {
        channel.sweep = std::abs(delay_s(channel.first_hz) - delay_s(channel.first_hz + channel.width_hz)) / sample_s;
        channel.delay = middle_delay_s(channel) / sample_s;
    }
    // Stored spectra's times go by their channels' centres, as other programs' do.
    const double reach = stored ? 0 : 0.5;
    const double first = channels.front().delay - reach * channels.front().sweep;
    sweep = channels.back().delay + reach * channels.back().sweep - first;
    const Channel& top = channels.front();
    top_hz = top.first_hz + top.width_hz / 2 + reach * std::abs(top.width_hz);
    for (Channel& channel : channels)
        channel.delay -= first + sweep / 2;
}

double Band::fraction_at(std::size_t bin, std::size_t bins) const {
    const double fraction = to_double(bin) / to_double(bins) + fraction_below_zero;
    return fraction - std::floor(fraction);
}

} // namespace ozma::dispersed
