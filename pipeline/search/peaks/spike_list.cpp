#include "pipeline/search/peaks/spike_list.hpp"

#include <algorithm>
#include <limits>
#include <tuple>

namespace ozma {
namespace {

// A signal near the limit may dip under it for a spectrum.
constexpr std::uint64_t max_spectrum_step = 2;

bool is_stronger(const Spike& first, const Spike& second) {
    const Crossing& a = first.peak;
    const Crossing& b = second.peak;
    return std::tie(b.sigma, a.subband, a.spectrum, a.bin) < std::tie(a.sigma, b.subband, b.spectrum, b.bin);
}

std::size_t bins_between(const Crossing& a, const Crossing& b) {
    return std::max(a.first_bin, b.first_bin) - std::min({a.end_bin, b.end_bin, std::max(a.first_bin, b.first_bin)});
}

std::size_t bins_between_round_the_ends(const Crossing& a, const Crossing& b, std::size_t wrap_bins) {
    return wrap_bins == 0 ? std::numeric_limits<std::size_t>::max()
                          : wrap_bins - std::max(a.end_bin, b.end_bin) + std::min(a.first_bin, b.first_bin);
}

// A drifting signal moves, from one spectrum to the next, about as far as it is wide.
std::size_t reach(const Crossing& earlier, const Crossing& later) {
    const std::size_t width = std::max(earlier.end_bin - earlier.first_bin, later.end_bin - later.first_bin);
    return (later.spectrum - earlier.spectrum) * (width + 1);
}

} // namespace

void SpikeList::add(const Crossing& crossing) {
    std::vector<Spike>& open = open_[crossing.subband];
    std::erase_if(open, [&](const Spike& spike) {
        const bool over = spike.latest.spectrum + max_spectrum_step < crossing.spectrum;
        if (over)
            close(spike);
        return over;
    });

    const auto continues = [&](const Crossing& earlier) {
        return std::min(bins_between(earlier, crossing), bins_between_round_the_ends(earlier, crossing, wrap_bins_)) <
               reach(earlier, crossing);
    };
    const auto nearest = std::ranges::min_element(open, {}, [&](const Spike& spike) {
        const std::size_t bin = spike.latest.bin;
        return std::pair(!continues(spike.latest), std::max(bin, crossing.bin) - std::min(bin, crossing.bin));
    });
    if (nearest == open.end() || !continues(nearest->latest)) {
        open.push_back({crossing, crossing, crossing.spectrum, crossing.first_bin, crossing.end_bin});
        return;
    }
    if (crossing.sigma > nearest->peak.sigma)
        nearest->peak = crossing;
    const std::size_t margin = reach(nearest->latest, crossing);
    if (crossing.first_bin < nearest->end_bin + margin && nearest->first_bin < crossing.end_bin + margin) {
        nearest->first_bin = std::min(nearest->first_bin, crossing.first_bin);
        nearest->end_bin = std::max(nearest->end_bin, crossing.end_bin);
    }
    nearest->latest = crossing;
}

void SpikeList::close(const Spike& spike) {
    closed_.push_back(spike);
    std::ranges::push_heap(closed_, is_stronger);
    if (closed_.size() > capacity_) {
        std::ranges::pop_heap(closed_, is_stronger);
        closed_.pop_back();
        overflowed_ = true;
    }
}

std::vector<std::vector<Spike>> SpikeList::finish() {
    for (const std::vector<Spike>& open : open_)
        for (const Spike& spike : open)
            close(spike);
    std::vector<std::vector<Spike>> by_subband(open_.size());
    for (const Spike& spike : closed_)
        by_subband[spike.peak.subband].push_back(spike);
    return by_subband;
}

} // namespace ozma
