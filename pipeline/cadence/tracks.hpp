// The tracks that a scan's search listed, with their uncertainties. Times count from one origin for all scans.
#pragma once

#include "pipeline/cadence/scan.hpp"

namespace ozma::cadence {

/// A straight track and its uncertainties.
struct TrackLine {
    double time_s = 0; ///< its middle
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

inline bool has_flag(const Candidate& track, Flag flag) {
    return std::ranges::count(track.flags, flag) > 0;
}

/// How densely a scan's tracks lie around one of them.
struct Crowding {
    double per_hz = 0;
    double per_hz_per_s = 0; ///< the fraction of them in each Hz/s around its drift
};

/// One scan's candidates, and then the tracks that its cuts left out.
class ScanTracks {
public:
    /// Keeps a reference to the scan. `tolerance` multiplies every uncertainty.
    ScanTracks(const Scan& scan, UtcTime origin, double tolerance);

    [[nodiscard]] const Scan& scan() const { return *scan_; }
    [[nodiscard]] double tolerance() const { return tolerance_; }
    [[nodiscard]] double middle_s() const { return middle_s_; }
    [[nodiscard]] const Candidate& candidate(std::size_t index) const;
    [[nodiscard]] const TrackLine& line(std::size_t index) const { return lines_[index]; }

    /// The width that a signal has in one of this scan's spectra: a bin, or its smear or its own width if that is more.
    [[nodiscard]] double cell_hz(double drift_hz_per_s, bool is_wide) const;

    /// At least the tracks that may fit the line, or that pass within `further_hz` of it in the scan's middle.
    [[nodiscard]] std::span<const std::size_t> near(const TrackLine& line, double further_hz = 0) const;
    [[nodiscard]] Crowding crowding(std::size_t index) const;
    /// Whether a signal on the line would have been searched for.
    [[nodiscard]] bool covers(const TrackLine& line) const;

private:
    [[nodiscard]] double middle_hz(std::size_t index) const { return lines_[index].at(middle_s_); }

    const Scan* scan_;
    double tolerance_;
    double middle_s_;
    std::vector<TrackLine> lines_;
    std::vector<std::size_t> by_frequency_;
    double widest_uncertainty_hz_ = 0;
    double band_hz_ = 0;
};

} // namespace ozma::cadence
