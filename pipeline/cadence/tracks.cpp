#include "pipeline/cadence/tracks.hpp"

namespace ozma {
namespace {

// A track near the threshold is right to about a third of a cell in its middle, and to a cell from end to end.
constexpr double middle_cells = 0.75;
constexpr double drift_cells = 2;
constexpr double wide_bins = 16;
// In Hz/s^2 for each Hz of frequency. The Earth's rotation changes a signal's drift by up to half of this.
constexpr double bend_per_s2 = 1.6e-14;

bool has(const Candidate& track, Flag flag) {
    return std::ranges::count(track.flags, flag) > 0;
}

} // namespace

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

} // namespace ozma
