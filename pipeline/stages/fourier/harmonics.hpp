// Folding in the Fourier domain. The bins around each harmonic are transformed back, turned by the harmonic's phase,
// and summed in parts of the run. That is the transform, along phase, of the usual cube of profiles against time, with
// the noise already whitened and known interference left out.
#pragma once

#include "pipeline/stages/fourier/accel_grid.hpp"
#include "pipeline/stages/fourier/series_spectrum.hpp"

#include <array>
#include <functional>

namespace ozma::dispersed {

class Harmonics {
public:
    static constexpr std::size_t parts = 32;
    /// Over all parts, noise has the power 1.
    using Parts = std::array<std::complex<double>, parts>;
    /// Whether a harmonic with this spin and power belongs to another source.
    using IsTaken = std::function<bool(const Spin&, double power)>;

    /// Takes up to `most` harmonics, as far as the spectrum reaches.
    Harmonics(const SeriesSpectrum& spectrum, const Spin& spin, std::size_t most, const IsTaken& is_taken);

    static double u_of(std::size_t part) { return (static_cast<double>(part) + 0.5) / parts - 0.5; }

    [[nodiscard]] const Spin& spin() const { return spin_; }
    /// From the fundamental up. Those that are taken or zapped are zero.
    [[nodiscard]] std::span<const Parts> all() const { return all_; }
    /// 0 for the same ones.
    [[nodiscard]] const std::vector<double>& powers() const { return powers_; }

private:
    Spin spin_;
    std::vector<Parts> all_;
    std::vector<double> powers_;
};

/// The least logarithm of the chance that noise gives the sum of the first 1, 2, 4, ... powers. Zeros do not count.
double best_log_chance(std::span<const double> powers);

/// A fold also responds to sources at multiples and fractions of its frequency. This finds the source's own.
Spin fundamental_of(const SeriesSpectrum& spectrum, Spin spin, const Harmonics::IsTaken& is_taken);

} // namespace ozma::dispersed
