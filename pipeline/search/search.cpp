#include "pipeline/search/search.hpp"

#include "pipeline/backend/checked_backend.hpp"
#include "pipeline/backend/fftw_backend.hpp"
#include "pipeline/search/peaks/peaks_search.hpp"
#include "pipeline/stream/in_order.hpp"

#include <fmt/core.h>

#include <bit>

namespace ozma {
namespace {

constexpr std::uint64_t default_memory_bytes = 950'000'000;
constexpr std::uint64_t program_bytes = 60'000'000;
constexpr std::uint64_t opencl_driver_bytes = 300'000'000;
// A GPU's feeders mostly read or sleep; this many fill the bus.
constexpr std::size_t max_feeding_threads = 12;
// Enough for the other threads to carry on while one checks its whole tile with FFTW.
constexpr std::size_t max_lookahead = 512;

Parallelism fit_in_memory(const PeaksSearch& peaks, const Backend& backend, const SearchSettings& settings,
                          const Observer& observer) {
    const MemoryNeeds needs = peaks.memory_needs(settings.verify);
    const std::uint64_t fixed = program_bytes + (backend.is_opencl() ? opencl_driver_bytes : 0) + needs.fixed;
    const std::uint64_t per_thread = needs.per_thread + 2 * needs.per_result;
    const std::uint64_t allowed = settings.memory_bytes.value_or(default_memory_bytes);
    if (fixed + per_thread > allowed) {
        const std::string need =
            fmt::format("this search needs about {} MB of memory", (fixed + per_thread) / 1'000'000 + 1);
        if (settings.memory_bytes)
            throw InputError(need + "; raise --memory or lower --fft-size");
        observer.notice(need + " on one thread; a larger --memory allows more threads");
        return {1, 1};
    }

    std::size_t threads = settings.threads.value_or(available_cores());
    if (backend.is_opencl() && !settings.verify) // one more, which reads while another sleeps
        threads = settings.threads ? threads + 1 : std::min(threads + 1, max_feeding_threads);
    threads = std::min<std::uint64_t>(threads, (allowed - fixed) / per_thread);
    const std::uint64_t spare_results = (allowed - fixed - threads * per_thread) / needs.per_result;
    return {threads, 2 * threads + (backend.is_opencl() ? std::min<std::uint64_t>(spare_results, max_lookahead) : 0)};
}

SearchResult run(std::unique_ptr<Backend> backend, const Recording& recording, const SearchSettings& settings,
                 const Observer& observer) {
    const Axes axes(recording.info, choose_fft_size(recording.info, settings));
    const Tiling tiling(axes);
    PeaksSearch peaks(axes, tiling, settings);
    const Parallelism parallelism = fit_in_memory(peaks, *backend, settings, observer);
    if (backend->is_opencl())
        run_known_answer_test(*backend, peaks.engine_spec());
    if (settings.verify || backend->is_opencl())
        backend = with_checks(std::move(backend), settings.verify ? Checks::all : Checks::sampled);

    const auto start = std::chrono::steady_clock::now();
    std::uint64_t done = 0;
    observer.progress(0);
    run_in_order(
        tiling.tiles(), parallelism,
        [&] {
            return [&, engine = backend->make_engine(peaks.engine_spec())](std::uint64_t tile) {
                return peaks.scan(*engine, tiling.load(recording, tile, *engine));
            };
        },
        [&](const std::vector<PlaneScan>& scans) {
            peaks.add(scans);
            observer.progress(static_cast<double>(++done) / static_cast<double>(tiling.tiles()));
        });

    SearchResult result = peaks.finish();
    result.device = backend->name();
    result.verified = settings.verify;
    result.elapsed_s = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    for (const std::string& warning : result.warnings)
        observer.warning(warning);
    return result;
}

SearchResult redo_on_fftw(const std::string& failure, const Recording& recording, const SearchSettings& settings,
                          const Observer& observer) {
    const std::string warning = failure + "; its results are discarded, and the search starts again on FFTW";
    observer.warning(warning);
    SearchResult result = run(make_fftw_backend(), recording, settings, observer);
    result.warnings.push_back(warning);
    return result;
}

} // namespace

std::size_t choose_fft_size(const RecordingInfo& info, const SearchSettings& settings) {
    const std::size_t fitting = std::bit_floor(std::min<std::uint64_t>(info.samples, default_fft_size));
    if (info.samples < fft::min_size)
        throw InputError(info.warnings.empty() ? "holds too few samples for a spectrum"
                                               : "is cut short, and holds no complete block of samples");
    if (settings.fft_size.value_or(fitting) > info.samples)
        throw InputError(fmt::format("has {} samples, too few for an FFT of {}; give --fft-size {} or less",
                                     info.samples, settings.fft_size.value_or(fitting), std::bit_floor(info.samples)));
    return settings.fft_size.value_or(fitting);
}

SearchResult search_on(std::unique_ptr<Backend> backend, const Recording& recording, const SearchSettings& settings,
                       const Observer& observer) {
    const std::string name = backend->name();
    try {
        return run(std::move(backend), recording, settings, observer);
    } catch (const MismatchError& error) {
        const std::string failure = name + " disagrees with FFTW: " + error.what();
        if (settings.verify)
            throw MismatchError(failure + "; do not trust this device, and use --device cpu");
        return redo_on_fftw(failure, recording, settings, observer);
    } catch (const DeviceError& error) {
        if (settings.verify)
            throw DeviceError(name + ": " + error.what() + "; use --device cpu");
        return redo_on_fftw(name + ": " + error.what(), recording, settings, observer);
    }
}

SearchResult search(const Recording& recording, const SearchSettings& settings, const Observer& observer) {
    std::unique_ptr<Backend> backend;
    try {
        backend = open_backend(settings.device);
    } catch (const DeviceError& error) {
        if (settings.verify)
            throw;
        return redo_on_fftw(std::string("the OpenCL device does not start: ") + error.what(), recording, settings,
                            observer);
    }
    if (settings.device.kind == DeviceChoice::Kind::automatic && !backend->is_opencl())
        if (const std::string advice = hidden_gpu_advice(); !advice.empty())
            observer.notice(advice);
    return search_on(std::move(backend), recording, settings, observer);
}

} // namespace ozma
