#pragma once

#include "pipeline/search/multibeam/scores.hpp"

#include <memory>

namespace ozma::fft {
class Device;
}

namespace ozma::multibeam {

/// Scores pairs on an OpenCL device. Everything throws DeviceError if that fails.
class Screen {
public:
    /// Compiles the table's kernels, on so many threads.
    Screen(fft::Device& device, const Unit& unit, const Table& table, std::size_t threads);
    Screen(const Screen&) = delete;
    Screen& operator=(const Screen&) = delete;
    ~Screen();

    /// Gives the device the samples for the calls that follow.
    void load(const Subject& subject);
    /// Takes at most screen_slots pairs. The more it gets, the better they fill the device.
    std::vector<Scores> score(std::span<const Pair> pairs, StageTimes& times);

private:
    class State;
    std::unique_ptr<State> state_;
};

} // namespace ozma::multibeam
