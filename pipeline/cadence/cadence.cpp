#include "pipeline/cadence/cadence.hpp"

#include <map>

namespace ozma {
namespace {

/// A straight track and its uncertainties. Times count from one origin for all scans.
struct TrackLine {
    double time_s = 0;
    double frequency_hz = 0;
    double drift_hz_per_s = 0;
    double uncertainty_hz = 0;
    double uncertainty_hz_per_s = 0;
    double uncertainty_hz_per_s2 = 0; ///< how fast its drift may change

    [[nodiscard]] double at(double when_s) const { return frequency_hz + drift_hz_per_s * (when_s - time_s); }
    [[nodiscard]] double drift_uncertainty_at(double when_s) const {
        return uncertainty_hz_per_s + uncertainty_hz_per_s2 * std::abs(when_s - time_s);
    }
    [[nodiscard]] double uncertainty_at(double when_s) const {
        return uncertainty_hz + drift_uncertainty_at(when_s) * std::abs(when_s - time_s);
    }
    /// The larger of the differences in frequency and drift, in units of their uncertainty. Up to 1 is a match.
    [[nodiscard]] double misfit(const TrackLine& other) const;
};

/// One scan's tracks, by their frequency in the middle of it. An OFF scan's include those that its cuts left out.
class ScanTracks {
public:
    /// Keeps a reference to the scan. `tolerance` multiplies every uncertainty.
    ScanTracks(const Scan& scan, UtcTime origin, double tolerance);

    [[nodiscard]] const Candidate& candidate(std::size_t index) const { return *candidates_[index]; }
    [[nodiscard]] const std::vector<TrackLine>& lines() const { return lines_; }
    [[nodiscard]] double middle_s() const { return middle_s_; }

    /// The tracks that are not taken and fit the line, by their misfit.
    [[nodiscard]] std::multimap<double, std::size_t> matches(const TrackLine& line) const;
    void take(std::size_t index);

    /// Whether a track fits the line, or a burst may lie on it.
    [[nodiscard]] bool shows(const TrackLine& line) const;
    /// Whether a signal on the line would have been searched for.
    [[nodiscard]] bool covers(const TrackLine& line) const;

private:
    using Index = std::multimap<double, std::size_t>;

    [[nodiscard]] std::vector<std::size_t> near(const TrackLine& line, double further_hz) const;

    const Scan* scan_;
    double middle_s_;
    std::vector<const Candidate*> candidates_;
    std::vector<TrackLine> lines_;
    Index by_frequency_; // those not taken
    double widest_uncertainty_hz_ = 0;
};

// A track near the threshold is right to about a third of a cell in its middle, and to a cell from end to end.
constexpr double middle_cells = 0.75;
constexpr double drift_cells = 2;
constexpr double wide_bins = 16;
// In Hz/s^2 for each Hz of frequency. The Earth's rotation changes a signal's drift by up to half of this.
constexpr double bend_per_s2 = 1.6e-14;

bool has(const Candidate& track, Flag flag) {
    return std::ranges::count(track.flags, flag) > 0;
}

double TrackLine::misfit(const TrackLine& other) const {
    return std::max(std::abs(other.frequency_hz - at(other.time_s)) /
                        (uncertainty_at(other.time_s) + other.uncertainty_hz),
                    std::abs(other.drift_hz_per_s - drift_hz_per_s) /
                        (drift_uncertainty_at(other.time_s) + other.uncertainty_hz_per_s));
}

ScanTracks::ScanTracks(const Scan& scan, UtcTime origin, double tolerance)
    : scan_(&scan), middle_s_(scan.seconds_after(origin) + scan.search.duration_s / 2) {
    for (const Candidate& track : scan.tracks)
        candidates_.push_back(&track);
    for (const Candidate& track : std::span(scan.search.left_out).first(scan.on ? 0 : scan.search.left_out.size()))
        candidates_.push_back(&track);
    for (const Candidate* const track : candidates_) {
        const double drift = *track->drift_hz_per_s;
        const double cell_hz =
            tolerance * std::max(scan.search.resolution_hz * (has(*track, Flag::wide) ? wide_bins : 1),
                                 scan.search.smeared ? std::abs(drift) * scan.search.spectrum_s : 0);
        const TrackLine& line = lines_.emplace_back(TrackLine{
            seconds_between(origin, scan.start_time) + track->time_s + *track->width_s / 2,
            track->frequency_hz + drift * *track->width_s / 2, drift, middle_cells * cell_hz,
            drift_cells * cell_hz / *track->width_s, tolerance * bend_per_s2 * std::abs(track->frequency_hz)});
        by_frequency_.emplace(line.at(middle_s_), lines_.size() - 1);
        widest_uncertainty_hz_ = std::max(widest_uncertainty_hz_, line.uncertainty_at(middle_s_));
    }
}

std::vector<std::size_t> ScanTracks::near(const TrackLine& line, double further_hz) const {
    const double uncertainty_hz = line.uncertainty_at(middle_s_) +
                                  line.drift_uncertainty_at(middle_s_) * scan_->search.duration_s +
                                  widest_uncertainty_hz_ + further_hz;
    std::vector<std::size_t> found;
    std::transform(by_frequency_.lower_bound(line.at(middle_s_) - uncertainty_hz),
                   by_frequency_.upper_bound(line.at(middle_s_) + uncertainty_hz), std::back_inserter(found),
                   [](const Index::value_type& entry) { return entry.second; });
    return found;
}

std::multimap<double, std::size_t> ScanTracks::matches(const TrackLine& line) const {
    Index found;
    for (const std::size_t index : near(line, 0))
        if (const double misfit = line.misfit(lines_[index]); misfit <= 1)
            found.emplace(misfit, index);
    return found;
}

void ScanTracks::take(std::size_t index) {
    const auto [first, end] = by_frequency_.equal_range(lines_[index].at(middle_s_));
    by_frequency_.erase(std::find_if(first, end, [&](const auto& entry) { return entry.second == index; }));
}

// A burst lies somewhere on its track, whose drift says little.
bool ScanTracks::shows(const TrackLine& line) const {
    const auto may_be_on_line = [&](std::size_t index) {
        const TrackLine& burst = lines_[index];
        const double apart_hz = std::abs(burst.frequency_hz - line.at(burst.time_s)) -
                                std::abs(burst.drift_hz_per_s - line.drift_hz_per_s) * *candidate(index).width_s / 2;
        return has(candidate(index), Flag::rfi) && !has(candidate(index), Flag::zero_drift) &&
               apart_hz <= line.uncertainty_at(burst.time_s) + burst.uncertainty_hz;
    };
    const double further_hz =
        (scan_->search.max_drift_hz_per_s + std::abs(line.drift_hz_per_s)) * scan_->search.duration_s;
    return !matches(line).empty() || std::ranges::any_of(near(line, further_hz), may_be_on_line);
}

bool ScanTracks::covers(const TrackLine& line) const {
    const double hz = line.at(middle_s_);
    return std::abs(line.drift_hz_per_s) <= scan_->search.max_drift_hz_per_s + line.uncertainty_hz_per_s &&
           std::ranges::any_of(scan_->search.bands_hz,
                               [&](Interval band) { return band.low <= hz && hz <= band.high; });
}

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
