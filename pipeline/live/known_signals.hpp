// The signals that one search has listed lately, so that each is listed once, however many segments show it.
#pragma once

#include "pipeline/live/sighting.hpp"

#include <deque>
#include <map>
#include <mutex>

namespace ozma::live {

/// A line or a track, as it was last seen. Times are in seconds from the folder's start.
struct LastingSignal {
    Kind kind = Kind::line;
    std::size_t subband = 0;
    double frequency_hz = 0; ///< at `seen_s.high`
    double drift_hz_per_s = 0;
    double bandwidth_hz = 0;
    double excess = 0;    ///< its power over the noise, times its bandwidth
    Interval swept_hz{};  ///< all the frequencies that it has had
    Interval seen_s{};    ///< the last stretch that showed it
    double contrast = 0;  ///< of a line, in that stretch
    double clear_s = 0;   ///< a stretch of this length shows it clearly
    double expires_s = 0; ///< if it has not shown again by then, it has ended
};

/// Threads may share it.
class KnownSignals {
public:
    /// A signal is looked for in segments of these two lengths. `lasting` are those of an earlier run.
    KnownSignals(double short_s, double long_s, std::span<const LastingSignal> lasting);

    /// Whether a known line explains it, and is not far fainter. That line is then followed.
    bool explains(const Sighting& sighting);
    /// Takes the sightings of one stretch, and returns those that are new.
    std::vector<Sighting> new_among(std::vector<Sighting> sightings);
    /// Notes the known lines that have not faded from a segment, whether or not its search has listed them.
    void look_for_lines(const SearchedStretch& segment);
    /// For a time that was not searched, in which nothing can be said to have ended.
    void pause(double seconds);
    /// Forgets what no stretch from this time and sample on can show again.
    void forget_before(double time_s, std::uint64_t sample);
    [[nodiscard]] std::vector<LastingSignal> lasting() const;

private:
    struct BriefSignal {
        Candidate row;
        IndexRange samples;
        double energy; // its power over the noise, times the samples that this is the mean of

        [[nodiscard]] bool is_during(const Sighting& other) const {
            return samples.first <= other.samples.end && other.samples.first <= samples.end;
        }
        [[nodiscard]] bool is_beside(const Sighting& other) const {
            return row.channel == other.row.channel &&
                   are_neighbours(other.row.frequency_hz, other.bandwidth_hz(), row.frequency_hz,
                                  row.bandwidth_hz.value_or(0), other.bin_hz());
        }
    };

    [[nodiscard]] double patience_s(double clear_s) const;
    [[nodiscard]] LastingSignal as_lasting(const Sighting& sighting) const;
    /// Follows the known signal that a lasting sighting continues, and returns whether there is one that has at least
    /// so much of the excess.
    bool follows(const Sighting& sighting, double least_share);
    [[nodiscard]] bool has_brief(const Sighting& sighting) const;
    [[nodiscard]] bool is_sum_of_bursts(const Sighting& line) const;

    double short_s_;
    double long_s_;
    mutable std::mutex mutex_;
    std::multimap<double, LastingSignal> lasting_; // by frequency
    std::deque<BriefSignal> brief_;
};

} // namespace ozma::live
