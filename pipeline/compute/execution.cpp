#include "pipeline/compute/execution.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/core/error.hpp"
#include "pipeline/stages/spectra/checked_backend.hpp"
#include "pipeline/stages/spectra/fftw_backend.hpp"

#include <fmt/core.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

namespace ozma {
namespace {

constexpr std::uint64_t program_bytes = 60'000'000;
constexpr std::uint64_t opencl_driver_bytes = 300'000'000;
// A GPU's feeders mostly read or sleep; this many come near to filling the bus.
constexpr std::size_t max_feeding_threads = 16;
// Enough for the other threads to carry on while one checks its whole tile with FFTW.
constexpr std::size_t max_lookahead = 512;

std::uint64_t obtainable_bytes() {
    auto bytes = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE));
    for (const auto resource : {RLIMIT_AS, RLIMIT_DATA})
        if (rlimit limit{}; getrlimit(resource, &limit) == 0)
            bytes = std::min<std::uint64_t>(bytes, limit.rlim_cur);
    return bytes;
}

std::uint64_t fixed_bytes(const MemoryNeeds& needs, const Backend& backend) {
    return program_bytes + (backend.is_opencl() ? opencl_driver_bytes : 0) + needs.fixed;
}

std::uint64_t allowed_bytes(const MemoryNeeds& needs, const ExecutionOptions& execution) {
    return std::min(execution.memory_bytes.value_or(needs.usual_limit), obtainable_bytes());
}

std::unique_ptr<Backend> open_with_advice(const DeviceChoice& choice, const Observer& observer) {
    std::unique_ptr<Backend> backend = open_backend(choice);
    if (choice.kind != DeviceChoice::Kind::cpu && !backend->is_opencl())
        if (const std::string advice = hidden_gpu_advice(); !advice.empty())
            observer.notice(advice);
    return backend;
}

} // namespace

void check_devices(const ExecutionOptions& execution) {
    check_device(execution.device);
    std::ranges::for_each(execution.more_devices, check_device);
}

std::uint64_t spectra_stage_bytes(const SpectraSpec& spec, const ExecutionOptions& execution) {
    const std::uint64_t fftw_bytes = spec.transform.size * (execution.verify ? 80 : 24); // buffers and tables
    return spec.transform.input_bytes(spec.buffer_frames) + fftw_bytes +
           2 * sizeof(float) * (spec.max_rows * spec.row_size() + spec.buffer_frames * (spec.transform.streams + 1));
}

std::uint64_t idle_driver_bytes(const Backend& backend) {
    std::uint64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages; // the second number counts resident ones
    const std::uint64_t resident = pages * static_cast<std::uint64_t>(sysconf(_SC_PAGE_SIZE));
    const std::uint64_t own = program_bytes * 2 / 3; // the rest of that is yet to be used
    if (backend.is_opencl() || is_sanitized)
        return 0;
    return std::min(resident - std::min(resident, own), opencl_driver_bytes / 2);
}

void keep_no_freed_memory() {
#ifdef __GLIBC__
    constexpr int large_bytes = 1 << 20;
    mallopt(M_MMAP_THRESHOLD, large_bytes);
    mallopt(M_TRIM_THRESHOLD, large_bytes);
    malloc_trim(0);
#endif
}

std::uint64_t spare_memory(const MemoryNeeds& needs, const Backend& backend, const ExecutionOptions& execution) {
    const std::uint64_t allowed = allowed_bytes(needs, execution);
    return allowed - std::min(allowed, fixed_bytes(needs, backend) + needs.thread_bytes());
}

Parallelism fit_in_memory(const MemoryNeeds& needs, const Backend& backend, const ExecutionOptions& execution,
                          const Observer& observer) {
    const std::uint64_t fixed = fixed_bytes(needs, backend);
    const std::uint64_t per_thread = needs.thread_bytes();
    const std::uint64_t allowed = allowed_bytes(needs, execution);
    if (fixed + per_thread > allowed) {
        const std::string need =
            fmt::format("this job needs about {} MB of memory", (fixed + per_thread) / 1'000'000 + 1);
        if (fixed + per_thread > obtainable_bytes())
            throw MemoryError(
                fmt::format("{}, and {} MB are to be had; {}", need, obtainable_bytes() / 1'000'000, needs.way_to_less),
                fixed + per_thread);
        if (execution.memory_bytes)
            throw MemoryError(fmt::format("{}; raise --memory or {}", need, needs.way_to_less), fixed + per_thread);
        observer.notice(need + " on one thread; a larger --memory allows more threads");
        return {1, 1};
    }

    std::size_t threads = execution.threads.value_or(available_cores());
    if (backend.is_opencl() && !execution.verify) // one more, which reads while another sleeps
        threads = execution.threads ? threads + 1 : std::min(threads + 1, max_feeding_threads);
    threads = std::min<std::uint64_t>(threads, (allowed - fixed) / per_thread);
    const std::uint64_t spare_results = (allowed - fixed - threads * per_thread) / needs.per_result;
    return {threads, 2 * threads + (backend.is_opencl() ? std::min<std::uint64_t>(spare_results, max_lookahead) : 0)};
}

std::shared_ptr<Backend> distrusted(std::shared_ptr<Backend> backend, std::span<const SpectraSpec> specs,
                                    const ExecutionOptions& execution) {
    if (backend->is_opencl())
        for (const SpectraSpec& spec : specs)
            run_known_answer_test(*backend, spec);
    if (execution.verify || backend->is_opencl())
        return with_checks(std::move(backend), execution.verify ? Checks::all : Checks::sampled);
    return backend;
}

void run_on_device(std::unique_ptr<Backend> backend, const ExecutionOptions& execution, const Observer& observer,
                   const DeviceWork& work, const DeviceFailed& failed) {
    std::string name = "the OpenCL device does not start";
    std::string failure;
    try {
        backend = backend ? std::move(backend) : open_with_advice(execution.device, observer);
        name = backend->name();
        work(std::move(backend));
        return;
    } catch (const MismatchError& error) {
        failure = name + " disagrees with FFTW: " + error.what();
        if (execution.verify)
            throw MismatchError(failure + "; do not trust this device, and use --device cpu");
    } catch (const DeviceError& error) {
        failure = name + ": " + error.what();
        if (execution.waits_for_device && dynamic_cast<const DeviceBusyError*>(&error) != nullptr)
            throw DeviceBusyError(failure);
        if (execution.verify)
            throw DeviceError(failure + "; use --device cpu");
    }
    const std::string warning = failure + "; its results are discarded, and the work starts again on FFTW";
    observer.warning(warning);
    if (failed)
        failed(name, warning);
    work(make_fftw_backend());
}

} // namespace ozma
