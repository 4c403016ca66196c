#pragma once

#include "pipeline/cadence/scan.hpp"

#include <map>

namespace ozma {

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

} // namespace ozma
