#include "fft/plan.hpp"

#include <algorithm>
#include <stdexcept>

namespace ozma::fft {

Plan::Plan(Device& device, const Transform& transform)
    : transform_(transform), passes_(device, transform, Sink::store) {}

void Plan::enqueue(const cl::CommandQueue& queue, const cl::Buffer& input, const cl::Buffer& output, std::size_t frames,
                   Direction direction) {
    if (input() == output() && (transform_.format != cf32 || transform_.streams != 1))
        throw std::invalid_argument("only one stream of complex floats can be transformed in place");
    if (input.getInfo<CL_MEM_SIZE>() < transform_.input_bytes(frames) ||
        output.getInfo<CL_MEM_SIZE>() < cf32.bytes(frames * transform_.streams * transform_.size))
        throw std::invalid_argument("a buffer is too small for " + std::to_string(frames) + " frames");

    const float sign = direction == Direction::forward ? 1 : -1;
    for (std::size_t first = 0; first < frames; first += passes_.max_frames()) {
        const std::size_t count = std::min(passes_.max_frames(), frames - first);
        passes_.enqueue(queue, {.samples = input, .list = {}, .first = first, .count = count, .sign = sign}, count,
                        output, static_cast<cl_uint>(first), sign);
    }
}

} // namespace ozma::fft
