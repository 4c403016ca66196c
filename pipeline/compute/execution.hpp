// Where and how a job is done: its device, the checks on that, and its threads.
#pragma once

#include "pipeline/compute/devices.hpp"
#include "pipeline/core/error.hpp"
#include "pipeline/core/observer.hpp"
#include "pipeline/core/threads.hpp"

#include <filesystem>

namespace ozma {

/// These do not change a result, except by rounding between devices.
struct ExecutionOptions {
    DeviceChoice device{};
    std::vector<DeviceChoice> more_devices{}; ///< that share a search with it
    bool verify = false;
    std::optional<std::size_t> threads{};
    std::optional<std::uint64_t> memory_bytes{};
    std::filesystem::path scratch_folder{}; ///< for temporary files, unless $TMPDIR is set
    bool waits_for_device = false; ///< one that is busy or full throws DeviceBusyError, and FFTW does not take over
};

/// Throws InputError if the machine lacks a device that it names.
void check_devices(const ExecutionOptions& execution);

/// A job needs more memory than it may have.
class MemoryError : public InputError {
public:
    MemoryError(const std::string& message, std::uint64_t needed) : InputError(message), needed_bytes(needed) {}

    std::uint64_t needed_bytes;
};

/// Host memory, in bytes.
struct MemoryNeeds {
    std::uint64_t fixed = 0;
    std::uint64_t per_thread = 0;
    std::uint64_t per_result = 1;            ///< for a tile's result that waits to be taken
    std::uint64_t usual_limit = 950'000'000; ///< without --memory
    std::string_view way_to_less = "lower --fft-size or choose fewer --channels";

    [[nodiscard]] std::uint64_t thread_bytes() const { return per_thread + 2 * per_result; }
};

/// What one engine holds on the host, its check included.
std::uint64_t spectra_stage_bytes(const SpectraSpec& spec, const ExecutionOptions& execution);

/// What OpenCL drivers hold that were loaded only to be passed over. A job that fills its memory must allow for them.
std::uint64_t idle_driver_bytes(const Backend& backend);

/// From now on, the process gives large blocks back when it frees them. The allocator would keep them with each thread,
/// which suits a scan. The stages after it need other sizes, and would take as much again.
void keep_no_freed_memory();

/// What the limit leaves once one thread has all it needs.
std::uint64_t spare_memory(const MemoryNeeds& needs, const Backend& backend, const ExecutionOptions& execution);

/// Throws MemoryError if even one thread would exceed the given limit, or what this process can have.
Parallelism fit_in_memory(const MemoryNeeds& needs, const Backend& backend, const ExecutionOptions& execution,
                          const Observer& observer);

/// Gives an OpenCL device its known-answer test for each kind of engine, and has FFTW check it from then on.
std::shared_ptr<Backend> distrusted(std::shared_ptr<Backend> backend, std::span<const SpectraSpec> specs,
                                    const ExecutionOptions& execution);

using DeviceWork = std::function<void(std::unique_ptr<Backend>)>;
using DeviceFailed = std::function<void(const std::string& device, const std::string& warning)>;

/// Does `work` on `backend` or, if that is null, on the machine's device. If an OpenCL device fails or disagrees with
/// FFTW, the observer is warned, `failed` is called, and the work starts again on FFTW. Under `machine.verify` the
/// DeviceError is thrown instead.
void run_on_device(std::unique_ptr<Backend> backend, const ExecutionOptions& execution, const Observer& observer,
                   const DeviceWork& work, const DeviceFailed& failed = {});

} // namespace ozma
