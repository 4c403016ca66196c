#include "pipeline/stages/fourier/fourier_search.hpp"

#include "fft/device.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/pool.hpp"
#include "pipeline/core/threads.hpp"
#include "pipeline/core/timings.hpp"

namespace ozma::dispersed {
namespace {

std::uint64_t plane_bytes(const AccelGrid& grid) {
    return grid.pitch() * sizeof(PlaneColumn) +
           (grid.zero_z() + grid.z_templates + 1) * grid.block * sizeof(std::complex<float>);
}

std::uint64_t spectrum_bytes(const AccelGrid& grid) {
    return grid.bins * sizeof(std::complex<float>);
}

// While one plane's kernels run, others take in their spectra or give up their hits.
std::size_t device_planes(const fft::Device& device, const AccelGrid& grid) {
    const std::uint64_t fitting = device.memory_bytes() / 4 / (plane_bytes(grid) + 2 * spectrum_bytes(grid));
    return device.has_own_memory() && !device.is_guest() ? std::clamp<std::uint64_t>(fitting, 1, 4) : 1;
}

// Thins the crossings whenever they have grown by half. `kept` is how many the last thinning left.
void add_crossings(std::vector<FourierCrossing> more, std::vector<FourierCrossing>& all, std::size_t& kept) {
    constexpr std::size_t few = 10000;
    std::ranges::move(more, std::back_inserter(all));
    if (all.size() > few + kept * 3 / 2) {
        keep_best(all);
        kept = all.size();
    }
}

} // namespace

FourierSearch::FourierSearch(const FourierTrials& trials, IndexRange own, const std::filesystem::path& folder,
                             SearchMeans means)
    : plan_(trials.plan()), own_(own), means_(std::move(means)), trials_(trials),
      whitener_(means_.backend, means_.checks, 2 * trials.finest().bins) {
    std::map<std::size_t, std::vector<std::size_t>> by_octave;
    for (const OctaveTrial& place : plan_.fourier_series(own))
        by_octave[place.octave].push_back(place.trial);
    for (const auto& [octave, its_trials] : by_octave)
        files_.try_emplace(octave, plan_, octave, its_trials, SeriesFile::Precision::half, folder);
}

// A thread has a spectrum and its powers. Sifting keeps some spectra, and a check has a plane.
FourierSearch::Needs FourierSearch::needs(const FourierTrials& trials, const Backend& backend) {
    constexpr std::uint64_t crossings_bytes = 40'000'000;
    const std::uint64_t plane = plane_bytes(trials.finest());
    const std::uint64_t spectrum = spectrum_bytes(trials.finest());
    std::uint64_t for_device = 0;
    if (const fft::Device* const device = backend.device.get())
        for_device = plane + 2 * spectrum +
                     device_planes(*device, trials.finest()) *
                         (spectrum + (device->has_own_memory() ? 0 : plane + 2 * spectrum));
    return {crossings_bytes + std::max(for_device, 8 * spectrum) +
                SeriesWhitener::host_bytes(backend, 2 * trials.finest().bins),
            2 * spectrum + (backend.device ? 0 : plane)};
}

void FourierSearch::add(const SeriesPiece& piece, ThreadTeam& team) {
    if (const auto file = files_.find(piece.octave); file != files_.end())
        file->second.add(piece, team);
}

double FourierSearch::gamma_shape() const {
    return files_.begin()->second.gamma_shape() / to_double(plan_.octaves[files_.begin()->first].bin);
}

RunSeries FourierSearch::series_of(std::size_t trial, std::vector<float>& values) const {
    const OctaveTrial place = plan_.fourier->trials[trial];
    values.resize(plan_.octaves[place.octave].bins);
    files_.at(place.octave).read(place.trial, values);
    return {plan_, place.octave, values};
}

SeriesSpectrum FourierSearch::spectrum_of(std::size_t trial, std::span<const BrightSource> without) const {
    const Timed timed("pulsar: spectra");
    const OctaveTrial place =
        trial < plan_.fourier_trials() ? plan_.fourier->trials[trial] : plan_.fourier->zero_dm.value();
    const auto read = [&](std::span<float> series) {
        files_.at(place.octave).read(place.trial, series);
        subtract_all(without, {plan_, place.octave, series});
    };
    return {plan_, place.octave, read, whitener_};
}

void FourierSearch::store(State& state) {
    state("scanned", scanned_)("crossings", crossings_);
    for (auto& [octave, file] : files_)
        state("files", file);
}

const std::vector<FourierCrossing>& FourierSearch::scan(Digest& digest, const std::function<void(double)>& progress) {
    std::size_t kept = 0;
    search_from(own_.first + scanned_, {}, [&](SeriesFindings found) {
        digest.add(~(own_.first + scanned_) >> 1, found.probe, 1 + found.probe);
        add_crossings(std::move(found.crossings), crossings_, kept);
        progress(to_double(++scanned_) / to_double(own_.size()));
    });
    keep_best(crossings_);
    return crossings_;
}

std::vector<FourierCrossing> FourierSearch::scan_without(std::span<const BrightSource> sources, double r) const {
    std::vector<FourierCrossing> all;
    std::size_t kept = 0;
    search_from(own_.first, {sources, r},
                [&](SeriesFindings found) { add_crossings(std::move(found.crossings), all, kept); });
    keep_best(all);
    return all;
}

void FourierSearch::search_from(std::size_t first, const Scope& scope,
                                const std::function<void(SeriesFindings)>& take) const {
    const std::vector<OctaveTrial>& all = plan_.fourier->trials;
    const Backend& backend = means_.backend;
    const PlaneLimits& limits = trials_.limits();
    for (std::size_t end = first; first < own_.end && gamma_shape() > 0; first = end) {
        while (end < own_.end && all[end].octave == all[first].octave)
            ++end;
        const AccelGrid grid = trials_.grid(all[first].octave).up_to(scope.highest_r);
        PlaneChecks plane_checks{Checker(means_.checks)};
        Pool<Plane> planes(
            backend.device ? device_planes(*backend.device, grid) : means_.threads, "pulsar: waiting for a plane", [&] {
                return backend.device
                           ? with_checks(make_device_plane(*backend.device, grid, limits), grid, limits, plane_checks)
                           : make_host_plane(grid, limits);
            });
        const auto search = [&](std::uint64_t task) {
            const SeriesSpectrum spectrum = spectrum_of(first + task, scope.without);
            SeriesFindings found{.probe = power_of(spectrum.transform.values()[grid.bins / 2])};
            planes.lend([&](Plane& plane) {
                const Timed timed("pulsar: planes");
                plane.load(spectrum.transform.values());
                for (std::size_t wedge = 0; wedge < grid.wedges.size(); ++wedge) {
                    RunControl::check_in();
                    for (const PlaneHit& hit : plane.search(wedge))
                        found.crossings.push_back(trials_.crossing_of(hit, grid, first + task, wedge));
                }
            });
            keep_best(found.crossings);
            return found;
        };
        run_in_order(
            end - first, {means_.threads, 2 * means_.threads}, [&] { return search; }, take);
    }
}

} // namespace ozma::dispersed
