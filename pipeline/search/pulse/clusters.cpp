#include "pipeline/search/pulse/clusters.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/stages/dedisperse/filters.hpp"

#include <map>

namespace ozma::pulse {
namespace {

constexpr std::size_t most_waiting = std::size_t{1} << 19;

// The predicted response is raised by this factor, since a pulse may have more energy than its best boxcar holds, and
// may fill only a part of the band.
constexpr double usual_margin = 4;
// A narrowband pulse stays as bright at DMs whose sweeps differ by up to this many widths.
constexpr double narrow_band_widths = 8;
// Coarse or clipped samples turn a bright pulse into harmonics, which last as long as its sweep.
constexpr double harmonics_share = 0.05;
// The filters' tails wrap round their frames.
constexpr double wrapped_share = 1e-3;

// A pulse is marked as undispersed if a member at a far lower DM reaches this fraction of its rank.
constexpr double nearly = 0.85;

struct Pulse {
    dispersed::Event event;
    double rank = 0;
    double margin = usual_margin; // grows if members are brighter than predicted
    // The members' total weight, and the weighted sums of their offsets from `event`.
    double weights = 1;
    double time = 0;
    double dm = 0;

    // A member's weight is its likelihood, tempered so that even a bright pulse is placed between its nearest trials.
    void take(const dispersed::Event& member, double its_rank) {
        const double weight = std::exp((its_rank * its_rank - rank * rank) / std::max(4.0, rank * rank / 20));
        event.undispersed = event.undispersed || (its_rank > nearly * rank && member.dm < event.dm / 4);
        weights += weight;
        time += weight * (member.time - event.time);
        dm += weight * (member.dm - event.dm);
    }
};

// Predicts how much of a pulse's energy shows in an event at another DM, time and width.
class Shadows {
public:
    explicit Shadows(const dispersed::DmPlan& plan) : plan_(plan) {}

    // The fraction of a pulse's energy that an event would hold, if the pulse had a flat spectrum and their sweeps
    // crossed.
    [[nodiscard]] double even_share(const dispersed::Event& pulse, const dispersed::Event& event) const {
        return std::min(1.0, (pulse.width + event.width) / (pulse.width + sweep(pulse.dm - event.dm)));
    }

    // Samples by which their sweeps miss each other.
    [[nodiscard]] double gap(const dispersed::Event& pulse, const dispersed::Event& event) const {
        const double apart = sweep(pulse.dm - event.dm);
        const double in_channel =
            plan_.band.stored ? std::abs(pulse.dm - plan_.channel_dm) * plan_.band.channels.back().sweep : 0;
        return std::abs(pulse.time - event.time) -
               (apart / 2 + std::sqrt(apart) + 1.5 * pulse.width + event.width / 2 + in_channel + 2);
    }

    [[nodiscard]] double energy(const Pulse& pulse, const dispersed::Event& event) const {
        const dispersed::Event& own = pulse.event;
        double share = pulse.margin * even_share(own, event);
        if (const double miss = gap(own, event); miss > 0) { // tails, of the pulse and of the filters
            const double scale = own.width + std::sqrt(sweep(own.dm - event.dm));
            share *= 0.1 * std::pow(scale / (scale + miss), 2);
        } else if (sweep(own.dm - event.dm) < narrow_band_widths * (own.width + event.width)) {
            share = std::max(share, 1.0);
        }
        const double distance = std::abs(own.time - event.time) - (own.width + event.width) / 2;
        if (may_clip(own) && distance < (sweep(own.dm) + sweep(event.dm)) / 2)
            share = std::max(share, harmonics_share);
        else if (plan_.coherent && distance < sweep(plan_.largest_dm()) + to_double(plan_.coherent->size))
            share = std::max(share, wrapped_share);
        return share * own.energy;
    }

    // How far in time the response of a pulse of this width can reach.
    [[nodiscard]] double reach(double width) const {
        return 2 * sweep(plan_.largest_dm()) + 32 * width + (plan_.coherent ? to_double(plan_.coherent->size) : 0);
    }

private:
    // Whether the pulse was bright enough, while still dispersed, to clip the samples.
    [[nodiscard]] bool may_clip(const dispersed::Event& pulse) const {
        const unsigned bits = plan_.band.format.bits;
        const double linear_power = bits <= 2 ? 0.1 : (bits <= 4 ? 1 : 4);
        return plan_.coherent && bits < 32 &&
               pulse.energy * to_double(plan_.band.channels.size()) > linear_power * (sweep(pulse.dm) + pulse.width);
    }
    [[nodiscard]] double sweep(double dm) const { return std::abs(dm) * plan_.band.sweep; }

    const dispersed::DmPlan& plan_;
};

} // namespace

void Clusters::add(std::span<const dispersed::Event> events) {
    events_.insert(events_.end(), events.begin(), events.end());
    if (events_.size() > pulses_ + most_waiting)
        absorb();
}

std::vector<dispersed::Event> Clusters::finish() {
    absorb();
    return std::move(events_);
}

void Clusters::absorb() {
    std::vector<std::pair<double, std::size_t>> order;
    for (std::size_t i = 0; i < events_.size(); ++i)
        order.emplace_back(-dispersed::rank_of(events_[i].gamma_shape, events_[i].ratio()), i);
    std::ranges::sort(order);

    const Shadows shadows(plan_);
    std::vector<Pulse> pulses;
    std::multimap<double, std::size_t> by_time;
    double widest = 0;
    for (const auto& [rank, index] : order) {
        const dispersed::Event& event = events_[index];
        const double reach = shadows.reach(widest) + event.width;
        const double surplus = event.energy - event.least_energy;
        double shade = 0;
        double deepest = 0;
        Pulse* source = nullptr;
        for (auto near = by_time.lower_bound(event.time - reach);
             near != by_time.end() && near->first < event.time + reach && shade <= surplus; ++near) {
            const double energy = shadows.energy(pulses[near->second], event);
            shade += energy;
            if (energy > deepest)
                std::tie(deepest, source) = std::pair(energy, &pulses[near->second]);
        }
        if (source != nullptr && shade > surplus) {
            source->event.members += event.members;
            const double share = shadows.even_share(source->event, event);
            if (deepest > surplus && shadows.gap(source->event, event) <= 0) {
                source->margin = std::max(source->margin, 2 * surplus / (source->event.energy * share));
                source->take(event, -rank);
            }
        } else if (pulses.size() < most_) {
            by_time.emplace(event.time, pulses.size());
            pulses.push_back({event, -rank});
            widest = std::max(widest, event.width);
        } else {
            overflowed_ = true;
            break;
        }
    }
    events_.clear();
    for (const Pulse& pulse : pulses) {
        dispersed::Event& event = events_.emplace_back(pulse.event);
        event.time += pulse.time / pulse.weights;
        event.dm += pulse.dm / pulse.weights;
    }
    pulses_ = events_.size();
}

} // namespace ozma::pulse
