// A periodic source, folded in parts of time and strips of the band. All panels of its picture come from this cube.
#pragma once

#include "pipeline/core/dispersion.hpp"
#include "pipeline/search/pulse/pictures/traces.hpp"

namespace ozma::pictures {

/// Where a source's pulses fall in a cube. Times are those of arrival at the top of the band.
///
/// The bins are numbered on through the turns, from the start of the turn in which the run begins. A pulse lies in the
/// middle of its turn. A part holds whole turns, so that a drifting level leaves no step within its profile.
class FoldGrid {
public:
    FoldGrid(const PulseRun& pulse_run, const Candidate& periodic);

    /// In bins, with a fraction.
    [[nodiscard]] double place_at(double time_s) const {
        const double t = time_s - middle_s;
        return middle_place_ + t * (rates_[0] + t * (rates_[1] + t * rates_[2]));
    }
    [[nodiscard]] std::int64_t bin_at(double time_s) const {
        return static_cast<std::int64_t>(std::floor(place_at(time_s)));
    }
    /// A bin's place in its turn.
    [[nodiscard]] std::size_t column_of(std::int64_t bin) const {
        const auto bins = static_cast<std::int64_t>(phase.cells);
        return static_cast<std::size_t>((bin % bins + bins) % bins);
    }
    /// Bins before the first part or after the last count as theirs.
    [[nodiscard]] std::size_t part_of(std::int64_t bin) const {
        return std::min(static_cast<std::size_t>(std::max<std::int64_t>(bin, 0)) / phase.cells, turns - 1) *
               parts.cells / turns;
    }
    [[nodiscard]] std::uint64_t cube_bytes() const { return sizeof(Cell) * parts.cells * strips.cells * phase.cells; }

    double dm;
    double period_s;
    double middle_s;               ///< of the run, where the period holds
    double width_turns;            ///< of a pulse
    std::size_t sample_bins = 1;   ///< an odd number of bins that span a sample, for a period of few samples
    std::size_t image_bins = 1;    ///< that make a column of an image, which has less S/N to spare than a profile
    std::size_t channel_parts = 1; ///< as in Trial
    std::size_t turns = 1;         ///< that the run touches
    IndexRange on_pulse;           ///< columns
    Scale phase;
    Scale parts;
    Scale strips;
    std::vector<std::int64_t> strip_delays; ///< the bins that dedispersion takes off each strip

private:
    std::array<double, 3> rates_{}; // in bins per second, per second squared and per second cubed
    double middle_place_ = 0;
};

struct FoldCube {
    explicit FoldCube(const FoldGrid& own) : grid(own), strips(own.strips.cells, Canvas(own.phase, own.parts)) {}

    /// [part][column], summed over the band.
    [[nodiscard]] Canvas by_time() const;
    /// [strip][column], summed over the time.
    [[nodiscard]] Canvas by_frequency() const;

    FoldGrid grid;
    std::vector<Canvas> strips; ///< each is [part][column]
};

} // namespace ozma::pictures
