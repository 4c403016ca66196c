#pragma once

#include "pipeline/input/scratch_file.hpp"
#include "pipeline/stages/dedisperse/downsampling_chain.hpp"
#include "pipeline/stages/fold/fold_scan.hpp"

namespace ozma::dispersed {

/// In one run.
inline constexpr std::size_t most_sources = 32;

/// A pulse that repeats. The event is its first, with the mean energy of all and the shape of their sum.
struct Periodic {
    Event event;
    double period = 0; ///< in samples
};

/// What a part of a job can say without the other parts' series: the best of the crossings that are no harmonics of
/// each other, as they are.
std::vector<Periodic> rough_sources(const DmPlan& plan, double gamma_shape, std::vector<FoldCrossing> crossings);

/// Keeps some trials' series of a run in a temporary file, and then searches them for pulses that repeat.
class Folding {
public:
    /// Keeps a reference to the plan. Throws InputError if the folder lacks room.
    Folding(const DmPlan& plan, IndexRange trials, const std::filesystem::path& folder, std::size_t threads);

    /// Throws as the constructor would, and takes no room.
    static void check_room(const DmPlan& plan, std::size_t trials, const std::filesystem::path& folder);
    /// What each thread takes.
    static std::uint64_t thread_bytes(const DmPlan& plan);

    void add(const SeriesPiece& piece);
    /// Of one bin, where it is largest.
    [[nodiscard]] double gamma_shape() const { return gamma_shape_; }
    /// Folds the trials that are left. `progress` hears the share that is done, and may call store().
    const std::vector<FoldCrossing>& scan(const std::function<void(double)>& progress);
    /// One for each source, the best first. It needs the series of all trials.
    [[nodiscard]] std::vector<Periodic> sources(std::vector<FoldCrossing> crossings) const;
    /// With the series.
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
    std::size_t bins_ = 0; // of each trial, that have been added
    double gamma_shape_ = 0;
    std::size_t scanned_ = 0;
    std::vector<FoldCrossing> crossings_;
};

} // namespace ozma::dispersed
