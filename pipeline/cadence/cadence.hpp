// Compares scans on a target with scans beside it. docs/cadence.md gives the rules.
#pragma once

#include "pipeline/cadence/scan.hpp"

namespace ozma {

/// Marks as ON the scans that have the first scan's source. If sources do not tell the scans apart, ON and OFF
/// alternate in time.
void mark_on_scans(std::span<Scan> scans);

struct Event {
    Candidate candidate;           ///< with times from the first ON scan's recording
    std::vector<Candidate> tracks; ///< [scan]: as found there or, in an OFF scan, as predicted
};

struct Events {
    std::vector<Event> kept;   ///< most significant first
    std::size_t vetoed = 0;    ///< are in every ON scan, but in an OFF scan too
    std::size_t unchecked = 0; ///< of the kept: lie outside the band or the drift rates of some OFF scan

    [[nodiscard]] std::vector<Candidate> candidates() const;
    [[nodiscard]] std::string summary() const;
};

/// Sorts the scans by time, and finds the events. `tolerance` multiplies how far a track may be from its prediction.
/// Throws InputError if the scans do not form a cadence.
Events find_events(std::span<Scan> scans, double tolerance);

} // namespace ozma
