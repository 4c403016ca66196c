#pragma once

#include "pipeline/setiathome/scores.hpp"

#include <memory>

namespace ozma::fft {
class Device;
}

namespace ozma::multibeam {

/// Scores pairs on an OpenCL device, so that the host need examine only the promising ones. Pairs of one FFT length go
/// through the kernels in batches, and only their Scores come back:
///
///       samples -> dechirp, FFT, square -+-> spike scores
///                                        +-> powers -+-> Gaussian scores
///                                        |           +-> segments' means, triplet flags -> folds -> pulse scores
///                                        +-> powers in cosine order -> FFT -> autocorrelation scores
///
/// Every function throws DeviceError if the device fails.
class GpuPrefilter {
public:
    /// The most pairs in one call of score().
    static constexpr std::size_t slots = 16384;

    /// Compiles the table's kernels.
    GpuPrefilter(fft::Device& device, const Unit& unit, const Table& table);
    GpuPrefilter(const GpuPrefilter&) = delete;
    GpuPrefilter& operator=(const GpuPrefilter&) = delete;
    ~GpuPrefilter();

    /// What its buffers take of the host's memory, on a device that has none of its own.
    static std::size_t host_bytes(const fft::Device& device, const Unit& unit, const Table& table);

    /// Gives the device the samples for the calls that follow.
    void load(const PreparedUnit& prepared);
    /// The more pairs it gets, the better they fill the device.
    std::vector<Scores> score(std::span<const Pair> pairs, StageTimes& times);

private:
    class State;
    std::unique_ptr<State> state_;
};

} // namespace ozma::multibeam
