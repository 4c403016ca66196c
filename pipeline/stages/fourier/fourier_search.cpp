#include "pipeline/stages/fourier/fourier_search.hpp"

#include "fft/device.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/threads.hpp"
#include "pipeline/core/timings.hpp"

#include <condition_variable>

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

// Planes that threads borrow in turn.
class PlanePool {
public:
    PlanePool(std::size_t most, std::function<std::unique_ptr<Plane>()> make) : unmade_(most), make_(std::move(make)) {}

    // If `work` throws, its plane is dropped.
    template <typename Work>
    void lend(Work work) try {
        std::unique_ptr<Plane> plane = take();
        work(*plane);
        const std::lock_guard lock(mutex_);
        idle_.push_back(std::move(plane));
        has_one_.notify_one();
    } catch (...) {
        const std::lock_guard lock(mutex_);
        ++unmade_;
        has_one_.notify_one();
        throw;
    }

private:
    std::unique_ptr<Plane> take() {
        const Timed timed("pulsar: waiting for a plane");
        std::unique_lock lock(mutex_);
        has_one_.wait(lock, [&] { return !idle_.empty() || unmade_ > 0; });
        if (idle_.empty()) {
            --unmade_;
            lock.unlock();
            return make_();
        }
        std::unique_ptr<Plane> plane = std::move(idle_.back());
        idle_.pop_back();
        return plane;
    }

    std::size_t unmade_;
    std::function<std::unique_ptr<Plane>()> make_;
    std::mutex mutex_;
    std::condition_variable has_one_;
    std::vector<std::unique_ptr<Plane>> idle_;
};

struct SeriesFindings {
    std::vector<FourierCrossing> crossings{};
    double probe = 0; // a power from the middle of its spectrum
};

} // namespace

FourierSearch::FourierSearch(const DmPlan& plan, IndexRange trials, const std::filesystem::path& folder,
                             std::size_t threads)
    : plan_(plan), own_(trials), threads_(threads), trials_(plan) {
    std::map<std::size_t, std::vector<std::size_t>> by_octave;
    for (const OctaveTrial& place : plan.fourier_series(trials))
        by_octave[place.octave].push_back(place.trial);
    for (const auto& [octave, its_trials] : by_octave)
        files_.try_emplace(octave, plan, octave, its_trials, SeriesFile::Precision::half, folder);
}

// A thread has a spectrum and its powers. Sifting keeps some spectra, and a check has a plane.
FourierSearch::Needs FourierSearch::needs(const DmPlan& plan, const Backend& backend) {
    if (!plan.fourier)
        return {};
    constexpr std::uint64_t crossings_bytes = 40'000'000;
    const FourierTrials trials(plan);
    const std::uint64_t plane = plane_bytes(trials.finest());
    const std::uint64_t spectrum = spectrum_bytes(trials.finest());
    std::uint64_t for_device = 0;
    if (const fft::Device* const device = backend.device.get())
        for_device = plane + 2 * spectrum +
                     device_planes(*device, trials.finest()) *
                         (spectrum + (device->has_own_memory() ? 0 : plane + 2 * spectrum));
    return {crossings_bytes + std::max(for_device, 8 * spectrum), 2 * spectrum + (backend.device ? 0 : plane)};
}

void FourierSearch::add(const SeriesPiece& piece, ThreadTeam& team) {
    if (const auto file = files_.find(piece.octave); file != files_.end())
        file->second.add(piece, team);
}

double FourierSearch::gamma_shape() const {
    return files_.begin()->second.gamma_shape() / to_double(plan_.octaves[files_.begin()->first].bin);
}

SeriesSpectrum FourierSearch::spectrum_of(std::size_t trial) const {
    const Timed timed("pulsar: spectra");
    const OctaveTrial place =
        trial < plan_.fourier_trials() ? plan_.fourier->trials[trial] : plan_.fourier->zero_dm.value();
    return {plan_, place.octave, [&](std::span<float> series) { files_.at(place.octave).read(place.trial, series); }};
}

void FourierSearch::store(State& state) {
    state("scanned", scanned_)("crossings", crossings_);
    for (auto& [octave, file] : files_)
        state("files", file);
}

const std::vector<FourierCrossing>& FourierSearch::scan(const Backend& backend, Checks checks, Digest& digest,
                                                        const std::function<void(double)>& progress) {
    const std::vector<OctaveTrial>& all = plan_.fourier->trials;
    while (scanned_ < own_.size() && gamma_shape() > 0) {
        std::size_t end = own_.first + scanned_;
        while (end < own_.end && all[end].octave == all[own_.first + scanned_].octave)
            ++end;
        scan_octave(end, backend, checks, digest, progress);
    }
    keep_best(crossings_);
    return crossings_;
}

void FourierSearch::scan_octave(std::size_t end, const Backend& backend, Checks checks, Digest& digest,
                                const std::function<void(double)>& progress) {
    const std::size_t first = own_.first + scanned_;
    const AccelGrid& grid = trials_.grid(plan_.fourier->trials[first].octave);
    const PlaneLimits& limits = trials_.limits();
    PlaneChecks plane_checks{Checker(checks)};
    PlanePool planes(backend.device ? device_planes(*backend.device, grid) : threads_, [&] {
        return backend.device
                   ? with_checks(make_device_plane(*backend.device, grid, limits), grid, limits, plane_checks)
                   : make_host_plane(grid, limits);
    });
    const auto search = [&](std::uint64_t task) {
        const SeriesSpectrum spectrum = spectrum_of(first + task);
        SeriesFindings found{.probe = power_of(spectrum.transform.values()[grid.bins / 2])};
        planes.lend([&](Plane& plane) {
            const Timed timed("pulsar: planes");
            plane.load(spectrum.transform.values());
            for (std::size_t wedge = 0; wedge < grid.wedges.size(); ++wedge) {
                RunControl::check_in();
                for (const PlaneHit& hit : plane.search(wedge))
                    found.crossings.push_back(trials_.crossing_of(hit, first + task, wedge));
            }
        });
        keep_best(found.crossings);
        return found;
    };
    run_in_order(
        end - first, {threads_, 2 * threads_}, [&] { return search; },
        [&](SeriesFindings found) {
            constexpr std::size_t few = 10000;
            digest.add(~(own_.first + scanned_) >> 1, found.probe, 1 + found.probe);
            std::ranges::move(found.crossings, std::back_inserter(crossings_));
            if (crossings_.size() > few + kept_ * 3 / 2) {
                keep_best(crossings_);
                kept_ = crossings_.size();
            }
            progress(to_double(++scanned_) / to_double(own_.size()));
        });
}

} // namespace ozma::dispersed
