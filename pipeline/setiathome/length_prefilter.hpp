#pragma once

#include "fft/detect_plan.hpp"
#include "fft/plan.hpp"
#include "pipeline/setiathome/timed_queue.hpp"

namespace ozma::multibeam {

/// The device's buffers, which batches of every FFT length share.
struct Buffers {
    cl::Buffer samples;
    cl::Buffer chirps;
    cl::Buffer scores;
    cl::Buffer powers;
    cl::Buffer means;
    cl::Buffer work; ///< for cosine transforms, and tiles that do not fit in local memory
};

/// The plans and kernels of one FFT length.
class LengthPrefilter {
public:
    /// Keeps a reference to the length.
    LengthPrefilter(fft::Device& device, const Unit& unit, const Length& length);

    [[nodiscard]] const cl::Buffer& weights() const { return weights_; }
    /// How much of those two buffers one pair needs.
    [[nodiscard]] std::size_t means_bytes() const;
    [[nodiscard]] std::size_t work_bytes() const;

    /// Scores `pairs` pairs, whose chirps and scores are in consecutive slots from `first_slot` on.
    void enqueue(TimedQueue& queue, const Buffers& buffers, std::size_t first_slot, std::size_t pairs, bool pulses);

private:
    [[nodiscard]] bool needs_powers() const { return length_.gaussians || length_.has_segments(); }
    void enqueue_pulses(TimedQueue& queue, const Buffers& buffers, const Batch& batch, std::size_t tiles);

    const Length& length_;
    float least_spike_;
    std::size_t compute_units_;
    cl::Buffer weights_;
    std::optional<fft::DetectPlan> spectra_;
    std::optional<fft::DetectPlan> reordered_spectra_;
    std::optional<fft::Plan> cosines_;
    SizedKernel autocorrelations_;
    std::optional<GaussianKernel> gaussians_;
    std::optional<SegmentKernel> segments_;
    std::optional<PulseKernel> pulses_;
};

} // namespace ozma::multibeam
