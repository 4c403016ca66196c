#pragma once

#include "pipeline/search/peaks/peak_judge.hpp"

#include <cstdint>

namespace ozma::peaks {

/// Finds the channels of stored spectra that scatter more than the file's usual ones do. The driver evens out what is
/// hundreds of channels wide; this looks along time, and so sees single channels and the ends of noisy bands.
class ChannelScatter {
public:
    explicit ChannelScatter(const PeakRules& rules) : rules_(rules), sums_(rules.bins) {}

    /// Enough pairs of consecutive frames, spread over all.
    static std::vector<std::uint32_t> sample_of(std::span<const std::uint32_t> frames);

    /// Takes the spectra of those frames in turn, each divided by its level.
    void add(std::span<const float> spectrum);

    /// [bin]: its scatter over the usual one, or 1 if it has not significantly more. Empty if none has.
    [[nodiscard]] std::vector<float> over_usual() const;

private:
    [[nodiscard]] float usual_contrast() const;

    PeakRules rules_;
    std::size_t spectra_ = 0;
    std::vector<float> first_; // of the current pair
    std::vector<float> sums_;  // [bin]: of the pairs' contrasts, |a - b| / (a + b)
};

} // namespace ozma::peaks
