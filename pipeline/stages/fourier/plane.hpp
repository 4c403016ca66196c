// The arithmetic of the acceleration search, which the host or a device does, a wedge at a time.
//
// A spectrum is correlated with a template by overlap-save. The inverse FFT of a block of its bins is the series, mixed
// down to that narrow band. That is multiplied by the template's exact chirp, and transformed again. The powers fill a
// plane of columns and trials, as bytes. Sums of 2, 4, 8, ... harmonics then follow each trial's ray: the sum at a
// column adds the columns at 1/2 of it, then those at 1/4 and 3/4, and so on.
//
// A power that crosses its threshold by itself is reported so, and is stored as noise. A bright line therefore spoils
// few of the sums that pass through it.
#pragma once

#include "pipeline/compute/checker.hpp"
#include "pipeline/stages/fourier/accel_grid.hpp"

#include <array>
#include <bit>
#include <memory>

namespace ozma::fft {
class Device;
}

namespace ozma::dispersed {

struct PlaneLimits {
    float single = 0;                ///< on one power
    std::vector<std::uint32_t> sums; ///< [stage], in the plane's units; the first is not used

    /// From a power to the plane's bytes.
    [[nodiscard]] float scale() const { return 255 / single; }
};

/// The best crossing in one cell. kernels/pulse/acceleration.cl has the same layout.
struct PlaneHit {
    std::uint32_t cell = 0;                           ///< [stage][column / cell_columns]
    std::uint32_t best = 0;                           ///< [score][trial][column % cell_columns]
    std::array<std::uint8_t, max_harmonics> powers{}; ///< from the fundamental up

    [[nodiscard]] std::size_t trial() const { return best / cell_columns % wedge_trials; }
    /// A sum in the plane's units, or the top bits of a single power.
    [[nodiscard]] std::uint32_t score() const { return best / cell_columns / wedge_trials; }
    [[nodiscard]] float single_power() const { return std::bit_cast<float>(score() << 8); }

    bool operator==(const PlaneHit&) const = default;
};

/// The powers of a wedge's trials at one column.
using PlaneColumn = std::array<std::uint8_t, wedge_trials>;

class Plane {
public:
    Plane() = default;
    Plane(const Plane&) = delete;
    Plane& operator=(const Plane&) = delete;
    virtual ~Plane() = default;

    /// Noise has the power 1 in it. It must last until the next is loaded.
    virtual void load(std::span<const std::complex<float>> spectrum) = 0;
    /// Returns the hits by rising cell.
    virtual std::vector<PlaneHit> search(std::size_t wedge) = 0;
    /// Those of the last search.
    virtual std::vector<PlaneColumn> powers() = 0;
};

/// These keep references to their arguments.
std::unique_ptr<Plane> make_host_plane(const AccelGrid& grid, const PlaneLimits& limits);
std::unique_ptr<Plane> make_device_plane(fft::Device& device, const AccelGrid& grid, const PlaneLimits& limits);

/// What the host makes of some of a wedge's blocks, to check a device by.
struct PlanePart {
    /// It takes the sums of harmonics from the device's powers, since rounding may change a byte and so a hit.
    PlanePart(const AccelGrid& grid, const PlaneLimits& limits, std::span<const std::complex<float>> spectrum,
              std::size_t wedge, IndexRange blocks, std::span<const PlaneColumn> device_powers);

    IndexRange columns;
    std::vector<PlaneColumn> powers; ///< of those columns
    std::vector<PlaneHit> hits;      ///< in those columns
};

/// What the checks of all of a device's planes share.
struct PlaneChecks {
    Checker checker;
    Checker::Calls searches{0};
    std::mutex mutex{}; ///< so that the host holds one plane at a time
};

/// Has the host repeat some of the device's searches. Throws MismatchError.
std::unique_ptr<Plane> with_checks(std::unique_ptr<Plane> device, const AccelGrid& grid, const PlaneLimits& limits,
                                   PlaneChecks& checks);

} // namespace ozma::dispersed
