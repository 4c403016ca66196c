// From fold crossings to sources. One source crosses at many DMs and harmonics. So the best crossing is refined, the
// source is subtracted from the series, the crossings that fade with it are dropped, and the next best follows.
#pragma once

#include "pipeline/stages/dedisperse/tables.hpp"
#include "pipeline/stages/fold/fold_scan.hpp"

#include <functional>

namespace ozma::dispersed {

/// The most periodic sources that are reported for one run.
inline constexpr std::size_t max_sources = 128;
/// The most crossings that are fitted to find them.
inline constexpr std::size_t max_fits = 4 * max_sources;

/// What an orbit does to a source's period over the run, in the terms of FourierPlan.
struct Orbit {
    double drift = 0;
    double drift_error = 0;
    std::optional<double> bend{};
};

/// A pulse that repeats. Times are in samples, and the period holds at the middle of the series.
struct Periodic {
    double period = 0;
    double time = 0; ///< of a pulse's centre, in the middle of its sweep
    double width = 0;
    double dm = 0;
    double snr = 0;
    double gamma_shape = 0; ///< of the sum of all its boxcars
    std::size_t dm_trial = 0;
    std::size_t members = 1; ///< the crossings that it stands for
    std::optional<double> period_error{};
    std::optional<double> dm_error{};
    bool is_undispersed = false; ///< it is no stronger at its DM than at DM 0, or than far from its DM
    std::optional<Orbit> orbit{};
    double least_sigma = 0; ///< of its sum of harmonics, which a boxcar may fall short of
};

/// The folded octave's series, by trial. Different trials are read and written at the same time.
struct FoldedSeries {
    std::function<std::vector<float>(std::size_t)> read;
    std::function<void(std::size_t, std::span<const float>)> write;
    double gamma_shape = 0;    ///< of one bin
    bool lack_sources = false; ///< that they still held when the crossings were found
};

/// One entry for each source. Bright sources are subtracted from the series for good.
std::vector<Periodic> refined_sources(const DmPlan& plan, const DedispersionTables& tables, const FoldedSeries& series,
                                      std::vector<FoldCrossing> crossings, std::size_t threads);

/// The sources that can be told without the series: the best crossings that are not harmonics of each other, unrefined.
std::vector<Periodic> unrefined_sources(const DmPlan& plan, double gamma_shape, std::vector<FoldCrossing> crossings);

} // namespace ozma::dispersed
