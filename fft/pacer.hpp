// Time slicing, for a program that shares its GPU with someone's desktop.
#pragma once

#include "fft/opencl.hpp"

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

namespace ozma::fft {

/// Statistics of the slices that were timed.
struct SliceTimes {
    std::vector<float> seconds; ///< durations of the latest few thousand that took a millisecond or more
    double wall_s = 0;          ///< from the first launch to the last
    double cpu_s = 0;           ///< processor time that the process used meanwhile
};

/// Cuts launches into slices that take about `slice_s` on the device, and lets only a few wait there at a time.
/// A launch is cut along its last dimension, so no result may depend on the size of that dimension.
class Pacer {
public:
    /// Sliced kernels start with this, so that a slice's work-groups keep their numbers.
    static constexpr std::string_view preamble =
        "#define get_group_id(d) (get_group_id(d) + (uint)get_global_offset(d) / (uint)get_local_size(d))\n";

    /// Is shown each slice once that is queued.
    using Watcher = std::function<void(const cl::Event&)>;

    /// `before_slice` may block, which pauses the device.
    Pacer(double slice_s, std::function<void()> before_slice);
    ~Pacer();

    /// The queue must be in order, and have profiling. Threads may call this at once.
    void launch(const cl::CommandQueue& queue, const cl::Kernel& kernel, const cl::NDRange& items,
                const cl::NDRange& group, const Watcher& watch);
    [[nodiscard]] SliceTimes times() const;

private:
    class Slices;
    std::unique_ptr<Slices> slices_;
};

} // namespace ozma::fft
