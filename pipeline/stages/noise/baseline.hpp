#pragma once

#include <span>
#include <vector>

namespace ozma {

/// Throws InputError if powers have overflowed.
void check_finite(double total_power);

/// The noise level under a spectrum, bin by bin. It follows slopes and bends, and ignores narrow signals.
///
/// Each block of bins gives a median, and the level runs exponentially from one block's centre to the next. A mean
/// of the spectrum over that level, with outliers clamped, then corrects each block: unlike a median, it keeps its
/// precision on a steep slope.
class Baseline {
public:
    /// A level this far above the broad level has climbed onto a signal.
    static constexpr float lifted = 2;

    /// Each bin of `power` is a sum or mean of `gamma_shape` powers. The level is in the same units.
    /// Throws InputError if a power is not finite.
    Baseline(std::span<const float> power, double gamma_shape, double bins_per_value);

    /// Whether the spectrum has no power at all. The level is then meaningless.
    [[nodiscard]] bool silent() const { return silent_; }
    [[nodiscard]] std::span<const float> level() const { return level_; }
    [[nodiscard]] std::size_t block_bins() const { return block_bins_; }
    /// The level scatters like a mean of this many powers.
    [[nodiscard]] double level_shape() const { return level_shape_; }

    /// The level of a sixteenth of the band around `bin`, which a broad or very strong signal does not lift.
    [[nodiscard]] float broad_level(std::size_t bin) const;
    /// What the power of a signal at `bin` is stated against: the broad level where a signal lifts the other.
    [[nodiscard]] float noise_under(std::size_t bin, float power) const;

private:
    void interpolate(float floor);

    std::size_t block_bins_;
    double level_shape_;
    bool silent_ = false;
    std::vector<float> nodes_; // the level at each block's centre
    std::vector<float> level_;
};

} // namespace ozma
