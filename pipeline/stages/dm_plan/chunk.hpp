#pragma once

#include "pipeline/stages/dm_plan/dm_plan.hpp"
#include "pipeline/stages/dm_plan/mask_map.hpp"

namespace ozma::dispersed {

/// Some consecutive frames of a chunk's [channel][polarization][frame].
struct Frames {
    bool packed = false; ///< as they were recorded; otherwise floats
    std::size_t first = 0;
    std::size_t count = 0;
    std::size_t first_byte = 0;
};

/// A channel's noise in one chunk. Binned power is scaled to be gamma-distributed, less its mean, with a variance
/// that equals its shape. So shapes add when bins or channels do.
struct Level {
    float gamma_shape = 0; ///< of one sample; 0 if the channel is left out
    double mean = 0;       ///< that was taken off, in the recording's units
    double scale = 0;      ///< from those units to one sample's power
};

/// A stretch of a run with its interference masked, ready for a dedisperser.
struct Chunk {
    std::uint64_t first_sample = 0;
    std::size_t samples = 0;
    std::vector<Level> levels{}; ///< [channel]
    double masked_fraction = 0;
    std::vector<MaskPatch> masks{};

    std::vector<float> power{}; ///< of stored spectra: [channel][DmPlan::chunk_samples]
    bool detrended = false;     ///< more than its means has been taken off

    std::vector<Frames> voltages{};
    std::vector<std::byte> bytes{};
    std::size_t frames = 0; ///< of each stream
    /// [channel][polarization][bin of a short FFT]. With them, a channel's filtered power has the mean 1.
    std::vector<float> weights{};
    /// For the fine trials, every `gain_samples` from its start: how far the noise is above its level there, or 1.
    std::vector<float> gains{};
    std::size_t gain_samples = 1;
    std::size_t polarizations = 1; ///< that are live in the first channel
    bool is_overlap = false;       ///< it only completes other chunks' series, so it has no fine trials

    /// Notes the part of a mask that lies in this chunk. Its samples count from `before` samples before the chunk's
    /// first.
    void note_mask(IndexRange masked, std::size_t before, Interval hz, double share = 1) {
        const auto own = [&](std::size_t sample) { return std::clamp(sample, before, before + samples) - before; };
        if (own(masked.first) < own(masked.end))
            masks.push_back({{own(masked.first), own(masked.end)}, hz, share});
    }
};

/// The samples that a chunk's noise is measured in: those from `first` on or, where the run ends sooner, its last ones.
inline IndexRange window_at(std::uint64_t first, std::size_t samples, const Band& band) {
    const std::uint64_t end = std::min(first + samples, band.samples);
    return {(end - std::min<std::uint64_t>(end, samples)) / cell_samples * cell_samples, end};
}

} // namespace ozma::dispersed
