// What a scan shows of a signal that has no track of its own there: by the scan's list, and in its recording.
#pragma once

#include "pipeline/cadence/linking.hpp"
#include "pipeline/cadence/track_power.hpp"

namespace ozma::cadence {

struct Sighting {
    std::optional<double> listed_snr{};      ///< of the strongest listed track that fits the prediction
    std::optional<double> burst_snr{};       ///< of a listed burst that may lie on it
    std::vector<Wanderer> beside{};          ///< listed tracks that may be the signal after wandering
    std::vector<double> burst_snrs_beside{}; ///< of such tracks that are flagged rfi, so that their place says little
    bool is_covered = false;                 ///< by the scan's search
    std::optional<TrackPower> measured{};
};

/// Fills in what the list of scan number `index` says.
Sighting look_in_list(std::span<const ScanTracks> scans, const Chain& chain, std::size_t index);

/// Measures each chain in the recording of scan number `index`, which was searched with `settings`. Throws InputError.
std::vector<std::optional<TrackPower>> look_in_recording(std::span<const ScanTracks> scans,
                                                         std::span<const Chain* const> chains, std::size_t index,
                                                         const Recording& recording, const SearchSettings& settings);

} // namespace ozma::cadence
