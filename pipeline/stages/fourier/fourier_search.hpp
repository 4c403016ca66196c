// The Fourier search of a run: it collects the dedispersed series, and then searches the plane of each.
#pragma once

#include "pipeline/compute/devices.hpp"
#include "pipeline/stages/fold/series_file.hpp"
#include "pipeline/stages/fourier/bright_source.hpp"
#include "pipeline/stages/fourier/crossings.hpp"
#include "pipeline/stages/fourier/series_spectrum.hpp"

namespace ozma::dispersed {

/// What a search runs on.
struct SearchMeans {
    Backend backend;
    Checks checks;
    std::size_t threads;
};

class FourierSearch {
public:
    /// `own` are some of FourierPlan::trials. Keeps a reference to the trials. Throws InputError if the folder lacks
    /// room.
    FourierSearch(const FourierTrials& trials, IndexRange own, const std::filesystem::path& folder, SearchMeans means);

    /// The host's memory, in bytes.
    struct Needs {
        std::uint64_t fixed = 0;
        std::uint64_t per_thread = 0;
    };
    static Needs needs(const FourierTrials& trials, const Backend& backend);

    void add(const SeriesPiece& piece, ThreadTeam& team);
    [[nodiscard]] SeriesFile& file(std::size_t octave) { return files_.at(octave); }
    /// Searches the trials that are left. `progress` is called with the fraction that is done, and may call store().
    const std::vector<FourierCrossing>& scan(Digest& digest, const std::function<void(double)>& progress);
    /// Searches all its trials again without some sources, up to the frequency `r`.
    [[nodiscard]] std::vector<FourierCrossing> scan_without(std::span<const BrightSource> sources, double r) const;

    [[nodiscard]] const FourierTrials& trials() const { return trials_; }
    [[nodiscard]] std::size_t threads() const { return means_.threads; }
    /// Fills `values`, which the result refers to.
    [[nodiscard]] RunSeries series_of(std::size_t trial, std::vector<float>& values) const;
    /// The trial after the last is FourierPlan::zero_dm. Threads may call this at once.
    [[nodiscard]] SeriesSpectrum spectrum_of(std::size_t trial, std::span<const BrightSource> without) const;
    /// Of one sample of a series.
    [[nodiscard]] double gamma_shape() const;
    /// Saves or restores the progress, the crossings and the series.
    void store(State& state);

private:
    // What is searched of each series.
    struct Scope {
        std::span<const BrightSource> without{};
        double highest_r = Interval{}.high;
    };
    struct SeriesFindings {
        std::vector<FourierCrossing> crossings{};
        double probe = 0; // a power from the middle of its spectrum
    };

    // Hands `take` the findings of each trial from `first` on, in order.
    void search_from(std::size_t first, const Scope& scope, const std::function<void(SeriesFindings)>& take) const;

    const DmPlan& plan_;
    IndexRange own_;
    SearchMeans means_;
    const FourierTrials& trials_;
    SeriesWhitener whitener_;
    std::map<std::size_t, SeriesFile> files_; // by octave
    std::size_t scanned_ = 0;
    std::vector<FourierCrossing> crossings_;
};

} // namespace ozma::dispersed
