#include "pipeline/search/pulse/clusters.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/stages/dedisperse/filters.hpp"

#include <map>

namespace ozma::pulse {
namespace {

constexpr std::size_t max_waiting = std::size_t{1} << 19;
// So many of the pulses near an event are tried even if fewer explain it, or a faint one would take a bright one's
// events.
constexpr std::size_t fewest_asked = 8;

// The predicted response is raised by this factor, since a pulse may have more energy than its best boxcar holds, and
// may fill only a part of the band.
constexpr double default_margin = 4;
// A narrowband pulse stays as bright at DMs whose sweeps differ by up to this many widths.
constexpr double narrow_band_widths = 8;
// Coarse or clipped samples turn a bright pulse into harmonics, which last as long as its sweep.
constexpr double harmonics_fraction = 0.05;
// The filters' tails wrap round their frames.
constexpr double wrapped_fraction = 1e-3;

// A pulse is marked as undispersed if a member at a far lower DM reaches this fraction of its rank, unless its fitted
// DM is so many errors above 0.
constexpr double undispersed_rank_fraction = 0.85;
constexpr double firm_dm_errors = 10;

struct Cluster {
    dispersed::Event event;
    dispersed::Leader leader;
    double rank = 0;
    double margin = default_margin; // grows if members are brighter than predicted
    // The members' total weight, and the weighted sums of their offsets from `event`.
    double weights = 1;
    double time = 0;
    double dm = 0;

    // A member's weight is its likelihood, tempered so that even a bright pulse is placed between its nearest trials.
    void take(const dispersed::Event& member, double its_rank) {
        const double weight = std::exp((its_rank * its_rank - rank * rank) / std::max(4.0, rank * rank / 20));
        const bool is_dm_firm = event.fit && event.fit->dm > firm_dm_errors * event.fit->dm_error;
        event.undispersed =
            event.undispersed || (!is_dm_firm && member.band_fraction >= event.band_fraction &&
                                  its_rank > undispersed_rank_fraction * rank && member.dm < event.dm / 4);
        weights += weight;
        time += weight * (member.time - event.time);
        dm += weight * (member.dm - event.dm);
    }
};

// Predicts how much of a pulse's energy shows in an event at another DM, time and width.
class PulseResponse {
public:
    explicit PulseResponse(const dispersed::DmPlan& plan) : plan_(plan) {}

    // The fraction of a flat-spectrum pulse's energy that an event would hold, if their sweeps crossed.
    [[nodiscard]] double even_fraction(const dispersed::Event& pulse, const dispersed::Event& event) const {
        return std::min(1.0, (pulse.width + event.width) / (pulse.width + shared_sweep(pulse, event)));
    }

    // Samples by which their sweeps miss each other.
    [[nodiscard]] double gap(const dispersed::Event& pulse, const dispersed::Event& event) const {
        const double apart = sweep(pulse.dm - event.dm);
        const double in_channel =
            plan_.band.stored ? std::abs(pulse.dm - plan_.channel_dm) * plan_.band.channels.back().sweep : 0;
        const double flank = stands_alone(event) ? pulse.width : 1.5 * pulse.width + in_channel + 2;
        return std::abs(pulse.time - event.time) - (apart / 2 + std::sqrt(apart) + flank + event.width / 2);
    }

    [[nodiscard]] double energy(const Cluster& pulse, const dispersed::Event& event) const {
        const dispersed::Event& own = pulse.event;
        double fraction = pulse.margin * even_fraction(own, event);
        if (const double miss = gap(own, event); miss > 0) { // tails, of the pulse and of the filters
            const double scale = own.width + std::sqrt(sweep(own.dm - event.dm));
            fraction *= stands_alone(event) ? 0 : 0.1 * std::pow(scale / (scale + miss), 2);
        } else if (shared_sweep(own, event) < narrow_band_widths * (own.width + event.width)) {
            fraction = std::max(fraction, 1.0);
        }
        const double distance = std::abs(own.time - event.time) - (own.width + event.width) / 2;
        if (may_clip(own) && distance < (sweep(own.dm) + sweep(event.dm)) / 2)
            fraction = std::max(fraction, harmonics_fraction);
        else if (plan_.coherent && distance < sweep(plan_.largest_dm()) + to_double(plan_.coherent->size))
            fraction = std::max(fraction, wrapped_fraction);
        return fraction * own.energy * std::sqrt(own.band_fraction / event.band_fraction);
    }

    // How far in time the response of a pulse of this width can reach.
    [[nodiscard]] double reach(double width) const {
        return 2 * sweep(plan_.largest_dm()) + 32 * width + (plan_.coherent ? to_double(plan_.coherent->size) : 0);
    }

private:
    // Whether an event is no part of any pulse's flanks or tails. In voltages, the filters' tails have peaks.
    [[nodiscard]] bool stands_alone(const dispersed::Event& event) const { return event.isolated && plan_.band.stored; }
    // Whether the pulse was bright enough, while still dispersed, to clip the samples.
    [[nodiscard]] bool may_clip(const dispersed::Event& pulse) const {
        const unsigned bits = plan_.band.format.bits;
        const double linear_power = bits <= 2 ? 0.1 : (bits <= 4 ? 1 : 4);
        return plan_.coherent && bits < 32 &&
               pulse.energy * to_double(plan_.band.channels.size()) > linear_power * (sweep(pulse.dm) + pulse.width);
    }
    [[nodiscard]] double sweep(double dm) const { return std::abs(dm) * plan_.band.sweep; }
    // By how much their sweeps differ across the narrower of their bands.
    [[nodiscard]] double shared_sweep(const dispersed::Event& pulse, const dispersed::Event& event) const {
        return sweep(pulse.dm - event.dm) * std::min(pulse.band_fraction, event.band_fraction);
    }

