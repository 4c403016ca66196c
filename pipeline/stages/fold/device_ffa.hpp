// The FFA on an OpenCL device, by kernels/pulse/fast_folds.cl. A batch of periods goes back and forth between two
// buffers, three levels of the tree at a time, and only the peaks come back.
#pragma once

#include "pipeline/core/pool.hpp"
#include "pipeline/stages/fold/ffa.hpp"

#include <optional>

namespace ozma::fft {
class Device;
}

namespace ozma::dispersed {

/// Threads may share it. A few are served at a time, and the others wait.
class DeviceFolder {
public:
    /// For series of up to `bins` bins, and periods of up to `longest_period`. The device must have the room.
    DeviceFolder(std::shared_ptr<fft::Device> device, std::size_t bins, std::size_t longest_period);
    DeviceFolder(const DeviceFolder&) = delete;
    DeviceFolder& operator=(const DeviceFolder&) = delete;
    ~DeviceFolder();

    static bool has_room(const fft::Device& device, std::size_t bins, std::size_t longest_period);
    /// What its buffers take of the host's memory.
    static std::uint64_t host_bytes(const fft::Device& device, std::size_t bins);

    /// What FastFolder::peaks() gives for as many of the first searches as make a batch, which is one at least. Throws
    /// cl::Error or MismatchError.
    std::vector<std::vector<FoldPeak>> peaks(std::span<const std::int32_t> sums, std::span<const FoldBoxcar> boxcars,
                                             std::span<const PeriodSearch> searches);

private:
    class Workspace;

    std::shared_ptr<fft::Device> device_;
    std::optional<Pool<Workspace>> workspaces_;
};

} // namespace ozma::dispersed
