#pragma once

#include "fft/chirp.hpp"
#include "fft/passes.hpp"

namespace ozma::fft {

/// A frame of the input, and a chirp whose time starts with it. kernels/samples.cl has the same layout.
struct ChirpedFrame {
    Chirp chirp;
    std::uint64_t frame = 0;
};

struct ChirpBatch {
    cl::Buffer samples;
    cl::Buffer list; ///< ChirpedFrame
    std::size_t first = 0;
    std::size_t count = 0;
    cl::Buffer spectra; ///< result, [count][stream][size] complex floats
};

/// Unpacks listed frames, multiplies each by its own chirp, and transforms them. Use a plan on one in-order queue.
class ChirpPlan {
public:
    ChirpPlan(Device& device, Transform transform);

    void enqueue(const Queue& queue, const ChirpBatch& batch);

private:
    Passes passes_;
};

} // namespace ozma::fft
