// The trial frequencies, accelerations and jerks for the series of one octave.
//
// With u running from -1/2 to 1/2 over the run, a harmonic's phase in turns is
//
//     r u + z (u^2 - 1/12) / 2 + w (u^3 - 3 u / 20) / 6,
//
// whose three terms are independent in a fit. An orbit gives z = -drift r and w = -bend r, so all of a pulsar's
// harmonics lie on one ray through the plane of r and z. A wedge is some neighbouring rays, and can be searched alone.
//
//     z |        . - '|      a wedge
//       |  . - ' . - '|
//       |: - - - - - -|---> r
//
// The templates reach only so far in z and w. Steeper rays end where they leave that range, and lie further apart.
#pragma once

#include "pipeline/stages/dm_plan/dm_plan.hpp"

#include <complex>

namespace ozma::dispersed {

inline constexpr std::size_t wedge_trials = 16;
/// Only the best crossing of so many columns is kept.
inline constexpr std::size_t cell_columns = 16;
inline constexpr std::size_t max_harmonics = 32;
/// The reach of the templates.
inline constexpr double max_z = 1000;
inline constexpr double max_w = 600;

/// A source's rotation, or that of one harmonic.
struct Spin {
    double r = 0;
    double z = 0;
    double w = 0;

    [[nodiscard]] Spin times(double factor) const { return {r * factor, z * factor, w * factor}; }
    [[nodiscard]] double turns_at(double u) const {
        return r * u + z * (u * u - 1.0 / 12) / 2 + w * (u * u - 0.15) * u / 6;
    }
    /// How far its frequency strays from r.
    [[nodiscard]] double reach() const { return std::abs(z) / 2 + std::abs(w) / 10; }
};

struct Wedge {
    std::vector<double> drifts; ///< at most `wedge_trials`; the last stands for any more
    double bend = 0;
    std::size_t columns = 0;

    /// Trials are stored in fours.
    [[nodiscard]] std::size_t trials() const { return fft::round_up(drifts.size(), 4); }
    [[nodiscard]] double drift_of(std::size_t trial) const { return drifts[std::min(trial, drifts.size() - 1)]; }
};

/// The transform of one octave's series, which is padded.
struct SpectrumShape {
    SpectrumShape(const DmPlan& plan, std::size_t octave);

    std::size_t bins;
    double filled;  ///< the fraction of a padded series that is the run
    double first_u; ///< of the middle of a series' first bin
};

struct AccelGrid : SpectrumShape {
    AccelGrid(const DmPlan& plan, std::size_t octave);

    std::size_t oversampling;  ///< columns in a bin
    std::size_t stages;        ///< sums of 1, 2, 4, ... harmonics
    IndexRange fundamentals{}; ///< in columns
    std::vector<Wedge> wedges{};
    std::size_t columns = 0; ///< of the widest wedge
    double z_step = 0;       ///< between templates
    double w_step = 0;
    std::size_t z_templates = 0; ///< on each side of 0
    std::size_t w_templates = 0;
    std::size_t block = 0;  ///< bins that are filtered together
    std::size_t margin = 0; ///< bins at each end of a block that wrap round

    /// The same trials, as far as the highest harmonic of a sum lies at or under `r`.
    [[nodiscard]] AccelGrid up_to(double r) const;

    [[nodiscard]] double r_of(double column) const { return column * filled / static_cast<double>(oversampling); }
    [[nodiscard]] std::size_t hop() const { return block - 2 * margin; }
    [[nodiscard]] std::size_t block_columns() const { return hop() * oversampling; }
    [[nodiscard]] std::size_t blocks(const Wedge& wedge) const {
        return fft::divide_up(wedge.columns, block_columns());
    }
    /// The columns that the widest wedge's blocks fill.
    [[nodiscard]] std::size_t pitch() const { return fft::round_up(columns, block_columns()); }
    [[nodiscard]] std::size_t stage_cells() const { return pitch() / cell_columns; }

    /// [row][block]: what a block's inverse transform is multiplied by. The rows shift it to each column of a bin, then
    /// undo each w, then each z.
    [[nodiscard]] std::vector<std::complex<float>> filters() const;
    [[nodiscard]] std::size_t zero_w() const { return oversampling + w_templates; }
    [[nodiscard]] std::size_t zero_z() const { return zero_w() + w_templates + 1 + z_templates; }
    /// [wedge][trial, then the jerk]: rows of filters() for each half of a hop, in units of 2^-32. Whole numbers make
    /// the host and a device choose the same row.
    [[nodiscard]] std::vector<std::int64_t> slopes() const;
    static std::int64_t rows_at(std::int64_t slope, std::size_t its_block) {
        return (slope * static_cast<std::int64_t>(2 * its_block + 1) + (std::int64_t{1} << 31)) >> 32;
    }

    /// How many different sums a stage tries in one series.
    [[nodiscard]] double trials(std::size_t stage) const;
};

} // namespace ozma::dispersed
