#include "pipeline/cadence/sightings.hpp"

namespace ozma::cadence {
namespace {

// One signal's prediction for one scan, and that scan's tracks as they lie around it.
class Surroundings {
public:
    Surroundings(std::span<const ScanTracks> scans, const Chain& chain, std::size_t index)
        : scans_(scans), chain_(chain), scan_(scans[index]), prediction_(predict(scans, chain, scan_.middle_s())) {
        constexpr double most_cells = 64; // only a lone track's prediction is ever so uncertain
        const bool is_wide = !chain.is_bent && std::ranges::all_of(chain.links, [&](const Link& link) {
            return has_flag(scans[link.scan].candidate(link.track), Flag::wide);
        });
        const drift::Outcome& search = scan_.scan().search;
        const double cell_hz = scan_.cell_hz(line().drift_hz_per_s, is_wide);
        expected_ = {{search.start_s, search.start_s + search.duration_s},
                     cell_hz,
                     prediction_.bend_hz_per_s2,
                     std::min(line().uncertainty_hz / cell_hz, most_cells),
                     std::min(line().uncertainty_hz_per_s * half_s() / cell_hz, most_cells / 4)};
    }

    [[nodiscard]] Sighting sighting() const {
        Sighting sighting{.is_covered = scan_.covers(line())};
        // A crosser that is too fast for the search gives several bursts, or one at the search's limit.
        const bool is_lone_burst =
            std::ranges::count_if(tracks(), [&](std::size_t track) { return is_burst(track); }) == 1;
        const double fastest = 0.9 * scan_.scan().search.max_drift_hz_per_s;
        for (const std::size_t track : tracks()) {
            const double snr = scan_.candidate(track).snr.value_or(0);
            if (fits(track))
                sighting.listed_snr = std::max(snr, sighting.listed_snr.value_or(0));
            else if (is_burst(track) && !is_unrelated(track))
                sighting.burst_snrs_beside.push_back(snr);
            else if (!is_unrelated(track))
                sighting.beside.push_back({snr, offsets_of(track).is_on_one_side()});
            if (is_lone_burst && is_burst(track) && std::abs(scan_.line(track).drift_hz_per_s) < fastest &&
                may_touch(track))
                sighting.burst_snr = snr;
        }
        return sighting;
    }

    [[nodiscard]] StripRequest request() const {
        const Link& first = chain_.links.front();
        return {{expected_.time_s.low + half_s(), line().frequency_hz, line().drift_hz_per_s},
                scans_[first.scan].candidate(first.track).channel,
                expected_.cell_hz,
                expected_.half_cells() + std::abs(expected_.bend_hz_per_s2) * half_s() * half_s() / expected_.cell_hz};
    }

    [[nodiscard]] Expectation expectation() const {
        Expectation expected = expected_;
        for (const std::size_t track : tracks())
            if (const Candidate& found = scan_.candidate(track); !fits(track)) {
                const double own_hz = scan_.cell_hz(*found.drift_hz_per_s, has_flag(found, Flag::wide));
                const double reach_hz =
                    own_hz + reach_of_power(found.snr.value_or(0)) * scan_.scan().search.resolution_hz;
                expected.neighbours.push_back(
                    {offsets_of(track), reach_hz / expected.cell_hz, is_unrelated(track), has_flag(found, Flag::rfi)});
            }
        return expected;
    }

private:
    [[nodiscard]] const TrackLine& line() const { return prediction_.line; }
    [[nodiscard]] double half_s() const { return scan_.scan().search.duration_s / 2; }

    // All that may come into the strip.
    [[nodiscard]] std::span<const std::size_t> tracks() const {
        const double fastest = scan_.scan().search.max_drift_hz_per_s + std::abs(line().drift_hz_per_s);
        return scan_.near(line(), 2 * fastest * half_s() + expected_.half_cells() * expected_.cell_hz);
    }

    [[nodiscard]] bool fits(std::size_t track) const { return line().misfit(scan_.line(track)) <= 1; }

    [[nodiscard]] Offsets offsets_of(std::size_t track) const {
        const auto at = [&](double time_s) {
            return (scan_.line(track).at(time_s) - line().at(time_s)) / expected_.cell_hz;
        };
        return {at(scan_.middle_s() - half_s()), at(scan_.middle_s() + half_s())};
    }

    [[nodiscard]] bool is_burst(std::size_t track) const {
        return has_flag(scan_.candidate(track), Flag::rfi) && !has_flag(scan_.candidate(track), Flag::zero_drift);
    }

    [[nodiscard]] bool may_touch(std::size_t track) const {
        const TrackLine& burst = scan_.line(track);
        const double apart_hz =
            std::abs(burst.frequency_hz - line().at(burst.time_s)) -
            std::abs(burst.drift_hz_per_s - line().drift_hz_per_s) * *scan_.candidate(track).width_s / 2;
        return apart_hz <= line().uncertainty_at(burst.time_s) + burst.uncertainty_hz;
    }

    // It only passes by, or stands still while the signal moves, or is in an ON scan beside the signal's own track.
    [[nodiscard]] bool is_unrelated(std::size_t track) const {
        const TrackLine& other = scan_.line(track);
        if (offsets_of(track).is_passing(expected_.wander_reach()) ||
            (has_flag(scan_.candidate(track), Flag::zero_drift) &&
             std::abs(line().drift_hz_per_s) > 2 * other.uncertainty_hz_per_s))
            return true;
        return std::ranges::any_of(chain_.links, [&](const Link& link) { return is_in(link, other); });
    }

    [[nodiscard]] bool is_in(const Link& link, const TrackLine& other) const {
        const ScanTracks& on = scans_[link.scan];
        const TrackLine& own = on.line(link.track);
        return std::ranges::any_of(on.near(other), [&](std::size_t track) {
            return own.misfit(on.line(track)) > 1 && other.misfit(on.line(track)) <= 1;
        });
    }

    std::span<const ScanTracks> scans_;
    const Chain& chain_;
    const ScanTracks& scan_;
    Prediction prediction_;
    Expectation expected_;
};

} // namespace

Sighting look_in_list(std::span<const ScanTracks> scans, const Chain& chain, std::size_t index) {
    return Surroundings(scans, chain, index).sighting();
}

std::vector<std::optional<TrackPower>> look_in_recording(std::span<const ScanTracks> scans,
                                                         std::span<const Chain* const> chains, std::size_t index,
                                                         const Recording& recording, const SearchSettings& settings) {
    std::vector<StripRequest> requests(chains.size());
    std::ranges::transform(chains, requests.begin(),
                           [&](const Chain* chain) { return Surroundings(scans, *chain, index).request(); });
    std::vector<std::optional<TrackPower>> powers(chains.size());
    read_strips(recording, settings, requests, [&](std::size_t request, const Strip& strip) {
        powers[request] = measure_track(strip, Surroundings(scans, *chains[request], index).expectation());
    });
    return powers;
}

} // namespace ozma::cadence
