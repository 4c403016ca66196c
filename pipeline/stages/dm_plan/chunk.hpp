#pragma once

#include "pipeline/stages/dm_plan/dm_plan.hpp"
#include "pipeline/stages/dm_plan/mask_map.hpp"
#include "pipeline/stages/dm_plan/packed_voltages.hpp"
#include "pipeline/stages/noise/data_share.hpp"

#include <memory>

namespace ozma::dispersed {

struct DevicePower;

/// A channel's noise in one chunk. Binned power is scaled to be gamma-distributed, less its mean, with a variance
/// that equals its shape. So shapes add when bins or channels do.
struct Level {
    float gamma_shape = 0; ///< of one sample; 0 if the channel is left out
    double mean = 0;       ///< the mean that was subtracted, in the recording's units
    double scale = 0;      ///< converts the recording's units to the scaled power
};

/// A burst as it was before it was masked. Times are the run's samples.
struct MaskedBurst {
    double time = 0; ///< of its centre
    double width = 0;
    double dm = 0;
    double dm_error = 0;
    double snr = 0;
    double gamma_shape = 0; ///< of the noise under all of it
    IndexRange channels{};
};

/// A stretch of a run with its interference masked, ready for a dedisperser.
struct Chunk {
    std::uint64_t first_sample = 0;
    std::size_t samples = 0;
    std::vector<Level> levels{}; ///< [channel]
    DataShare share{};           ///< in fractions of the chunk
    std::vector<MaskPatch> masks{};

    std::vector<float> power{}; ///< of stored spectra: [channel][DmPlan::chunk_samples]
    /// The same, if a device conditioned it. `power` is then empty, unless the host did so too.
    std::shared_ptr<DevicePower> device_power{};
    bool detrended = false;            ///< the level changes within the chunk, and was followed
    std::vector<MaskedBurst> bursts{}; ///< those whose centres lie in the chunk

    PackedVoltages voltages{};
    std::size_t frames = 0; ///< of each stream
    /// [channel][polarization][bin of a short FFT]: whitening weights, which give filtered power the mean 1.
    std::vector<float> weights{};
    /// One value for every `gain_samples`: the local noise power over the chunk's, or 1 where that is not clearly
    /// higher. The fine trials' thresholds are multiplied by it.
    std::vector<float> gains{};
    std::size_t gain_samples = 1;
    std::size_t polarizations = 1; ///< how many have usable data in the first channel
    bool is_overlap = false;       ///< another part owns this chunk, so its fine trials are skipped

    /// Records the part of a mask that lies in this chunk. `masked` counts from `before` samples ahead of the chunk.
    void note_mask(IndexRange masked, std::size_t before, Interval hz, double fraction = 1) {
        const auto own = [&](std::size_t sample) { return std::clamp(sample, before, before + samples) - before; };
        if (own(masked.first) < own(masked.end))
            masks.push_back({{own(masked.first), own(masked.end)}, hz, fraction});
    }
};

/// The window in which a chunk's noise is measured. It starts at `first`, or earlier if the run would cut it short.
inline IndexRange window_at(std::uint64_t first, std::size_t samples, const Band& band) {
    const std::uint64_t end = std::min(first + samples, band.samples);
    return {(end - std::min<std::uint64_t>(end, samples)) / cell_samples * cell_samples, end};
}

} // namespace ozma::dispersed
