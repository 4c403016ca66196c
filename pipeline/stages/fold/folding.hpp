// The fast folding search of a run: it collects the dedispersed series, and a FoldScan then runs the FFA on each.
#pragma once

#include "pipeline/compute/checker.hpp"
#include "pipeline/compute/devices.hpp"
#include "pipeline/stages/fold/series_file.hpp"
#include "pipeline/stages/fold/sources.hpp"

namespace ozma::dispersed {

class Folding {
public:
    /// Keeps a reference to the plan. Throws InputError if the folder lacks room.
    Folding(const DmPlan& plan, IndexRange trials, const std::filesystem::path& folder, std::size_t threads);

    /// The memory that each folding thread takes.
    static std::uint64_t thread_bytes(const DmPlan& plan);

    void add(const SeriesPiece& piece, ThreadTeam& team) { file_.add(piece, team); }
    [[nodiscard]] SeriesFile& file() { return file_; }
    /// The largest gamma shape that a bin of the series has.
    [[nodiscard]] double gamma_shape() const { return file_.gamma_shape(); }
    /// Folds the trials that are left. `progress` is called with the fraction that is done, and may call store().
    const std::vector<FoldCrossing>& scan(const Backend& backend, Checks checks,
                                          const std::function<void(double)>& progress);
    /// Reduces the crossings to one entry for each source. It needs the series of all trials, and spoils them.
    /// `subtract`, if given, takes sources that are known already out of a series. Threads call it at once.
    [[nodiscard]] std::vector<Periodic> sources(std::vector<FoldCrossing> crossings, const DedispersionTables& tables,
                                                const std::function<void(std::span<float>)>& subtract = {});
    /// Saves or restores the progress, the crossings and the series.
    void store(State& state);

private:
    [[nodiscard]] std::vector<float> series_of(std::size_t trial) const;

    const DmPlan& plan_;
    IndexRange trials_;
    std::size_t threads_;
    SeriesFile file_;
    std::size_t scanned_ = 0;
    std::vector<FoldCrossing> crossings_;
};

} // namespace ozma::dispersed
