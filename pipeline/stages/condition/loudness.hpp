// Finds where stored spectra scatter more or less than usual, in time and in eighths of the band.
//
// A bright pulse must not count as scatter. So two measures must both be high: the squared differences of consecutive
// values, which a wide pulse leaves as they are, and the squares of the values below the mean, which a narrow one does.
#pragma once

#include "pipeline/stream/selection.hpp"

#include <span>

namespace ozma::dispersed {

struct UnevenStretch {
    IndexRange samples;
    IndexRange channels;
    float variance = 1; ///< over the usual one
};

class Loudness {
public:
    Loudness() = default;
    /// A channel whose gain is 0 is not in use.
    explicit Loudness(std::span<const float> gains);

    /// Takes the next spectrum, levelled and scaled.
    void add(std::span<const float> spectrum);
    /// They do not overlap.
    [[nodiscard]] std::vector<UnevenStretch> stretches() const;

private:
    struct Squares {
        float differences = 0;
        float lows = 0;
        float count = 0; // of the values that are not blank
    };

    [[nodiscard]] std::vector<float> variances(IndexRange parts, std::size_t fewest_values) const;

    std::vector<IndexRange> parts_; // of the channels
    std::vector<std::size_t> live_; // [part]: channels in use
    std::size_t samples_ = 0;
    std::vector<float> previous_;    // [channel]
    std::vector<float> differences_; // [channel]: of the block in hand
    std::vector<float> lows_;        // [channel]: of the block in hand
    std::vector<float> counts_;      // [channel]: of the block in hand
    std::vector<Squares> blocks_;    // [block][part]
};

} // namespace ozma::dispersed
