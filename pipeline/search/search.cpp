#include "pipeline/search/search.hpp"

#include "pipeline/backend/fftw_backend.hpp"
#include "pipeline/backend/stored_backend.hpp"
#include "pipeline/search/drift/drift_search.hpp"
#include "pipeline/search/drift/grid.hpp"
#include "pipeline/search/multibeam/multibeam_search.hpp"
#include "pipeline/search/peaks/peaks_search.hpp"
#include "pipeline/search/pulse/pulse_search.hpp"

#include <fmt/core.h>

namespace ozma {
namespace {

SearchResult run(std::unique_ptr<Backend> backend, const Recording& recording, const Axes& axes,
                 const SearchSettings& settings, const std::optional<StoredNoise>& noise, const Observer& observer) {
    if (settings.has(Search::pulse))
        return pulse::search_pulses(std::move(backend), recording, axes, settings, noise, observer);
    if (settings.has(Search::drift))
        return drift::search_drift(std::move(backend), recording, axes, settings, noise, observer);

    const Tiling tiling(axes, search_tile_shape(axes));
    const Parallelism parallelism =
        fit_in_memory(PeaksSearch::memory_needs(axes, tiling, settings), *backend, settings.machine, observer);
    PeaksSearch peaks(axes, tiling, settings, noise);
    if (!noise)
        backend = distrusted(std::move(backend), {&peaks.engine_spec(), 1}, settings.machine);

    const auto start = std::chrono::steady_clock::now();
    std::uint64_t done = 0;
    observer.progress(0);
    run_in_order(
        tiling.tiles(), parallelism,
        [&] {
            return [&, engine = backend->make_engine(peaks.engine_spec())](std::uint64_t index) {
                return scan_tile(peaks, *engine, tiling, recording, axes, index);
            };
        },
        [&](const std::vector<LaneScan>& scans) {
            peaks.add(scans);
            observer.progress(static_cast<double>(++done) / static_cast<double>(tiling.tiles()));
        });

    SearchResult result = peaks.finish(parallelism);
    conclude(result, {recording, *backend, settings, noise, start}, observer);
    return result;
}

StoredNoise noise_of(const Recording& recording, const Axes& axes, const Observer& observer) {
    const StoredNoise noise = estimate_noise(recording, axes);
    observer.notice(fmt::format("its noise is like a sum of {:.3g} powers{}", noise.shape,
                                noise.offset == 0 ? "" : fmt::format(", once {:.4g} is added", noise.offset)));
    return noise;
}

// The one follows the band and the other time, so each makes a pass of its own.
SearchResult search_drift_and_pulses(std::unique_ptr<Backend> backend, const Recording& recording,
                                     const SearchSettings& settings, const Observer& observer) {
    SearchSettings pulses = settings;
    pulses.searches = {Search::pulse};
    pulses.false_alarms /= settings.has(Search::peaks) ? 3 : 2;
    SearchSettings others = settings;
    std::erase(others.searches, Search::pulse);
    others.false_alarms -= pulses.false_alarms;

    SearchResult result = search_on(std::move(backend), recording, others, observer);
    const auto warn_once = [&](const std::string& warning) {
        if (std::ranges::count(result.warnings, warning) == 0)
            observer.warning(result.warnings.emplace_back(warning));
    };
    const SearchResult more = search_on(nullptr, recording, pulses, {observer.notice, warn_once, observer.progress});
    result.candidates.insert(result.candidates.end(), more.candidates.begin(), more.candidates.end());
    result.truncated = result.truncated || more.truncated;
    rank_candidates(result, settings.max_candidates);
    result.pulse = more.pulse;
    result.elapsed_s += more.elapsed_s;
    return result;
}

} // namespace

Axes search_axes(const RecordingInfo& info, const SearchSettings& settings) {
    constexpr std::size_t fewest_stored_bins = 8;
    return naming(info.name, [&] {
        if (settings.has(Search::multibeam))
            multibeam::check_unit(info, settings.selection);
        check_window(info, settings.window);
        if (info.spectra && settings.searches != std::vector{Search::pulse} && info.spectra->bins < fewest_stored_bins)
            throw InputError(
                fmt::format("has {} channels, and a search takes {}", info.spectra->bins, fewest_stored_bins));
        std::size_t size = choose_fft_size(info, settings.selection, settings.fft_size);
        if (settings.has(Search::drift)) {
            const std::size_t fine = drift::fine_axes(info, settings).fft_size();
            size = settings.has(Search::peaks) || settings.fft_size ? size : std::min(size, fine);
        }
        Axes axes(info, size, settings.selection);
        if (settings.has(Search::pulse))
            pulse::check_settings(axes, settings);
        return axes;
    });
}

SearchResult search_on(std::unique_ptr<Backend> backend, const Recording& recording, const SearchSettings& settings,
                       const Observer& observer) {
    const Axes axes = search_axes(recording.info, settings);
    if (settings.has(Search::drift) && settings.has(Search::pulse))
        return search_drift_and_pulses(std::move(backend), recording, settings, observer);
    const std::optional<StoredNoise> noise =
        recording.info.spectra ? std::optional(noise_of(recording, axes, observer)) : std::nullopt;
    if (noise && !settings.has(Search::pulse)) {
        if (settings.machine.verify)
            observer.notice("stored spectra need no FFT, so there is nothing to verify");
        return run(make_stored_backend(), recording, axes, settings, noise, observer);
    }
    std::optional<SearchResult> result;
    const auto work = [&](std::unique_ptr<Backend> chosen) {
        result = run(std::move(chosen), recording, axes, settings, noise, observer);
    };
    if (const std::optional<std::string> warning = run_on_device(std::move(backend), settings.machine, observer, work))
        result->warnings.push_back(*warning);
    return std::move(*result);
}

SearchResult search(const Recording& recording, const SearchSettings& settings, const Observer& observer) {
    if (!settings.has(Search::multibeam))
        return search_on(nullptr, recording, settings, observer);

    // The peaks search makes every result's mean spectrum and waterfall. On so few samples, FFTW is soonest done.
    const bool peaks = settings.searches.size() > 1;
    SearchSettings overview = settings;
    overview.machine = {.verify = settings.machine.verify, .threads = 1};
    SearchResult result = search_on(make_fftw_backend(), recording, overview,
                                    peaks ? Observer{observer.notice, observer.warning} : Observer{});
    if (!peaks) {
        result.candidates.clear();
        result.warnings.clear();
        result.truncated = false;
    }
    multibeam::search_unit(recording, settings, observer, result);
    return result;
}

} // namespace ozma
