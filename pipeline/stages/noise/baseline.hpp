#pragma once

#include <span>
#include <vector>

namespace ozma {

/// Throws InputError if powers have overflowed.
void check_finite(double total_power);

/// The baseline: the noise level under a spectrum, bin by bin. It follows slopes and bends, and ignores narrow signals.
///
/// It is made in two passes over blocks of bins. First each block's median gives a level, which is interpolated
/// exponentially between the blocks' centres. Then the spectrum is divided by that level, and each block is corrected
/// by the winsorised mean of its ratios (clamped at the 1% and 99% points of noise). That mean scatters less than a
/// median does, most of all on a steep slope.
///
/// No ramp between blocks fits a step. There the level is taken from the nearest few bins, in a way that keeps an edge
/// of any shape.
class Baseline {
public:
    /// A level that is this many times broad_level() has been lifted by a signal.
    static constexpr float lifted = 2;

    /// Each bin of `power` is a sum or mean of `gamma_shape` powers. The level is in the same units.
    /// Throws InputError if a power is not finite.
    Baseline(std::span<const float> power, double gamma_shape, double bins_per_value);

    /// Whether the spectrum has no power at all. The level is then meaningless.
    [[nodiscard]] bool silent() const { return silent_; }
    [[nodiscard]] std::span<const float> level() const { return level_; }
    [[nodiscard]] std::size_t block_bins() const { return block_bins_; }
    /// Below this lie the rounding errors of a float FFT, and no level.
    [[nodiscard]] float floor() const { return floor_; }
    /// The level scatters like a mean of this many powers.
    [[nodiscard]] double level_shape() const { return level_shape_; }

    /// The level of a sixteenth of the band around `bin`, which a broad or very strong signal does not lift.
    [[nodiscard]] float broad_level(std::size_t bin) const;
    /// The level to state a signal's power against: level(), or broad_level() if a signal has lifted that.
    [[nodiscard]] float noise_under(std::size_t bin, float power) const;

private:
    void interpolate();
    void follow_edges(std::span<const float> power, double gamma_shape, double bins_per_value);

    std::size_t block_bins_;
    double level_shape_;
    float floor_ = 0;
    bool silent_ = false;
    std::vector<float> nodes_; // the level at each block's centre
    std::vector<float> level_;
};

} // namespace ozma
