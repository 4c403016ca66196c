#pragma once

#include "pipeline/setiathome/scores.hpp"

#include <memory>

namespace ozma::fft {
class Device;
}

namespace ozma::multibeam {

/// Scores pairs on an OpenCL device. Everything throws DeviceError if that fails.
class GpuPrefilter {
public:
    /// The most pairs in one call.
    static constexpr std::size_t slots = 16384;

    /// Compiles the table's kernels.
    GpuPrefilter(fft::Device& device, const Unit& unit, const Table& table);
    GpuPrefilter(const GpuPrefilter&) = delete;
    GpuPrefilter& operator=(const GpuPrefilter&) = delete;
    ~GpuPrefilter();

    /// Gives the device the samples for the calls that follow.
    void load(const Subject& subject);
    /// The more pairs it gets, the better they fill the device.
    std::vector<Scores> score(std::span<const Pair> pairs, StageTimes& times);

private:
    class State;
    std::unique_ptr<State> state_;
};

} // namespace ozma::multibeam
