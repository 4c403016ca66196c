// Compares scans on a target with scans beside it. docs/cadence.md gives the rules.
#pragma once

#include "pipeline/cadence/scan.hpp"

namespace ozma {

/// Marks the scans of the first one's target as ON, or every other one in time if their sources do not tell them apart.
void mark_on_scans(std::span<Scan> scans);

struct Events {
    std::vector<Candidate> kept; ///< most significant first, with times from the first ON scan's recording
    std::size_t vetoed = 0;      ///< are in every ON scan, but in an OFF scan too
    std::size_t unchecked = 0;   ///< of the kept: lie outside the band or the drift rates of some OFF scan
};

/// Puts the scans in order of time. `tolerance` multiplies how far a track may be from its prediction. Throws
/// InputError if they are no cadence.
Events find_events(std::span<Scan> scans, double tolerance);

} // namespace ozma
