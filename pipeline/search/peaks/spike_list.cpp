#include "pipeline/search/peaks/spike_list.hpp"

#include <algorithm>
#include <limits>
#include <tuple>
#include <utility>

namespace ozma::peaks {
namespace {

// A signal near the limit may dip under it for a spectrum.
constexpr std::uint64_t max_spectrum_step = 2;

bool is_stronger(const Spike& first, const Spike& second) {
    const SpikeCrossing& a = first.peak;
    const SpikeCrossing& b = second.peak;
    return std::tie(b.sigma, a.subband, a.spectrum, a.bin) < std::tie(a.sigma, b.subband, b.spectrum, b.bin);
}

std::size_t bins_between(const SpikeCrossing& a, const SpikeCrossing& b) {
    return std::max(a.first_bin, b.first_bin) - std::min({a.end_bin, b.end_bin, std::max(a.first_bin, b.first_bin)});
}

std::size_t bins_between_round_the_ends(const SpikeCrossing& a, const SpikeCrossing& b, std::size_t wrap_bins) {
    return wrap_bins == 0 ? std::numeric_limits<std::size_t>::max()
                          : wrap_bins - std::max(a.end_bin, b.end_bin) + std::min(a.first_bin, b.first_bin);
}

std::size_t width_of(const SpikeCrossing& crossing) {
    return crossing.end_bin - crossing.first_bin;
}

// A drifting signal moves, from one spectrum to the next, about as far as it is wide.
std::size_t reach(const SpikeCrossing& earlier, const SpikeCrossing& later) {
    return (later.spectrum - earlier.spectrum) * (std::max(width_of(earlier), width_of(later)) + 1);
}

} // namespace

void SpikeList::move_to(std::size_t subband, std::uint64_t spectrum) {
    std::vector<Spike>& open = open_[subband];
    std::erase_if(open, [&](const Spike& spike) {
        const bool over = spike.latest.spectrum + max_spectrum_step < spectrum;
        if (over)
            close(spike);
        return over;
    });
    earlier_ = Earlier{subband, spectrum};
    for (std::size_t index = 0; index < open.size(); ++index) {
        earlier_->by_bin.emplace_back(open[index].latest.bin, index);
        earlier_->widest = std::max(earlier_->widest, width_of(open[index].latest));
    }
    std::ranges::sort(earlier_->by_bin);
}

// The open spike that a crossing continues, if any: the nearest within reach, or the oldest in a tie.
Spike* SpikeList::continued_by(const SpikeCrossing& crossing) {
    std::vector<Spike>& open = open_[crossing.subband];
    const std::size_t bin = crossing.bin;
    std::pair nearest(std::numeric_limits<std::size_t>::max(), open.size()); // its distance and index
    const auto look_in = [&](std::size_t low, std::size_t high) {
        for (auto next = std::ranges::lower_bound(earlier_->by_bin, std::pair(low, std::size_t{0}));
             next != earlier_->by_bin.end() && next->first <= high; ++next)
            if (const SpikeCrossing& other = open[next->second].latest;
                std::min(bins_between(other, crossing), bins_between_round_the_ends(other, crossing, wrap_bins_)) <
                reach(other, crossing))
                nearest = std::min(nearest, {std::max(other.bin, bin) - std::min(other.bin, bin), next->second});
    };
    // The longest reach, and a width for each of the two.
    const std::size_t far = (max_spectrum_step + 2) * (std::max(earlier_->widest, width_of(crossing)) + 1);
    look_in(bin - std::min(bin, far), bin + far);
    if (wrap_bins_ > 0 && std::min(bin, wrap_bins_ - bin) < far) {
        look_in(0, far);
        look_in(wrap_bins_ - std::min(wrap_bins_, far), wrap_bins_);
    }
    return nearest.second < open.size() ? &open[nearest.second] : nullptr;
}

void SpikeList::add(const SpikeCrossing& crossing) {
    if (!earlier_ || earlier_->subband != crossing.subband || earlier_->spectrum != crossing.spectrum)
        move_to(crossing.subband, crossing.spectrum);
    Spike* const nearest = continued_by(crossing);
    if (nearest == nullptr) {
        open_[crossing.subband].push_back(
            {crossing, crossing, crossing.spectrum, crossing.first_bin, crossing.end_bin});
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

std::vector<std::vector<Spike>> SpikeList::finish(const std::function<bool(std::size_t subband)>& ends) {
    for (std::size_t subband = 0; subband < open_.size(); ++subband)
        if (ends(subband))
            for (const Spike& spike : std::exchange(open_[subband], {}))
                close(spike);
    earlier_.reset();
    std::vector<std::vector<Spike>> by_subband(open_.size());
    for (const Spike& spike : closed_)
        if (ends(spike.peak.subband))
            by_subband[spike.peak.subband].push_back(spike);
    std::erase_if(closed_, [&](const Spike& spike) { return ends(spike.peak.subband); });
    std::ranges::make_heap(closed_, is_stronger);
    return by_subband;
}

void SpikeList::store(State& state) {
    const std::size_t subbands = open_.size();
    state("overflowed", overflowed_)("open", open_)("closed", closed_);
    require_valid(open_.size() == subbands);
    earlier_.reset();
}

} // namespace ozma::peaks
