#include "pipeline/search/peaks/spike_list.hpp"

#include <algorithm>
#include <tuple>

namespace ozma {
namespace {

constexpr std::size_t touching_bins = 2;

bool is_stronger(const Spike& a, const Spike& b) {
    return std::tie(b.peak.sigma, a.channel, a.spectrum, a.peak.bin) <
           std::tie(a.peak.sigma, b.channel, b.spectrum, b.peak.bin);
}

} // namespace

void SpikeList::add(const Crossing& crossing) {
    Channel& channel = channels_[crossing.channel];
    if (crossing.spectrum != channel.spectrum) {
        close(channel.previous);
        if (crossing.spectrum != channel.spectrum + 1)
            close(channel.current);
        std::swap(channel.previous, channel.current);
        channel.spectrum = crossing.spectrum;
    }

    std::vector<Crossing::Peak> peaks = crossing.peaks;
    std::ranges::stable_sort(peaks, std::greater{}, &Crossing::Peak::power);
    for (const Crossing::Peak& peak : peaks)
        continue_or_start(channel, crossing, peak);

    for (std::size_t i = 0; i < crossing.bins; ++i) {
        BinExcess& excess = channel.excess[crossing.first_bin + i];
        ++excess.spectra;
        excess.power.resize(crossing.excess.size() / crossing.bins);
        for (std::size_t p = 0; p < excess.power.size(); ++p)
            excess.power[p] += crossing.excess[p * crossing.bins + i];
    }
}

void SpikeList::continue_or_start(Channel& channel, const Crossing& crossing, const Crossing::Peak& peak) {
    const std::size_t first_bin = crossing.first_bin;
    const std::size_t end_bin = first_bin + crossing.bins;
    const auto distance = [&](const Track& track) {
        const bool touches = first_bin < track.end_bin + touching_bins && track.first_bin < end_bin + touching_bins;
        return std::pair(!touches, std::max(track.bin, peak.bin) - std::min(track.bin, peak.bin));
    };

    Spike spike{crossing.channel, peak, crossing.spectrum, 1, first_bin, end_bin};
    const auto nearest = std::ranges::min_element(channel.previous, {}, distance);
    if (nearest != channel.previous.end() && !distance(*nearest).first) {
        const Spike& earlier = nearest->spike;
        if (earlier.peak.sigma >= peak.sigma)
            spike = earlier;
        spike.spectra = earlier.spectra + 1;
        spike.first_bin = std::min(earlier.first_bin, first_bin);
        spike.end_bin = std::max(earlier.end_bin, end_bin);
        channel.previous.erase(nearest);
    }
    channel.current.push_back({spike, peak.bin, first_bin, end_bin});
}

void SpikeList::close(std::vector<Track>& tracks) {
    for (const Track& track : tracks) {
        closed_.push_back(track.spike);
        std::ranges::push_heap(closed_, is_stronger);
        if (closed_.size() > capacity_) {
            std::ranges::pop_heap(closed_, is_stronger);
            closed_.pop_back();
            overflowed_ = true;
        }
    }
    tracks.clear();
}

std::vector<std::vector<Spike>> SpikeList::finish() {
    for (Channel& channel : channels_) {
        close(channel.previous);
        close(channel.current);
    }
    std::vector<std::vector<Spike>> by_channel(channels_.size());
    for (const Spike& spike : closed_)
        by_channel[spike.channel].push_back(spike);
    return by_channel;
}

} // namespace ozma