    const dispersed::DmPlan& plan_;
};

// Returns one more than `most` if there are too many. Masked bursts are in no series, so they explain no other event,
// and they are the first to be left out.
std::vector<Cluster> clustered(std::span<const dispersed::Event> events, const dispersed::DmPlan& plan,
                               std::size_t most) {
    std::vector<std::pair<double, std::size_t>> order;
    for (std::size_t i = 0; i < events.size(); ++i)
        order.emplace_back(-dispersed::rank_of(events[i].gamma_shape, events[i].ratio()), i);
    std::ranges::sort(order);
    std::stable_partition(order.begin(), order.end(), [&](const auto& one) { return !events[one.second].masked; });

    const PulseResponse response(plan);
    std::vector<Cluster> pulses;
    std::multimap<double, std::size_t> by_time;
    double widest = 0;
    for (const auto& [rank, index] : order) {
        const dispersed::Event& event = events[index];
        const double reach = response.reach(widest) + event.width;
        const double surplus = event.energy - event.threshold_energy;
        double explained = 0;
        double largest = 0;
        Cluster* parent = nullptr;
        std::size_t asked = 0;
        for (auto near = by_time.lower_bound(event.time - reach);
             !event.masked && near != by_time.end() && near->first < event.time + reach &&
             (explained <= surplus || asked < fewest_asked);
             ++near, ++asked) {
            const double energy = response.energy(pulses[near->second], event);
            explained += energy;
            if (energy > largest)
                std::tie(largest, parent) = std::pair(energy, &pulses[near->second]);
        }
        if (parent != nullptr && explained > surplus) {
            parent->event.members += event.members;
            parent->leader.members.push_back(index);
            const double fraction = response.even_fraction(parent->event, event);
            if (largest > surplus && response.gap(parent->event, event) <= 0) {
                parent->margin = std::max(parent->margin, 2 * surplus / (parent->event.energy * fraction));
                parent->take(event, -rank);
            }
            continue;
        }
        dispersed::Event& own = pulses.emplace_back(Cluster{event, {index}, -rank}).event;
        if (own.fit && std::isfinite(own.fit->dm_error))
            std::tie(own.time, own.dm) = std::pair(own.fit->time, own.fit->dm);
        if (!own.masked)
            by_time.emplace(own.time, pulses.size() - 1);
        widest = std::max(widest, own.width);
        if (pulses.size() > most)
            break;
    }
    return pulses;
}

// A very bright pulse in voltages rings at the edges of its band. That is masked as bursts, which are not signals.
void drop_ringing(std::vector<Cluster>& pulses, const dispersed::DmPlan& plan) {
    constexpr double ringing_rank = 25;
    std::vector<dispersed::Event> bright;
    for (const Cluster& pulse : pulses)
        if (plan.coherent && pulse.rank > ringing_rank && !pulse.event.masked && !pulse.event.undispersed)
            bright.push_back(pulse.event);
    std::erase_if(pulses, [&](const Cluster& burst) {
        return burst.event.masked && std::ranges::any_of(bright, [&](const dispersed::Event& pulse) {
                   return std::abs(burst.event.time - pulse.time) <
                          2 * std::abs(pulse.dm) * plan.band.sweep + pulse.width;
               });
    });
}

} // namespace

std::vector<dispersed::Leader> leaders_among(std::span<const dispersed::Event> events, const dispersed::DmPlan& plan) {
    constexpr std::size_t most = 255; // which bounds the time of fitting, in a band that is full of interference
    std::vector<dispersed::Leader> leaders;
    for (Cluster& cluster : clustered(events, plan, most))
        leaders.push_back(std::move(cluster.leader));
    return leaders;
}

void Clusters::add(std::span<const dispersed::Event> events) {
    events_.insert(events_.end(), events.begin(), events.end());
    if (events_.size() > pulses_ + max_waiting)
        absorb();
}

std::vector<dispersed::Event> Clusters::finish() {
    absorb();
    return std::move(events_);
}

void Clusters::absorb() {
    std::vector<Cluster> pulses = clustered(events_, plan_, max_pulses_);
    overflowed_ = overflowed_ || pulses.size() > max_pulses_;
    pulses.resize(std::min(pulses.size(), max_pulses_));
    drop_ringing(pulses, plan_);
    events_.clear();
    for (const Cluster& pulse : pulses) {
        dispersed::Event& event = events_.emplace_back(pulse.event);
        event.time += pulse.time / pulse.weights;
        event.dm += pulse.dm / pulse.weights;
    }
    pulses_ = events_.size();
}

} // namespace ozma::pulse
