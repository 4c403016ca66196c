// The periodicity search. The dedispersed series of a whole run wait in a temporary file, and a FoldScan then runs the
// FFA on each.
#pragma once

#include "pipeline/compute/checker.hpp"
#include "pipeline/compute/devices.hpp"
#include "pipeline/input/scratch_file.hpp"
#include "pipeline/stages/dedisperse/downsampling_chain.hpp"
#include "pipeline/stages/fold/sources.hpp"

namespace ozma::dispersed {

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
    const std::vector<FoldCrossing>& scan(const Backend& backend, Checks checks,
                                          const std::function<void(double)>& progress);
    /// Reduces the crossings to one entry for each source. It needs the series of all trials, and spoils them.
    [[nodiscard]] std::vector<Periodic> sources(std::vector<FoldCrossing> crossings, const DedispersionTables& tables);
    /// Saves or restores the progress, the crossings and the series.
    void store(State& state);

private:
    [[nodiscard]] std::uint64_t place_of(std::size_t trial, std::size_t bin) const;
    [[nodiscard]] std::vector<float> series_of(std::size_t trial) const;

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
