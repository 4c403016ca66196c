#include "pipeline/cadence/cadence.hpp"

#include "pipeline/cadence/sightings.hpp"
#include "pipeline/core/statistics.hpp"

#include <fmt/format.h>

namespace ozma {
namespace {

using cadence::Chain;
using cadence::Link;
using cadence::ScanTracks;
using cadence::Sighting;
using cadence::Wanderer;

// Noise may veto a true signal with this chance through any one OFF scan, and again through all of them together.
constexpr double veto_chance = 2e-4;
// A wanderer's straight tracks hold only a part of its power.
constexpr double faintest_wanderer = 0.2; // of its S/N in the ON scans
constexpr double like_strength = 2;       // a ratio of S/N

// A chain, and what the other scans show of it.
struct Signal {
    Chain chain;
    Event event;
    Interval on_snr;                   // the lowest and the highest of its tracks'
    std::vector<Sighting> sightings{}; // [scan]

    [[nodiscard]] const Link* link_in(std::size_t scan) const {
        const auto link = std::ranges::find(chain.links, scan, &Link::scan);
        return link == chain.links.end() ? nullptr : &*link;
    }
};

// A curve may stand still for one scan. Where it leaves a straight track, its power along that comes and goes.
bool is_caused_by_bend(Flag flag, const ScanTracks& scan, std::optional<double> bend_hz_per_s2) {
    const drift::Outcome& search = scan.scan().search;
    const double sag_hz = std::abs(bend_hz_per_s2.value_or(0)) * search.duration_s * search.duration_s / 8;
    return bend_hz_per_s2 && (flag == Flag::zero_drift || (flag == Flag::rfi && sag_hz > search.resolution_hz / 2));
}

Candidate candidate_of(std::span<const ScanTracks> scans, const Chain& chain, std::optional<double> bend_hz_per_s2) {
    const auto [front, back] = std::pair(chain.links.front(), chain.links.back());
    const cadence::TrackLine first = scans[front.scan].line(front.track);
    const cadence::TrackLine last = scans[back.scan].line(back.track);
    Candidate event = scans[front.scan].candidate(front.track);
    const auto first_on = std::ranges::find_if(scans, [](const ScanTracks& scan) { return scan.scan().on; });
    event.time_s += seconds_between(first_on->scan().start_time, scans[front.scan].scan().start_time);
    if (chain.links.size() > 1) {
        event.drift_hz_per_s = (last.frequency_hz - first.frequency_hz) / (last.time_s - first.time_s);
        event.frequency_hz = predict(scans, chain, first.time_s - *event.width_s / 2).line.frequency_hz;
        event.width_s =
            (*event.width_s + *scans[back.scan].candidate(back.track).width_s) / 2 + last.time_s - first.time_s;
    }
    event.flags.clear();
    for (const Link& link : chain.links) {
        const Candidate& track = scans[link.scan].candidate(link.strongest);
        if (link.scan == front.scan || track.sigma < event.sigma)
            std::tie(event.power, event.sigma, event.snr, event.kurtosis, event.bandwidth_hz) =
                std::tie(track.power, track.sigma, track.snr, track.kurtosis, track.bandwidth_hz);
        std::ranges::copy_if(track.flags, std::back_inserter(event.flags), [&](Flag flag) {
            return !cadence::has_flag(event, flag) && !is_caused_by_bend(flag, scans[link.scan], bend_hz_per_s2);
        });
    }
    std::ranges::sort(event.flags);
    return event;
}

Signal signal_of(std::span<const ScanTracks> scans, Chain chain) {
    const double middle_s = scans[chain.links[chain.links.size() / 2].scan].middle_s();
    const auto bend = chain.is_bent ? std::optional(predict(scans, chain, middle_s).bend_hz_per_s2) : std::nullopt;
    Event event{candidate_of(scans, chain, bend), std::vector<std::optional<double>>(scans.size()), chain.links.size(),
                bend};
    Interval snr{std::numeric_limits<double>::infinity(), 0};
    for (const Link& link : chain.links) {
        const double own = scans[link.scan].candidate(link.strongest).snr.value_or(0);
        event.snrs[link.scan] = own;
        snr = {std::min(snr.low, own), std::max(snr.high, own)};
    }
    return {std::move(chain), std::move(event), snr};
}

std::vector<Candidate> tracks_of(std::span<const ScanTracks> scans, const Signal& signal) {
    std::vector<Candidate> tracks;
    for (std::size_t index = 0; index < scans.size(); ++index) {
        const Link* const own = signal.link_in(index);
        const Link& like = own != nullptr ? *own : signal.chain.links.front();
        Candidate& track = tracks.emplace_back(scans[like.scan].candidate(like.strongest));
        if (own != nullptr)
            continue;
        const drift::Outcome& search = scans[index].scan().search;
        const cadence::TrackLine line = predict(scans, signal.chain, scans[index].middle_s()).line;
        track.time_s = search.start_s;
        track.width_s = search.duration_s;
        track.frequency_hz = line.at(line.time_s - search.duration_s / 2);
        track.drift_hz_per_s = line.drift_hz_per_s;
    }
    return tracks;
}

// The OFF scans that show a signal in one way.
struct Evidence {
    std::string_view way;
    std::vector<std::pair<std::size_t, double>> scans_and_snrs{};
    bool counts = false;
};

// The strongest signal beside the track that could be this one. Sets `is_alike` if one alone is enough to veto.
std::optional<double> wanderer_snr(const Signal& signal, const Sighting& sighting, bool trusts_bursts, bool& is_alike) {
    std::vector<Wanderer> all = sighting.beside;
    if (sighting.measured && sighting.measured->wanderer)
        all.push_back(*sighting.measured->wanderer);
    if (!sighting.measured && trusts_bursts)
        for (const double snr : sighting.burst_snrs_beside)
            all.push_back({snr});
    std::optional<double> highest;
    for (const Wanderer& one : all) {
        if (one.snr >= faintest_wanderer * signal.on_snr.low)
            highest = std::max(one.snr, highest.value_or(0));
        is_alike = is_alike || (one.is_on_one_side && one.snr * like_strength >= signal.on_snr.low &&
                                one.snr <= signal.on_snr.high * like_strength);
    }
    return highest;
}

// Only what counts. A listed burst is trusted to lie on the track where the recording cannot show otherwise.
std::vector<Evidence> evidence_against(std::span<const Scan> scans, const Signal& signal, bool trusts_bursts) {
    Evidence on_track{"on its track in"};
    Evidence bursts{"a burst may lie on its track in"};
    Evidence beside{"wanders beside its track in"};
    Evidence faint{"faintly on its track in"};
    const auto off_scans = static_cast<std::size_t>(std::ranges::count(scans, false, &Scan::on));
    double log_chances = 0;
    for (std::size_t index = 0; index < scans.size(); ++index) {
        if (scans[index].on)
            continue;
        const Sighting& sighting = signal.sightings[index];
        const std::optional<cadence::TrackPower>& measured = sighting.measured;
        if (sighting.listed_snr)
            on_track.scans_and_snrs.emplace_back(index, *sighting.listed_snr);
        else if (measured && measured->log_chance < std::log(veto_chance / to_double(signal.event.measured_off_scans)))
            on_track.scans_and_snrs.emplace_back(index, measured->snr);
        else if (const std::optional<double> snr = wanderer_snr(signal, sighting, trusts_bursts, beside.counts))
            beside.scans_and_snrs.emplace_back(index, *snr);
        else if (sighting.burst_snr && !measured && trusts_bursts)
            bursts.scans_and_snrs.emplace_back(index, *sighting.burst_snr);
        if (measured) {
            faint.scans_and_snrs.emplace_back(index, measured->snr);
            log_chances += measured->log_chance;
        }
    }
    on_track.counts = !on_track.scans_and_snrs.empty();
    bursts.counts = !bursts.scans_and_snrs.empty();
    const std::size_t seen = beside.scans_and_snrs.size() + on_track.scans_and_snrs.size();
    beside.counts = beside.counts || (!beside.scans_and_snrs.empty() && seen >= 2 && 2 * seen >= off_scans);
    // Fisher's method: on noise, minus the sum of the chances' logarithms has a gamma distribution.
    faint.counts = !on_track.counts && !beside.counts && log_chances < 0 &&
                   log_sum_chance(to_double(faint.scans_and_snrs.size()), -log_chances) < std::log(veto_chance);
    std::vector<Evidence> all{on_track, bursts, beside, faint};
    std::erase_if(all, [](const Evidence& evidence) { return !evidence.counts; });
    return all;
}

// Fills in the event's verdict and its S/N in the other scans, from the sightings so far.
void judge(std::span<const Scan> scans, const CadenceRules& rules, bool trusts_bursts, Signal& signal) {
    Event& event = signal.event;
    std::vector<std::string> lacking;
    event.measured_off_scans = 0;
    for (std::size_t index = 0; index < scans.size(); ++index)
        if (const Sighting& sighting = signal.sightings[index]; signal.link_in(index) == nullptr) {
            event.snrs[index] =
                sighting.listed_snr || !sighting.measured ? sighting.listed_snr : sighting.measured->snr;
            event.measured_off_scans += !scans[index].on && sighting.measured ? 1U : 0U;
            if (scans[index].on)
                lacking.push_back(role_of(scans, index));
        }

    std::vector<std::string> reasons;
    if (event.verdict == Event::Verdict::unlinked)
        reasons.push_back(fmt::format("no track fits in {}", fmt::join(lacking, " and ")));
    std::optional<double> highest;
    for (const Evidence& evidence : evidence_against(scans, signal, trusts_bursts)) {
        std::vector<std::string> roles;
        for (const auto& [index, snr] : evidence.scans_and_snrs) {
            roles.push_back(role_of(scans, index));
            event.snrs[index] = snr;
            highest = std::max(snr, highest.value_or(0));
        }
        reasons.push_back(fmt::format("{} {}", evidence.way, fmt::join(roles, " and ")));
    }
    event.reason = fmt::to_string(fmt::join(reasons, "; "));
    event.on_off_ratio = highest > 0 ? std::optional(signal.on_snr.low / *highest) : std::nullopt;
    const bool passes = !highest || (rules.on_off_ratio && event.on_off_ratio >= rules.on_off_ratio);
    if (event.verdict != Event::Verdict::unlinked)
        event.verdict = passes ? Event::Verdict::kept : Event::Verdict::vetoed;
}

// Each track in voltages takes a pass over its channel, so there only the signals that may be events are measured.
void measure(std::span<const ScanTracks> scans, std::size_t index, std::span<Signal> signals, const CadenceRules& rules,
             const ScanOpener& open) {
    constexpr std::size_t most_rejected = 100;
    const Scan& scan = scans[index].scan();
    std::size_t spare = rules.explains && scan.search.smeared ? most_rejected : 0;
    std::vector<Signal*> chosen;
    std::vector<const Chain*> chains;
    for (Signal& signal : signals)
        if (const bool is_kept = signal.event.verdict == Event::Verdict::kept;
            signal.link_in(index) == nullptr && !signal.sightings[index].listed_snr && (is_kept || spare > 0)) {
            spare -= is_kept ? 0 : 1;
            chains.push_back(&chosen.emplace_back(&signal)->chain);
        }
    const std::optional<OpenScan> opened = chosen.empty() ? std::nullopt : open(scan, chosen.size());
    if (!opened)
        return;
    const auto powers = look_in_recording(scans, chains, index, *opened->recording, opened->settings);
    for (std::size_t i = 0; i < chosen.size(); ++i)
        chosen[i]->sightings[index].measured = powers[i];
}

bool is_unchecked(std::span<const Scan> scans, const Signal& signal) {
    for (std::size_t index = 0; index < scans.size(); ++index)
        if (!scans[index].on && !signal.sightings[index].is_covered && !signal.sightings[index].measured)
            return true;
    return false;
}

std::string rule_text(const CadenceRules& rules, std::size_t on_scans) {
    const std::size_t needed = rules.min_on.value_or(on_scans);
    return (needed == on_scans ? "in every ON scan" : fmt::format("in at least {} of {} ON scans", needed, on_scans)) +
           (rules.on_off_ratio ? fmt::format(", at {:g} times the S/N of any OFF scan", *rules.on_off_ratio)
                               : " and no OFF scan");
}

void check_cadence(std::span<const Scan> scans) {
    if (std::ranges::none_of(scans, &Scan::on))
        throw InputError("there is no ON scan");
    if (std::ranges::all_of(scans, &Scan::on))
        throw InputError("there is no OFF scan; give the results of all scans, or name some with --off");
    for (std::size_t i = 0; i < scans.size(); ++i) {
        const Scan& scan = scans[i];
        const auto overlaps = [&](Interval band) {
            return std::ranges::any_of(scans[0].search.bands_hz,
                                       [&](Interval other) { return band.low < other.high && other.low < band.high; });
        };
        if (std::ranges::none_of(scan.search.bands_hz, overlaps))
            throw InputError(scan.name, "shares no frequency with " + scans[0].name.string());
        // Beams of one telescope may be ON and OFF at once, but the same beam is not in two scans at once.
        for (const Scan& before : scans.first(i))
            if (scan.on && before.on &&
                scan.seconds_after(before.start_time) < before.search.start_s + before.search.duration_s / 2)
                throw InputError(scan.name, "is of the same time as " + before.name.string() +
                                                "; give each scan once, with its real start time");
    }
}

double seconds_apart(const Scan& a, const Scan& b) {
    return b.seconds_after(a.start_time) - a.search.start_s;
}

} // namespace

std::vector<Candidate> candidates_of(std::span<const Event> events) {
    std::vector<Candidate> all(events.size());
    std::ranges::transform(events, all.begin(), &Event::candidate);
    return all;
}

std::string Events::summary() const {
    return fmt::format("{} {}; {} more in an OFF scan too{}", counted(kept.size(), "event"), rule, vetoed,
                       unlinked > 0 ? fmt::format(", and {} in too few ON scans", unlinked) : "");
}

std::string role_of(std::span<const Scan> scans, std::size_t index) {
    const bool on = scans[index].on;
    return fmt::format("{} {}", on ? "ON" : "OFF", std::ranges::count(scans.first(index + 1), on, &Scan::on));
}

void mark_on_scans(std::span<Scan> scans) {
    const Scan& first = scans.front();
    const bool by_source = std::ranges::none_of(scans, &std::string::empty, &Scan::source) &&
                           std::ranges::any_of(scans, [&](const Scan& scan) { return scan.source != first.source; });
    const auto place_of = [&](const Scan& scan) {
        return std::ranges::count_if(scans, [&](const Scan& other) {
            const double apart_s = seconds_apart(other, scan);
            return apart_s > 0 || (apart_s == 0 && &other < &scan);
        });
    };
    for (Scan& scan : scans)
        scan.on = by_source ? scan.source == first.source : (place_of(scan) - place_of(first)) % 2 == 0;
}

Events find_events(std::span<Scan> scans, double tolerance, const CadenceRules& rules, const ScanOpener& open) {
    const UtcTime origin = scans.front().start_time;
    std::ranges::stable_sort(scans, {}, [&](const Scan& scan) { return scan.seconds_after(origin); });
    check_cadence(scans);
    const auto on_scans = static_cast<std::size_t>(std::ranges::count(scans, true, &Scan::on));
    if (rules.min_on > on_scans)
        throw InputError(fmt::format("--min-on {} is more than the {}", *rules.min_on, counted(on_scans, "ON scan")));
    std::vector<ScanTracks> lists;
    for (const Scan& scan : scans)
        lists.emplace_back(scan, origin, tolerance);

    Events events;
    events.rule = rule_text(rules, on_scans);
    std::vector<Signal> signals;
    for (Chain& chain : link_tracks(lists)) {
        const bool is_linked = chain.links.size() >= rules.min_on.value_or(on_scans);
        events.unlinked += is_linked ? 0 : 1;
        if (!is_linked && !rules.explains)
            continue;
        Signal& signal = signals.emplace_back(signal_of(lists, std::move(chain)));
        signal.event.verdict = is_linked ? Event::Verdict::kept : Event::Verdict::unlinked;
        for (std::size_t index = 0; index < scans.size(); ++index)
            signal.sightings.push_back(signal.link_in(index) != nullptr ? Sighting{}
                                                                        : look_in_list(lists, signal.chain, index));
        judge(scans, rules, false, signal);
    }
    std::ranges::stable_sort(signals, std::greater{},
                             [](const Signal& signal) { return signal.event.candidate.sigma; });

    for (std::size_t index = 0; open && index < scans.size(); ++index)
        measure(lists, index, signals, rules, open);
    for (Signal& signal : signals) {
        judge(scans, rules, true, signal);
        events.vetoed += signal.event.verdict == Event::Verdict::vetoed ? 1U : 0U;
        if (signal.event.verdict == Event::Verdict::kept) {
            events.unchecked += is_unchecked(scans, signal) ? 1U : 0U;
            signal.event.tracks = tracks_of(lists, signal);
            events.kept.push_back(std::move(signal.event));
        } else if (rules.explains) {
            events.rejected.push_back(std::move(signal.event));
        }
    }
    return events;
}

} // namespace ozma
