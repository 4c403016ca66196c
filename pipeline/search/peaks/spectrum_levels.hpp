#pragma once

#include "pipeline/search/peaks/band_parts.hpp"

namespace ozma::peaks {

/// The highest peak of a spectrum.
struct StrongestPeak {
    std::size_t bin = 0;
    std::size_t width = 1; ///< at half its power
    float over_mean = 0;   ///< its power over its bin's mean in the tile
    float over_level = 0;  ///< over the tile's baseline there
    float over_noise = 0;  ///< over the median of that baseline
};

/// The noise level and the weight of each spectrum of one stream of a tile, in each part of the band. Levels are
/// relative to the tile's usual spectrum, so they hold no bandpass and no steady signal. Both are exactly 1 unless the
/// spectrum differs significantly.
class SpectrumLevels {
public:
    /// amplitudes: [spectrum][part], from BandParts::add_amplitudes().
    SpectrumLevels(const PeakRules& rules, std::vector<float> amplitudes);

    [[nodiscard]] bool is_usual(std::size_t spectrum) const { return margins_[spectrum] == 1; }
    /// These two are [part]. A dead part has the weight 0.
    [[nodiscard]] std::span<const float> levels(std::size_t spectrum) const { return of(levels_, spectrum); }
    [[nodiscard]] std::span<const float> weights(std::size_t spectrum) const { return of(weights_, spectrum); }

    /// [part]: the sum of the spectra's weights, and how many equal spectra their weighted sum is worth.
    [[nodiscard]] std::span<const float> total_weights() const { return total_weights_; }
    [[nodiscard]] std::span<const float> worth() const { return worth_; }

    /// [part]: what to judge the spikes of a spectrum against. That allows for the levels' errors, and leaves out what
    /// the skirt of its strongest bin can have added to them.
    [[nodiscard]] std::vector<float> spike_levels(std::size_t spectrum, const StrongestPeak& peak) const;
    /// None of those is lower.
    [[nodiscard]] float least_spike_level(std::size_t spectrum) const;

    /// For a tile with so many spectra in all its streams.
    static std::uint64_t memory_bytes(std::size_t bins, std::size_t spectra) {
        return (4 * BandParts(bins).count() + 4) * spectra * sizeof(float);
    }

private:
    struct LastingShape;

    template <typename Values>
    [[nodiscard]] auto of(Values& values, std::size_t spectrum) const -> decltype(std::span(values)) {
        return std::span(values).subspan(spectrum * parts_.count(), parts_.count());
    }
    [[nodiscard]] std::vector<float> column(std::size_t part, IndexRange spectra, std::size_t enough) const;
    [[nodiscard]] std::vector<float> take_out_gains();
    [[nodiscard]] float measured_error() const;
    void keep_significant_gains(std::vector<float>& gains, float error);
    [[nodiscard]] std::vector<LastingShape> take_out_lasting_shapes(std::vector<float>& gains, float error);
    void keep_significant_shapes(std::span<const float> gains, std::span<const LastingShape> lasting, float error);
    void weigh(std::span<const float> gains, std::span<const LastingShape> lasting, float error);
    void add_margin(std::size_t spectrum, float error);

    PeakRules rules_;
    BandParts parts_;
    std::size_t spectra_;
    float least_error_;
    std::vector<float> bandpass_ = std::vector<float>(parts_.count(), 1); // [part]: what the amplitudes were divided by
    std::vector<float> levels_;                                           // [spectrum][part]
    std::vector<float> weights_;                                          // [spectrum][part]
    std::vector<float> lasting_; // [spectrum]: the level of the spectra around it
    std::vector<float> margins_; // [spectrum]: over 1 if its levels were measured
    std::vector<float> total_weights_;
    std::vector<float> worth_;
};

} // namespace ozma::peaks
