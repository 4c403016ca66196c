#include "pipeline/cadence/tracks.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"

namespace ozma::cadence {
namespace {

// A track near the threshold is right to about a third of a cell in its middle, and to a cell from end to end.
constexpr double middle_cells = 0.75;
constexpr double drift_cells = 2;
constexpr double wide_bins = 16;
// In Hz/s^2 for each Hz of frequency. The Earth's rotation changes a signal's drift by up to half of this.
constexpr double earths_bend_per_s2 = 1.6e-14;

} // namespace

double TrackLine::misfit(const TrackLine& other) const {
    return std::max(std::abs(other.frequency_hz - at(other.time_s)) /
                        (uncertainty_at(other.time_s) + other.uncertainty_hz),
                    std::abs(other.drift_hz_per_s - drift_hz_per_s) /
                        (drift_uncertainty_at(other.time_s) + other.uncertainty_hz_per_s));
}

ScanTracks::ScanTracks(const Scan& scan, UtcTime origin, double tolerance)
    : scan_(&scan), tolerance_(tolerance), middle_s_(scan.seconds_after(origin) + scan.search.duration_s / 2) {
    for (std::size_t index = 0; index < scan.tracks.size() + scan.search.left_out.size(); ++index) {
        const Candidate& track = candidate(index);
        const double drift = *track.drift_hz_per_s;
        const double slack_hz = tolerance * cell_hz(drift, has_flag(track, Flag::wide));
        const TrackLine& line = lines_.emplace_back(TrackLine{
            seconds_between(origin, scan.start_time) + track.time_s + *track.width_s / 2,
            track.frequency_hz + drift * *track.width_s / 2, drift, middle_cells * slack_hz,
            drift_cells * slack_hz / *track.width_s, tolerance * earths_bend_per_s2 * std::abs(track.frequency_hz)});
        by_frequency_.push_back(index);
        widest_uncertainty_hz_ = std::max(widest_uncertainty_hz_, line.uncertainty_at(middle_s_));
    }
    std::ranges::stable_sort(by_frequency_, {}, [&](std::size_t index) { return middle_hz(index); });
    for (const Interval& band : scan.search.bands_hz)
        band_hz_ += band.high - band.low;
}

const Candidate& ScanTracks::candidate(std::size_t index) const {
    return index < scan_->tracks.size() ? scan_->tracks[index] : scan_->search.left_out[index - scan_->tracks.size()];
}

double ScanTracks::cell_hz(double drift_hz_per_s, bool is_wide) const {
    const drift::Outcome& search = scan_->search;
    return std::max(search.resolution_hz * (is_wide ? wide_bins : 1),
                    search.smeared ? std::abs(drift_hz_per_s) * search.spectrum_s : 0);
}

std::span<const std::size_t> ScanTracks::near(const TrackLine& line, double further_hz) const {
    const double reach_hz = line.uncertainty_at(middle_s_) +
                            line.drift_uncertainty_at(middle_s_) * scan_->search.duration_s + widest_uncertainty_hz_ +
                            further_hz;
    const auto hz_of = [&](std::size_t index) { return middle_hz(index); };
    return {std::ranges::lower_bound(by_frequency_, line.at(middle_s_) - reach_hz, {}, hz_of),
            std::ranges::upper_bound(by_frequency_, line.at(middle_s_) + reach_hz, {}, hz_of)};
}

// From the nearest tracks in frequency or, where there are too few, from all in the whole band.
Crowding ScanTracks::crowding(std::size_t index) const {
    constexpr std::size_t each_side = 8;
    const auto hz_of = [&](std::size_t other) { return middle_hz(other); };
    const auto place = static_cast<std::size_t>(std::ranges::lower_bound(by_frequency_, middle_hz(index), {}, hz_of) -
                                                by_frequency_.begin());
    const std::size_t count = std::min(2 * each_side + 1, by_frequency_.size());
    const std::span around =
        std::span(by_frequency_)
            .subspan(std::min(place - std::min(place, each_side), by_frequency_.size() - count), count);
    const double spread_hz = count > 2 * each_side ? middle_hz(around.back()) - middle_hz(around.front()) : band_hz_;
    std::vector<double> differences{scan_->search.max_drift_hz_per_s};
    for (const std::size_t other : around)
        if (other != index)
            differences.push_back(std::abs(lines_[other].drift_hz_per_s - lines_[index].drift_hz_per_s));
    // Half of them lie within the median difference, to either side.
    const double usual =
        std::max(value_at_rank(differences, differences.size() / 2), lines_[index].uncertainty_hz_per_s);
    return {to_double(count) / std::max(spread_hz, scan_->search.resolution_hz), 1 / (4 * usual)};
}

bool ScanTracks::covers(const TrackLine& line) const {
    const double hz = line.at(middle_s_);
    return std::abs(line.drift_hz_per_s) <= scan_->search.max_drift_hz_per_s + line.uncertainty_hz_per_s &&
           std::ranges::any_of(scan_->search.bands_hz,
                               [&](Interval band) { return band.low <= hz && hz <= band.high; });
}

} // namespace ozma::cadence
