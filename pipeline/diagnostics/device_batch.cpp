#include "pipeline/diagnostics/device_batch.hpp"

#include <algorithm>

namespace ozma {
namespace {

std::vector<cl::Buffer> make_buffers(const fft::Device& device, fft::Storage storage, std::size_t bytes) {
    std::vector<cl::Buffer> buffers(storage.apart ? 2 : 1);
    std::ranges::generate(buffers, [&] { return device.make_buffer(bytes); });
    return buffers;
}

fft::Buffers handles(const std::vector<cl::Buffer>& buffers) {
    return {buffers[0](), buffers.size() > 1 ? buffers[1]() : nullptr};
}

} // namespace

void fill_with_nan(const fft::Queue& queue, const cl::Buffer& buffer) {
    queue.enqueueFillBuffer(buffer, cl_uint{0xFFFFFFFF}, 0, buffer.getInfo<CL_MEM_SIZE>());
}

DeviceBatch::DeviceBatch(const fft::Device& device, const Frames& frames, bool in_place)
    : queue(device.make_queue()), frames_(frames) {
    const fft::Transform& transform = frames.transform;
    const std::size_t bytes = transform.input_bytes(frames.count);
    input = make_buffers(device, transform.input, std::max(bytes, in_place ? transform.output_bytes(frames.count) : 0));
    for (std::size_t part = 0; part < input.size(); ++part)
        queue.enqueueWriteBuffer(input[part], CL_TRUE, 0, bytes, &frames.samples[part * bytes]);
    output = in_place ? input : make_buffers(device, transform.output, transform.output_bytes(frames.count));
    batch = {handles(input), handles(output), frames.count};
    if (!in_place)
        clear_output();
}

void DeviceBatch::clear_output() const {
    for (const cl::Buffer& buffer : output)
        fill_with_nan(queue, buffer);
}

double DeviceBatch::error(Coverage coverage) const {
    return spectra_error(frames_, std::bind_front(&DeviceBatch::read, this), coverage, batch.direction);
}

void DeviceBatch::read(std::size_t frame, std::span<std::complex<float>> bins) const {
    const fft::Storage storage = frames_.transform.output;
    const std::size_t first = frame * frames_.transform.output_distance();
    if (!storage.apart) {
        queue.enqueueReadBuffer(output[0], CL_TRUE, first * sizeof bins[0], bins.size_bytes(), bins.data());
        return;
    }
    const auto parts_in = [&](const cl::Buffer& buffer) {
        std::vector<float> parts(bins.size());
        queue.enqueueReadBuffer(buffer, CL_TRUE, first * sizeof(float), parts.size() * sizeof(float), parts.data());
        return parts;
    };
    std::ranges::transform(parts_in(output[0]), parts_in(output[1]), bins.begin(),
                           [](float re, float im) { return std::complex(re, im); });
}

} // namespace ozma
