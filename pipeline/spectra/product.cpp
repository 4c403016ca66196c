#include "pipeline/spectra/product.hpp"

#include "pipeline/core/number.hpp"

#include <fmt/core.h>

namespace ozma {
namespace {

constexpr std::uint64_t max_columns = std::numeric_limits<std::int32_t>::max();
constexpr std::uint64_t max_span_per_spectrum = 100;

} // namespace

// Pulse tools expect a .fil file's frequencies to fall. An .h5 file keeps the order of the bins, because its readers
// look for 0 Hz in the middle one.
Product::Product(const ProductRequest& request, const Axes& lead, std::span<const std::size_t> subbands,
                 const Selection& selection)
    : request_(request), axes_(lead.recording(), choose_fft_size(lead.recording(), selection, request.fft_size),
                               {.time_s = selection.time_s}),
      bins_{0, axes_.bins()}, falling_(request.format == Format::fil || lead.bin_step_hz(subbands.front()) < 0) {
    const RecordingInfo& info = lead.recording();
    for (const std::size_t subband : subbands)
        channels_.push_back(lead.channel_of(subband));
    // Several coarse channels stay whole, since readers count on their being equal.
    if (channels_.size() == 1 && selection.frequency_hz)
        bins_ =
            Axes(info, axes_.fft_size(), {{{channels_[0], channels_[0] + 1}}, selection.time_s, selection.frequency_hz})
                .wanted_bins(channels_[0] % info.group_channels)
                .front();
    set_frequencies();

    header_.spectra = axes_.end_spectrum() / request.integration;
    header_.channels = channels_.size() * width();
    header_.coarse_bins = axes_.zero_bin() || channels_.size() > 1 ? width() : 0;
    header_.zero_in_middle = axes_.zero_bin() == bins_.first + width() / 2;
    header_.spectrum_s = axes_.spectrum_s() * to_double(request.integration);
    header_.start_mjd = info.start_time ? to_mjd(*info.start_time) + axes_.start_s() / 86400 : 0;
    header_.source = info.source;
    if (header_.spectra == 0)
        throw InputError(fmt::format("gives {} spectra, too few to sum {}; give a lower --integrate",
                                     axes_.end_spectrum(), request.integration));
    if (header_.channels > max_columns)
        throw InputError(fmt::format("would give {} channels, over the limit of {}; lower --fft-size", header_.channels,
                                     max_columns));
    if (axes_.end_spectrum() / max_span_per_spectrum > axes_.spectra())
        throw InputError(
            "its captures lie so far apart that the file would be all but empty; choose one with --time-range");
}

void Product::set_frequencies() {
    constexpr double tolerance = 1e-4; // headers round their sample times
    const RecordingInfo& info = axes_.recording();
    const std::size_t last = channels_.size() - 1;
    const bool known = info.center_frequency_hz.has_value();
    double step_hz = std::abs(axes_.channel_bin_step_hz(channels_[0])) * (falling_ ? -1 : 1);
    channels_reversed_ = last > 0 && (known && first_hz(last) < first_hz(0)) != falling_;

    if (known && last > 0) {
        const double spacing_hz = (first_hz(last) - first_hz(0)) / to_double(last);
        const double width_hz = std::abs(step_hz) * to_double(width());
        bool even = std::abs(std::abs(spacing_hz) - width_hz) < tolerance * width_hz;
        for (std::size_t index = 1; index <= last; ++index)
            even = even && is_reversed(index) == is_reversed(0) &&
                   std::abs(first_hz(index) - first_hz(0) - to_double(index) * spacing_hz) < tolerance * width_hz;
        if (!even)
            throw InputError(
                fmt::format("its channels do not lie side by side in one sideband, as a filterbank's must; "
                            "choose some that do, such as --channels {}",
                            info.antennas > 1 && info.channels() > info.antennas
                                ? fmt::format("0-{}", info.channels() / info.antennas - 1)
                                : "0"));
        step_hz = std::copysign(spacing_hz / to_double(width()), step_hz);
    }
    // With no sky frequency, the channels rise from the first one's baseband.
    const std::size_t first = channels_reversed_ ? last : 0;
    const double shift_hz = known ? axes_.runs().front().retune_hz : to_double(first * width()) * std::abs(step_hz);
    header_.first_mhz = (first_hz(first) + shift_hz) / 1e6;
    header_.step_mhz = step_hz / 1e6;
}

bool Product::is_reversed(std::size_t index) const {
    return (axes_.channel_bin_step_hz(channels_[index]) < 0) != falling_;
}

double Product::first_hz(std::size_t index) const {
    return axes_.channel_frequency_hz(channels_[index], is_reversed(index) ? bins_.end - 1 : bins_.first);
}

std::uint64_t Product::first_column(std::size_t index) const {
    return (channels_reversed_ ? channels_.size() - 1 - index : index) * width();
}

void Product::add(std::size_t index, std::span<const float> spectrum, std::span<float> columns) const {
    const std::span<const float> bins = spectrum.subspan(bins_.first, width());
    if (is_reversed(index))
        std::transform(columns.begin(), columns.end(), bins.rbegin(), columns.begin(), std::plus{});
    else
        std::transform(columns.begin(), columns.end(), bins.begin(), columns.begin(), std::plus{});
}

} // namespace ozma
