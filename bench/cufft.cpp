#include "bench/cufft_kernels.hpp"
#include "bench/peer.hpp"
#include "pipeline/backend/test_input.hpp"
#include "pipeline/number.hpp"

#include <cuda_runtime.h>

#include <memory>
#include <stdexcept>

namespace ozma::bench {
namespace {

template <typename Status>
void check(Status status) {
    if (status != Status{})
        throw std::runtime_error("CUDA or cuFFT gave error " + std::to_string(status));
}

template <typename T>
auto allocate(std::size_t count) {
    T* memory = nullptr;
    check(cudaMalloc(&memory, count * sizeof(T)));
    return std::unique_ptr<T, decltype(&cudaFree)>(memory, cudaFree);
}

// `launch` gets a plan, the samples and a buffer for their spectra.
template <typename Stored, typename Launch>
Speed time_with_plan(const fft::Transform& transform, std::size_t frames, Launch launch) {
    const std::vector<std::byte> samples = random_frames(transform, frames);
    const auto input = allocate<Stored>(samples.size() / sizeof(Stored));
    const auto spectra = allocate<cufftComplex>(transform.size * frames);
    check(cudaMemcpy(input.get(), samples.data(), samples.size(), cudaMemcpyHostToDevice));
    cufftHandle plan{};
    check(cufftPlan1d(&plan, static_cast<int>(transform.size), CUFFT_C2C, static_cast<int>(frames)));

    const double seconds =
        seconds_per_launch([&] { launch(plan, input.get(), spectra.get()); }, [] { check(cudaDeviceSynchronize()); });
    check(cudaGetLastError());
    check(cufftDestroy(plan));
    return {seconds / real(frames),
            batch_error(transform, samples, frames, [&](std::size_t offset, std::span<std::byte> bytes) {
                check(cudaMemcpy(bytes.data(), spectra.get() + offset / sizeof(cufftComplex), bytes.size(),
                                 cudaMemcpyDeviceToHost));
            })};
}

} // namespace

Speed time_cufft(std::size_t size, std::size_t frames) {
    return time_with_plan<cufftComplex>({size}, frames,
                                        [](cufftHandle plan, cufftComplex* input, cufftComplex* spectra) {
                                            check(cufftExecC2C(plan, input, spectra, CUFFT_FORWARD));
                                        });
}

Speed time_cufft_chain(std::size_t size, std::size_t frames) {
    const auto peaks = allocate<float>(frames);
    return time_with_plan<std::uint8_t>({size, fft::cs1}, frames,
                                        [&](cufftHandle plan, const std::uint8_t* packed, cufftComplex* spectra) {
                                            unpack_signs(packed, spectra, size * frames);
                                            check(cufftExecC2C(plan, spectra, spectra, CUFFT_FORWARD));
                                            find_peaks(spectra, size, frames, peaks.get());
                                        });
}

} // namespace ozma::bench
