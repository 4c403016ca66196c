// The periodicity search. The dedispersed series of a whole run wait in a temporary file, and a FoldScan then runs the
// FFA on each. One source crosses at many DMs and harmonics. So the best crossing is refined, its profile is subtracted
// from the series, the crossings that fade with it are dropped, and the same is done with the next best.
#pragma once

#include "pipeline/input/scratch_file.hpp"
#include "pipeline/stages/dedisperse/downsampling_chain.hpp"
#include "pipeline/stages/fold/fold_scan.hpp"

namespace ozma::dispersed {

/// The most periodic sources that are reported for one run.
inline constexpr std::size_t max_sources = 32;

/// A pulse that repeats. `event` is the first pulse, with all pulses' mean energy and the gamma shape of their sum.
struct Periodic {
    Event event;
    double period = 0; ///< in samples
};

/// The sources that can be told without the series: the best crossings that are not harmonics of each other, unrefined.
std::vector<Periodic> unrefined_sources(const DmPlan& plan, double gamma_shape, std::vector<FoldCrossing> crossings);

class Folding {
public:
    /// Keeps a reference to the plan. Throws InputError if the folder lacks room.
    Folding(const DmPlan& plan, IndexRange trials, const std::filesystem::path& folder, std::size_t threads);

    /// Throws as the constructor would, and takes no room.
    static void check_room(const DmPlan& plan, std::size_t trials, const std::filesystem::path& folder);
    /// The memory that each folding thread takes.
    static std::uint64_t thread_bytes(const DmPlan& plan);

    void add(const SeriesPiece& piece);
    /// The largest gamma shape that a bin of the series has.
    [[nodiscard]] double gamma_shape() const { return gamma_shape_; }
    /// Folds the trials that are left. `progress` is called with the fraction that is done, and may call store().
    const std::vector<FoldCrossing>& scan(const std::function<void(double)>& progress);
    /// Reduces the crossings to one entry for each source, the best first. It needs the series of all trials.
    [[nodiscard]] std::vector<Periodic> sources(std::vector<FoldCrossing> crossings) const;
    /// Saves or restores the progress, the crossings and the series.
    void store(State& state);

private:
    [[nodiscard]] std::uint64_t place_of(std::size_t trial, std::size_t bin) const;
    [[nodiscard]] std::vector<float> series_of(std::size_t trial, std::span<const Periodic> without) const;
    [[nodiscard]] Periodic refined(const FoldCrossing& crossing, const PeriodRange& range,
                                   std::span<const Periodic> known) const;
    void drop_explained(std::vector<FoldCrossing>& crossings, const FoldScan& scan,
                        std::span<const Periodic> known) const;

    const DmPlan& plan_;
    const Octave& octave_;
    IndexRange trials_;
    std::size_t threads_;
    ScratchFile file_;     // [trial][bin]
    std::size_t bins_ = 0; // how many bins of each series have been added
    double gamma_shape_ = 0;
    std::size_t scanned_ = 0;
    std::vector<FoldCrossing> crossings_;
};

} // namespace ozma::dispersed
