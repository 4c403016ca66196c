#include "pipeline/cadence/cadence.hpp"

#include "pipeline/cadence/tracks.hpp"

namespace ozma {
namespace {

// One track from each ON scan so far.
struct Chain {
    std::vector<std::size_t> tracks;
    double misfit = 0;
};

// The line from one track to a later one. Its slope stays as uncertain as theirs, since a real track bends slowly.
TrackLine between(const TrackLine& a, const TrackLine& b) {
    return {b.time_s,         b.frequency_hz,         (b.frequency_hz - a.frequency_hz) / (b.time_s - a.time_s),
            b.uncertainty_hz, b.uncertainty_hz_per_s, b.uncertainty_hz_per_s2};
}

// The line that a chain predicts at some time, from its two tracks that are nearest in time.
TrackLine predicted(std::span<const ScanTracks> on, const Chain& chain, double time_s) {
    const auto line = [&](std::size_t scan) { return on[scan].lines()[chain.tracks[scan]]; };
    if (chain.tracks.size() == 1)
        return line(0);
    std::size_t later = 1;
    while (later + 1 < chain.tracks.size() && line(later).time_s < time_s)
        ++later;
    const TrackLine before = line(later - 1);
    const TrackLine after = line(later);
    return time_s - before.time_s < after.time_s - time_s ? between(after, before) : between(before, after);
}

// Every way in which a track of the first ON scan runs on through the others, or the best few where there are many.
std::vector<Chain> chains_from(std::span<const ScanTracks> on, std::size_t first) {
    constexpr std::size_t most = 8;
    std::vector<Chain> chains{{{first}}};
    for (const ScanTracks& scan : on.subspan(1)) {
        std::vector<Chain> longer;
        for (const Chain& chain : chains)
            for (const auto& [misfit, track] : scan.matches(predicted(on, chain, scan.middle_s()))) {
                longer.push_back({chain.tracks, chain.misfit + misfit});
                longer.back().tracks.push_back(track);
            }
        std::ranges::stable_sort(longer, {}, &Chain::misfit);
        longer.resize(std::min(longer.size(), most));
        chains = std::move(longer);
    }
    return chains;
}

Candidate event_of(std::span<const ScanTracks> on, const Chain& chain) {
    const TrackLine first = on.front().lines()[chain.tracks.front()];
    const TrackLine last = on.back().lines()[chain.tracks.back()];
    Candidate event = on.front().candidate(chain.tracks.front());
    if (on.size() > 1) {
        event.drift_hz_per_s = between(first, last).drift_hz_per_s;
        event.frequency_hz = first.frequency_hz - *event.drift_hz_per_s * *event.width_s / 2;
        event.width_s =
            (*event.width_s + *on.back().candidate(chain.tracks.back()).width_s) / 2 + last.time_s - first.time_s;
    }
    for (std::size_t scan = 1; scan < on.size(); ++scan) {
        const Candidate& track = on[scan].candidate(chain.tracks[scan]);
        if (track.sigma < event.sigma)
            std::tie(event.power, event.sigma, event.snr, event.kurtosis) =
                std::tie(track.power, track.sigma, track.snr, track.kurtosis);
        std::ranges::copy_if(track.flags, std::back_inserter(event.flags),
                             [&](Flag flag) { return std::ranges::count(event.flags, flag) == 0; });
    }
    std::ranges::sort(event.flags);
    return event;
}

std::vector<Candidate> tracks_in(std::span<const Scan> scans, UtcTime origin, std::span<const ScanTracks> on,
                                 const Chain& chain) {
    std::vector<Candidate> tracks;
    std::size_t on_scans = 0;
    for (const Scan& scan : scans) {
        const std::size_t like = scan.on ? on_scans++ : 0;
        Candidate& track = tracks.emplace_back(on[like].candidate(chain.tracks[like]));
        if (scan.on)
            continue;
        const double start_s = scan.seconds_after(origin);
        const TrackLine line = predicted(on, chain, start_s + scan.search.duration_s / 2);
        track.time_s = scan.search.start_s;
        track.width_s = scan.search.duration_s;
        track.frequency_hz = line.at(start_s);
        track.drift_hz_per_s = line.drift_hz_per_s;
    }
    return tracks;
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

std::vector<Candidate> Events::candidates() const {
    std::vector<Candidate> all(kept.size());
    std::ranges::transform(kept, all.begin(), &Event::candidate);
    return all;
}

std::string Events::summary() const {
    return counted(kept.size(), "event") + " in every ON scan and no OFF scan; " + std::to_string(vetoed) +
           " more in an OFF scan too";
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

Events find_events(std::span<Scan> scans, double tolerance) {
    const UtcTime origin = scans.front().start_time;
    std::ranges::stable_sort(scans, {}, [&](const Scan& scan) { return scan.seconds_after(origin); });
    check_cadence(scans);
    std::vector<ScanTracks> on;
    std::vector<ScanTracks> off;
    for (const Scan& scan : scans)
        (scan.on ? on : off).emplace_back(scan, origin, tolerance);

    // Where tracks crowd, the chains that fit best choose first.
    std::multimap<double, std::size_t> firsts;
    for (std::size_t first = 0; first < on.front().lines().size(); ++first)
        if (const std::vector<Chain> chains = chains_from(on, first); !chains.empty())
            firsts.emplace(chains.front().misfit, first);

    Events events;
    for (const auto& entry : firsts) {
        const std::vector<Chain> chains = chains_from(on, entry.second);
        if (chains.empty())
            continue;
        for (std::size_t scan = 0; scan < on.size(); ++scan)
            on[scan].take(chains[0].tracks[scan]);
        const auto line_in = [&](const ScanTracks& scan) { return predicted(on, chains[0], scan.middle_s()); };
        if (std::ranges::any_of(off, [&](const ScanTracks& scan) { return scan.shows(line_in(scan)); })) {
            ++events.vetoed;
            continue;
        }
        events.unchecked +=
            std::ranges::all_of(off, [&](const ScanTracks& scan) { return scan.covers(line_in(scan)); }) ? 0U : 1U;
        events.kept.push_back({event_of(on, chains[0]), tracks_in(scans, origin, on, chains[0])});
    }
    std::ranges::stable_sort(events.kept, std::greater{}, [](const Event& event) { return event.candidate.sigma; });
    return events;
}

} // namespace ozma
