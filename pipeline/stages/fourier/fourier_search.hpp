// The Fourier search of a run: it collects the dedispersed series, and then searches the plane of each.
#pragma once

#include "pipeline/compute/devices.hpp"
#include "pipeline/stages/fold/series_file.hpp"
#include "pipeline/stages/fourier/crossings.hpp"
#include "pipeline/stages/fourier/series_spectrum.hpp"

namespace ozma::dispersed {

class FourierSearch {
public:
    /// `trials` are some of FourierPlan::trials. Keeps a reference to the plan. Throws InputError if the folder lacks
    /// room.
    FourierSearch(const DmPlan& plan, IndexRange trials, const std::filesystem::path& folder, std::size_t threads);

    /// The host's memory, in bytes.
    struct Needs {
        std::uint64_t fixed = 0;
        std::uint64_t per_thread = 0;
    };
    static Needs needs(const DmPlan& plan, const Backend& backend);

    void add(const SeriesPiece& piece, ThreadTeam& team);
    /// Searches the trials that are left. `progress` is called with the fraction that is done, and may call store().
    const std::vector<FourierCrossing>& scan(const Backend& backend, Checks checks, Digest& digest,
                                             const std::function<void(double)>& progress);
    /// The trial after the last is FourierPlan::zero_dm. Threads may call this at once.
    [[nodiscard]] SeriesSpectrum spectrum_of(std::size_t trial) const;
    /// Of one sample of a series.
    [[nodiscard]] double gamma_shape() const;
    /// Saves or restores the progress, the crossings and the series.
    void store(State& state);

private:
    void scan_octave(std::size_t end, const Backend& backend, Checks checks, Digest& digest,
                     const std::function<void(double)>& progress);

    const DmPlan& plan_;
    IndexRange own_;
    std::size_t threads_;
    FourierTrials trials_;
    std::map<std::size_t, SeriesFile> files_; // by octave
    std::size_t scanned_ = 0;
    std::vector<FourierCrossing> crossings_;
    std::size_t kept_ = 0; // by the last keep_best()
};

} // namespace ozma::dispersed
