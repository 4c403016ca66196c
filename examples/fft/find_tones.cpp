// Transforms twelve frames of 32768 points, each with one tone, and finds the tones.
#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>
#include <ozma/fft.hpp>

#include <algorithm>
#include <complex>
#include <iostream>
#include <vector>

int main() try {
    constexpr std::size_t size = 32768;
    constexpr std::size_t frames = 12;
    const double turn = 2 * std::acos(-1.0);
    std::vector<std::complex<float>> values;
    for (std::size_t frame = 0; frame < frames; ++frame)
        for (std::size_t n = 0; n < size; ++n)
            values.emplace_back(std::polar(1.0, turn * static_cast<double>(1000 * frame * n % size) / size));
    const std::size_t bytes = values.size() * sizeof values[0];

    const cl::Context context(CL_DEVICE_TYPE_DEFAULT);
    const cl::Device device = context.getInfo<CL_CONTEXT_DEVICES>().front();
    const cl::CommandQueue queue(context, device);
    const cl::Buffer buffer(context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, bytes, values.data());

    ozma::FftDescription description{};
    description.size = size;
    description.batch = frames;
    ozma::FftPlan plan(context(), device(), description);
    const ozma::FftEvent done = plan.forward(queue(), buffer(), buffer());

    const std::vector<cl::Event> waits{cl::Event(done.get(), true)};
    queue.enqueueReadBuffer(buffer, CL_TRUE, 0, bytes, values.data(), &waits);

    std::cout << device.getInfo<CL_DEVICE_NAME>() << ", " << plan.layout() << "\nTones in bins";
    for (auto bins = values.begin(); bins != values.end(); bins += size) {
        const auto weaker = [](std::complex<float> a, std::complex<float> b) { return std::norm(a) < std::norm(b); };
        std::cout << ' ' << std::max_element(bins, bins + size, weaker) - bins;
    }
    std::cout << '\n';
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
