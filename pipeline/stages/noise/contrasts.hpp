// The scatter of stored spectra is measured on contrasts, (a - b) / (a + b) for pairs of nearby bins. They need no
// level, so no bandpass, gain or broad signal adds to them. Each pair's mean over time is subtracted, since a fixed
// pattern is not noise.
#pragma once

#include "pipeline/input/recording.hpp"
#include "pipeline/stages/noise/blocks.hpp"

namespace ozma {

/// How spectra of some width are cut into pairs, and those into blocks. Pair i is bins 2i and 2i + pair_distance.
struct ContrastRule {
    /// Beyond a window's correlation; and odd, so that no bin is in two pairs.
    static constexpr std::size_t pair_distance = 3;
    static constexpr std::size_t fewest_bins = 224 + pair_distance;
    static constexpr std::size_t most_pooled_frames = 63;

    ContrastRule(std::size_t its_bins, const StoredNoise& noise);

    /// Every so-manieth of some frames is pooled: those give the pattern, and the band's lasting scatter.
    static std::size_t stride(std::size_t frames) { return (frames - 1) / most_pooled_frames + 1; }
    /// In a narrow spectrum, one broad signal could pass for a part of the band.
    [[nodiscard]] bool is_narrow() const { return bins < 1024; }
    [[nodiscard]] std::size_t count() const { return blocks.count(pairs); }
    [[nodiscard]] std::size_t first_pair(std::size_t block) const { return blocks.first(block, pairs); }

    std::size_t bins;
    std::size_t pairs;
    double gamma_shape;
    BlockRule blocks;
};

/// Stored spectra whose blanks have been filled, or the same neighbouring bins of each.
struct FilledSpectra {
    std::span<const float> values;     ///< [frame][bin]
    const std::vector<bool>& is_blank; ///< the same, or empty
    std::size_t bins;                  ///< that it has of each frame
    std::size_t first_bin = 0;
};

/// [listed frame][block]: the moments of the contrasts, less their pattern, in the blocks from `first_block` up to
/// `end_block`. Narrow spectra must be whole.
std::vector<ClippedMoments> contrast_moments(const FilledSpectra& spectra, std::span<const std::uint32_t> frames,
                                             const ContrastRule& rule, std::size_t first_block, std::size_t end_block);

} // namespace ozma
