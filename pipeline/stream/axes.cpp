#include "pipeline/stream/axes.hpp"

#include "pipeline/core/number.hpp"

#include <fmt/core.h>

#include <bit>
#include <map>

namespace ozma {
namespace {

std::size_t zero_bin_of(const RecordingInfo& info, std::size_t fft_size) {
    if (info.spectra)
        return info.spectra->bins / 2;
    const double fraction = info.swap_iq ? 1 - info.fraction_below_zero : info.fraction_below_zero;
    return info.sample_format.complex ? static_cast<std::size_t>(to_double(fft_size) * fraction) : 0;
}

void check_channels(const RecordingInfo& info, const Selection& selection) {
    for (const IndexRange& range : selection.channels)
        if (range.end > info.channels())
            throw InputError(
                fmt::format("has no {}channel {}: the last is {}; {}", info.spectra ? "coarse " : "", range.end - 1,
                            info.channels() - 1,
                            info.spectra ? "choose fine channels with --frequency-range" : "check --channels"));
}

} // namespace

Axes::Axes(RecordingInfo info, std::size_t fft_size, const Selection& selection)
    : info_(std::move(info)), fft_size_(fft_size),
      bins_(info_.spectra ? info_.spectra->bins : fft_size * info_.sample_format.parts() / 2),
      zero_bin_(zero_bin_of(info_, fft_size)), mask_is_idle_(!selection.mask_hz.empty()) {
    check_channels(info_, selection);
    std::map<double, Lane> tunings;
    for (const Stretch& stretch : select_stretches(info_, selection)) {
        const double by_time =
            runs_.empty() ? 0 : std::min(std::round((stretch.start_s - start_s()) / spectrum_s()), 0x1p52);
        const std::uint64_t first = runs_.empty() ? 0 : std::max(end_spectrum(), static_cast<std::uint64_t>(by_time));
        const Run& run = runs_.emplace_back(Run{stretch, first, stretch.samples / fft_size, {}});
        spectra_ += run.spectra;
        if (run.spectra > 0)
            tunings.try_emplace(run.retune_hz, Lane{0, run.retune_hz, run.start_s, 0}).first->second.spectra +=
                run.spectra;
    }
    if (tunings.empty())
        throw InputError("holds too few samples for a spectrum");
    if (tunings.size() * info_.channels() > max_streams)
        throw InputError(
            fmt::format("its {} tunings make more than {} channels in all; search a part with --time-range",
                        tunings.size(), max_streams));

    std::map<double, IndexRange> lanes;
    for (const auto& [retune_hz, tuning] : tunings)
        lanes[retune_hz] = add_lanes(tuning, selection);
    for (Run& run : runs_)
        run.lanes = lanes[run.retune_hz];
    if (lanes_.empty()) {
        const auto [low, high] = std::minmax({channel_frequency_hz(0, 0), channel_frequency_hz(0, bins_ - 1),
                                              channel_frequency_hz(info_.channels() - 1, 0),
                                              channel_frequency_hz(info_.channels() - 1, bins_ - 1)});
        throw InputError(
            fmt::format("the selection and the mask leave nothing of its band, which runs from {:.10g} to {:.10g} Hz",
                        low + tunings.begin()->first, high + tunings.rbegin()->first));
    }
}

IndexRange Axes::add_lanes(const Lane& tuning, const Selection& selection) {
    const std::size_t first_lane = lanes_.size();
    for (Lane lane = tuning; lane.channel_group < info_.channel_groups; ++lane.channel_group) {
        std::vector<std::vector<IndexRange>> wanted;
        for (std::size_t i = 0; i < info_.group_channels; ++i)
            wanted.push_back(select_bins(lane.channel_group * info_.group_channels + i, lane.retune_hz, selection));
        if (std::ranges::all_of(wanted, &std::vector<IndexRange>::empty))
            continue;
        lanes_.push_back(lane);
        wanted_bins_.insert(wanted_bins_.end(), wanted.begin(), wanted.end());
    }
    return {first_lane, lanes_.size()};
}

// The bins that hold any part of the interval.
IndexRange Axes::bins_in(std::size_t channel, double retune_hz, Interval hz) const {
    const auto bin_at = [&](double at_hz) {
        return std::round((at_hz - retune_hz - channel_frequency_hz(channel, 0)) / channel_bin_step_hz(channel));
    };
    const auto [first, last] = std::minmax({bin_at(hz.low), bin_at(hz.high)});
    return {static_cast<std::size_t>(std::clamp(first, 0.0, to_double(bins_))),
            static_cast<std::size_t>(std::clamp(last + 1, 0.0, to_double(bins_)))};
}

std::vector<IndexRange> Axes::select_bins(std::size_t channel, double retune_hz, const Selection& selection) {
    const auto holds_channel = [&](IndexRange range) { return range.first <= channel && channel < range.end; };
    if (!selection.channels.empty() && std::ranges::none_of(selection.channels, holds_channel))
        return {};
    IndexRange rest =
        selection.frequency_hz ? bins_in(channel, retune_hz, *selection.frequency_hz) : IndexRange{0, bins_};
    std::vector<IndexRange> masks;
    for (const Interval& hz : selection.mask_hz)
        if (const IndexRange mask = bins_in(channel, retune_hz, hz);
            std::max(mask.first, rest.first) < std::min(mask.end, rest.end))
            masks.push_back(mask);
    mask_is_idle_ = mask_is_idle_ && masks.empty();
    std::ranges::sort(masks, {}, &IndexRange::first);

    std::vector<IndexRange> wanted;
    for (const IndexRange& mask : masks) {
        if (rest.first < mask.first)
            wanted.push_back({rest.first, mask.first});
        rest.first = std::max(rest.first, mask.end);
    }
    if (rest.first < rest.end)
        wanted.push_back(rest);
    return wanted;
}

bool Axes::is_wanted(std::size_t subband, std::size_t bin) const {
    const auto range = std::ranges::upper_bound(wanted_bins_[subband], bin, {}, &IndexRange::end);
    return range != wanted_bins_[subband].end() && range->first <= bin;
}

double Axes::fraction_in_short_runs() const {
    double all = 0;
    double in_short = 0;
    for (const Run& run : runs_) {
        all += to_double(run.samples);
        in_short += run.spectra == 0 ? to_double(run.samples) : 0;
    }
    return in_short / all;
}

std::optional<std::size_t> Axes::zero_bin() const {
    return info_.spectra && !info_.spectra->zero_in_middle ? std::nullopt : std::optional(zero_bin_);
}

fft::Transform Axes::transform(std::vector<float> window) const {
    return {info_.spectra ? bins_ : fft_size_, info_.sample_format, info_.group_streams(), std::move(window)};
}

std::optional<std::size_t> Axes::lane_like(const Lane& other) const {
    const auto key = [](const Lane& lane) { return std::pair(lane.retune_hz, lane.channel_group); };
    const auto lane = std::ranges::lower_bound(lanes_, key(other), {}, key);
    if (lane == lanes_.end() || key(*lane) != key(other))
        return std::nullopt;
    return lane - lanes_.begin();
}

std::size_t Axes::channel_of(std::size_t subband) const {
    return lane_of(subband).channel_group * info_.group_channels + subband % info_.group_channels;
}

double Axes::frequency_hz(std::size_t subband, std::size_t bin) const {
    return channel_frequency_hz(channel_of(subband), bin) + lane_of(subband).retune_hz;
}

double Axes::channel_frequency_hz(std::size_t channel, std::size_t bin) const {
    const double step_hz = channel_bin_step_hz(channel);
    if (!info_.center_frequency_hz)
        return (to_double(bin) - to_double(zero_bin_)) * step_hz;

    const std::size_t channels = info_.channels() / info_.antennas;
    const bool falling = std::ranges::count(info_.sidebands, Sideband::upper) == 0;
    const double channel_step_hz = info_.channel_step_hz.value_or(
        info_.sample_rate_hz * to_double(info_.sample_format.parts()) / 2 * (falling ? -1 : 1));
    const double channel_hz = info_.channel_frequencies_hz.empty()
                                  ? *info_.center_frequency_hz +
                                        (to_double(channel % channels) - to_double(channels - 1) / 2) * channel_step_hz
                                  : info_.channel_frequencies_hz[channel];
    double center_bin = to_double(zero_bin_);
    if (info_.spectra)
        center_bin = to_double(bins_ - 1) / 2;
    else if (!info_.sample_format.complex && !info_.real_band_from_center)
        center_bin = to_double(fft_size_) / 4;
    return channel_hz + (to_double(bin) - center_bin) * step_hz;
}

double Axes::channel_bin_step_hz(std::size_t channel) const {
    if (info_.spectra)
        return info_.spectra->bin_step_hz;
    const bool lower =
        info_.center_frequency_hz && info_.sidebands[channel % info_.sidebands.size()] == Sideband::lower;
    return info_.sample_rate_hz / to_double(fft_size_) * (lower != info_.swap_iq ? -1 : 1);
}

double Axes::spectrum_s() const {
    return to_double(fft_size_) / info_.sample_rate_hz;
}

const Axes::Run& Axes::run_of(std::uint64_t spectrum) const {
    return *(std::ranges::upper_bound(runs_, spectrum, {}, &Run::first_spectrum) - 1);
}

double Axes::center_time_s(std::uint64_t spectrum) const {
    const Run& run = run_of(spectrum);
    return run.start_s + (to_double(spectrum - run.first_spectrum) + 0.5) * spectrum_s();
}

std::uint64_t Axes::first_sample_of(std::uint64_t spectrum) const {
    const Run& run = run_of(spectrum);
    return run.first_sample + (spectrum - run.first_spectrum) * fft_size_;
}

std::uint64_t Axes::samples() const {
    std::uint64_t spectra = 0;
    for (const Lane& lane : lanes_)
        spectra += lane.spectra;
    return spectra * fft_size_ * (info_.step_bits() / info_.sample_format.sample_bits());
}

std::uint64_t Axes::bytes() const {
    return samples() * info_.sample_format.parts() * info_.bits() / 8;
}

std::size_t choose_fft_size(const RecordingInfo& info, const Selection& selection, std::optional<std::size_t> asked) {
    std::vector<Stretch> stretches = select_stretches(info, selection);
    std::ranges::sort(stretches, std::greater{}, &Stretch::samples);
    const std::uint64_t longest = stretches.empty() ? 0 : stretches.front().samples;
    if (longest < (info.spectra ? 1 : fft::min_size))
        throw InputError(info.warnings.empty() || info.samples > longest
                             ? "holds too few samples for a spectrum"
                             : "is cut short, and holds no complete block of samples");
    if (info.spectra && asked.value_or(1) != 1)
        throw InputError("holds spectra already; leave out --fft-size");
    if (asked.value_or(0) > longest)
        throw InputError(fmt::format("has {} samples{}, too few for an FFT of {}; give --fft-size {} or less", longest,
                                     longest < info.samples ? " in one stretch" : "", *asked, std::bit_floor(longest)));
    if (info.spectra || asked)
        return asked.value_or(1);

    // The captures that hold most of the samples must each fill a spectrum.
    constexpr double most = 0.9;
    double left = 0;
    for (const Stretch& stretch : stretches)
        left += most * to_double(stretch.samples);
    const auto shortest = std::ranges::find_if(
        stretches, [&](const Stretch& stretch) { return (left -= to_double(stretch.samples)) <= 0; });
    return std::bit_floor(std::clamp<std::uint64_t>(shortest->samples, fft::min_size, default_fft_size));
}

void check_window(const RecordingInfo& info, Window window) {
    if (info.spectra && window != Window::none)
        throw InputError("holds spectra already; leave out --window");
}

} // namespace ozma
