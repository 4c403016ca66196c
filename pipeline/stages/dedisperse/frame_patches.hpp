// What an FFT frame of voltages has in place of its recorded samples.
//
// Blanks, and samples outside the run, are filled with noise of the stream's bandpass, since zeros would lower the
// level that pulses are measured against. Cutting a strong line off would make a broadband click, so the samples then
// fade into the noise.
#pragma once

#include "pipeline/compute/fftw.hpp"
#include "pipeline/stages/dm_plan/chunk.hpp"

#include <array>
#include <random>

namespace ozma::dispersed {

/// New values for one run of samples. kernels/pulse/coherent.cl has the same layout.
struct RunPatch {
    std::uint32_t run = 0; ///< counted through the chunk's frames, which are [stream][frame]
    std::array<float, run_floats> parts{};
};

/// Where a frame starts in the chunk's streams. The run's first frame starts before them.
std::ptrdiff_t frame_start(const DmPlan& plan, const Chunk& chunk, std::size_t frame);

bool needs_patches(const DmPlan& plan, const Chunk& chunk, std::size_t stream, std::size_t frame);

/// Each thread has its own.
class FramePatcher {
public:
    /// Keeps a reference to the plan.
    explicit FramePatcher(const DmPlan& plan) : plan_(plan), reader_(plan.band) {}

    /// They are the same every time.
    std::vector<RunPatch> patches_of(const Chunk& chunk, std::size_t stream, std::size_t frame);
    /// Unpacks the frame, applies its factors, and patches it.
    void unpack(const Chunk& chunk, std::size_t stream, std::size_t frame, std::span<float> parts);

private:
    void open(const Chunk& chunk, std::size_t stream, std::size_t frame);
    std::span<const float> next_noise(std::span<const float> levels, std::mt19937_64& random);

    const DmPlan& plan_;
    StreamReader reader_;
    std::optional<Fftw<float>> fft_;
    std::vector<float> noise_;
    std::size_t used_ = 0; // floats of `noise_`
};

} // namespace ozma::dispersed
