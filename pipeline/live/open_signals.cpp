#include "pipeline/live/open_signals.hpp"

#include <utility>

namespace ozma::live {

// A spike keeps the time of its best spectrum. A faint line may only seem to have ended.
Sighting OpenSignals::Open::timed(Sighting sighting) const {
    const double rate_hz = sighting.stretch->recording->info.sample_rate_hz;
    if (sighting.is_lasting())
        sighting.row.time_s =
            std::round(1e9 * (sighting.row.time_s +
                              (to_double(samples.first) - to_double(sighting.samples.first)) / rate_hz)) /
                1e9 +
            0.0;
    if (!sighting.is_lasting() || (!goes_on && (best.row.sigma > clear_sigma || !best.is_lasting()))) {
        sighting.samples = samples;
        sighting.row.width_s = to_double(samples.size()) / rate_hz;
    }
    return sighting;
}

bool OpenSignals::Open::holds(const Sighting& sighting) const {
    const double reach_hz = sighting.bandwidth_hz() / 2 + sighting.bin_hz();
    return sighting.row.channel == latest.row.channel && sighting.samples.first < samples.end &&
           samples.first < sighting.samples.end && sighting.row.frequency_hz > hz.low - reach_hz &&
           sighting.row.frequency_hz < hz.high + reach_hz;
}

std::vector<Sighting> OpenSignals::take(std::vector<Sighting> sightings, const SearchedStretch& searched,
                                        bool is_last) {
    const IndexRange segment = searched.samples;
    const std::uint64_t near = 2 * plan_.frame; // a faint burst need not cross in every spectrum
    std::vector<Sighting> complete;
    std::multimap<double, std::size_t> earlier; // by frequency
    for (Open& open : open_) {
        earlier.emplace(open.latest.row.frequency_hz, earlier.size());
        open.goes_on = false;
    }
    for (Sighting& sighting : sightings) {
        // A spike at the segment's start may be the end of a line.
        if (sighting.samples.first < segment.first + near && known_.explains(sighting))
            continue;
        const double hz = sighting.row.frequency_hz;
        const auto none = earlier.upper_bound(hz + sighting.reach_hz());
        const auto continued =
            std::find_if(earlier.lower_bound(hz - sighting.reach_hz()), none, [&](const auto& entry) {
                const Open& open = open_[entry.second];
                return open.latest.row.channel == sighting.row.channel &&
                       sighting.samples.first <= open.samples.end + 2 * near &&
                       are_neighbours(open.latest.row.frequency_hz, open.latest.bandwidth_hz(),
                                      sighting.row.frequency_hz, sighting.bandwidth_hz(), sighting.bin_hz());
            });
        const bool goes_on = sighting.samples.end + near > segment.end;
        if (continued == none && !goes_on) {
            complete.push_back(std::move(sighting));
            continue;
        }
        Open& open = continued != none ? open_[continued->second]
                                       : open_.emplace_back(Open{sighting, sighting, sighting.samples, {hz, hz}});
        open.samples = {std::min(open.samples.first, sighting.samples.first),
                        std::max(open.samples.end, sighting.samples.end)};
        open.hz = {std::min(open.hz.low, hz - sighting.bandwidth_hz() / 2),
                   std::max(open.hz.high, hz + sighting.bandwidth_hz() / 2)};
        open.goes_on = open.goes_on || goes_on;
        if (sighting.row.sigma > open.best.row.sigma)
            open.best = sighting;
        if (sighting.samples.end >= open.latest.samples.end)
            open.latest = std::move(sighting);
    }

    for (Open& open : open_)
        if (const Sighting& last = open.latest;
            !open.goes_on && last.is_lasting() &&
            !has_faded(last.contrast_in(searched.result), last.contrast_in(last.stretch->result), last.row.power - 1)) {
            open.goes_on = true;
            open.samples.end = segment.end;
        }
    std::vector<Open> ended;
    for (Open& open : std::exchange(open_, {}))
        if (open.goes_on && open.samples.size() >= plan_.longest_burst)
            complete.push_back(open.timed(open.latest.is_lasting() ? open.latest : open.best));
        else
            (open.goes_on && !is_last ? open_ : ended).push_back(std::move(open));
    spare_samples_ = std::min(spare_samples_ + 2 * plan_.step, 2 * plan_.lookback());
    settle(ended, segment.end, complete);
    return complete;
}

// In a band that is full of bursts there is no time to search each again, and their pieces are joined instead.
void OpenSignals::settle(std::span<const Open> ended, std::uint64_t end, std::vector<Sighting>& complete) {
    const auto is_in_pieces = [](const Open& open) {
        return open.best.is_lasting() || open.latest.is_lasting() ||
               open.samples.first < open.latest.stretch->samples.first;
    };
    std::uint64_t length = 0;
    for (const Open& open : ended)
        if (is_in_pieces(open))
            length = std::max(length, end - open.samples.first + 2 * open.samples.size());
    length = std::min({length, plan_.lookback(), end});
    const bool searches = length > 0 && length <= spare_samples_;
    std::vector<Sighting> again;
    if (searches) {
        spare_samples_ -= length;
        again = search_again_({(end - length) / plan_.frame * plan_.frame, end});
    }
    std::vector<bool> is_taken(again.size());
    for (const Open& open : ended) {
        bool is_found = false;
        for (std::size_t i = 0; i < again.size() && is_in_pieces(open); ++i)
            if (open.holds(again[i])) {
                is_found = true;
                if (!is_taken[i])
                    complete.push_back(again[i].is_lasting() ? open.timed(again[i]) : again[i]);
                is_taken[i] = true;
            }
        // A line that only just crossed in one segment, and not in three, was noise.
        const double threshold = open.latest.stretch->result.threshold_sigmas.at(Kind::line);
        if (!is_found && (!open.best.is_lasting() || !searches || open.best.row.sigma > threshold + 1))
            complete.push_back(open.timed(open.best));
    }
}

std::vector<Sighting> OpenSignals::close_all() {
    std::vector<Sighting> complete;
    for (const Open& open : std::exchange(open_, {}))
        complete.push_back(open.timed(open.best));
    return complete;
}

} // namespace ozma::live
