#pragma once

#include "fft/disk_cache.hpp"
#include "fft/kernel_source.hpp"
#include "fft/layout.hpp"
#include "fft/opencl.hpp"
#include "fft/pacer.hpp"
#include "fft/pinned_memory.hpp"
#include "fft/queue.hpp"
#include "fft/quirks.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace ozma::fft {

/// The points that keep one compute unit busy.
inline constexpr std::size_t points_per_compute_unit = 16384;

/// Every device that can compile OpenCL C 1.2, best first: GPUs before others, then by arithmetic rate. A card that
/// several drivers show is listed once, with its maker's driver.
std::vector<cl::Device> find_devices();

bool is_gpu(const cl::Device& device);

enum class Tuning : std::uint8_t {
    best,     ///< use what is known about the driver, where a test confirms it
    portable, ///< only what the device reports
};

struct DeviceOptions {
    Tuning tuning = Tuning::best;
    std::optional<Limits> limits{}; ///< plan as for a smaller device; `ordered_groups` is taken on trust
    std::filesystem::path cache_folder = DiskCache::default_folder();
    std::shared_ptr<Pacer> pacer{}; ///< if set, the program is a guest on a desktop, and this slices every launch
    bool spares_display = false;    ///< without a pacer, launches are still sliced if the card drives a display
    CommandWatcher watcher{};       ///< if set, queues have profiling
};

/// A device with its context and compiled programs. Threads may share it.
class Device {
public:
    explicit Device(const cl::Device& device, const DeviceOptions& options = {});
    Device(cl::Context context, const cl::Device& device, const DeviceOptions& options = {});

    [[nodiscard]] const cl::Context& context() const { return context_; }
    [[nodiscard]] std::string name() const { return device_.getInfo<CL_DEVICE_NAME>(); }
    [[nodiscard]] std::size_t compute_units() const { return device_.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>(); }
    [[nodiscard]] std::size_t max_buffer_bytes() const { return device_.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>(); }
    [[nodiscard]] std::size_t memory_bytes() const { return device_.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>(); }
    /// Whether its buffers take nothing of the host's memory.
    [[nodiscard]] bool has_own_memory() const {
        return is_gpu() && device_.getInfo<CL_DEVICE_HOST_UNIFIED_MEMORY>() == CL_FALSE;
    }
    [[nodiscard]] bool is_gpu() const { return fft::is_gpu(device_); }
    [[nodiscard]] bool has_fma() const;
    [[nodiscard]] Limits limits() const { return limits_; }
    /// The size of work-group for a kernel that takes any power of two up to `usual`.
    [[nodiscard]] std::size_t group_items(std::size_t usual) const {
        return std::min(usual, std::bit_floor(limits_.group_items));
    }
    /// limits(), without anything that the device does not report.
    [[nodiscard]] Limits reported_limits() const;
    /// The device and its driver, for keys in the cache.
    [[nodiscard]] std::string identity() const;
    [[nodiscard]] const DiskCache& cache() const { return cache_; }

    /// Whether the program should take little of the host and of the device, even if that makes it slower.
    [[nodiscard]] bool is_guest() const { return is_guest_; }
    /// Null unless launches are sliced.
    [[nodiscard]] Pacer* pacer() const { return pacer_.get(); }
    [[nodiscard]] const CommandWatcher& watcher() const { return watcher_; }

    [[nodiscard]] Queue make_queue(cl_command_queue_properties properties = 0) const {
        return {{context_, device_, properties | (pacer_ || watcher_ ? CL_QUEUE_PROFILING_ENABLE : 0U)}, this};
    }
    [[nodiscard]] cl::Buffer make_buffer(std::size_t bytes) const { return {context_, CL_MEM_READ_WRITE, bytes}; }

    template <typename T>
    [[nodiscard]] cl::Buffer make_buffer(std::vector<T> values, cl_mem_flags access = CL_MEM_READ_WRITE) const {
        return {context_, access | CL_MEM_COPY_HOST_PTR, values.size() * sizeof(T), values.data()};
    }

    [[nodiscard]] const std::shared_ptr<PinnedStock>& pinned_stock() const { return pinned_stock_; }

    /// Compiles `source`, or takes it from memory or disk. Throws cl::BuildError.
    cl::Program build(const Source& source);

    /// Whether this kernel, as compiled, can run in groups of `group_items`.
    [[nodiscard]] bool can_launch(const cl::Kernel& kernel, std::size_t group_items) const;

private:
    cl::Program load_or_compile(const Source& source);
    [[nodiscard]] cl::Program compile(const Source& source) const;
    bool has_local_memory(std::size_t bytes);

    Quirks quirks_;
    cl::Device device_;
    cl::Context context_;
    Limits limits_;
    DiskCache cache_;
    bool is_guest_;
    std::shared_ptr<Pacer> pacer_;
    CommandWatcher watcher_;
    std::shared_ptr<PinnedStock> pinned_stock_ = std::make_shared<PinnedStock>();
    std::mutex programs_mutex_;
    std::map<std::string, cl::Program> programs_; // by options and text
};

} // namespace ozma::fft
