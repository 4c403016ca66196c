// Both kernels move 16 bytes a thread, side by side, so they run at the speed of memory.
#include "bench/cufft_kernels.hpp"

namespace ozma::bench {
namespace {

constexpr unsigned block_threads = 256;

__global__ void unpack_kernel(const std::uint8_t* __restrict__ packed, float4* __restrict__ pairs) {
    const std::size_t pair = std::size_t{blockIdx.x} * block_threads + threadIdx.x;
    const unsigned bits = packed[pair / 2] >> (pair % 2 * 4);
    pairs[pair] = make_float4(bits & 1 ? 1 : -1, bits & 2 ? 1 : -1, bits & 4 ? 1 : -1, bits & 8 ? 1 : -1);
}

__global__ void peak_kernel(const float4* __restrict__ pairs, unsigned frame_pairs, float* __restrict__ peaks) {
    pairs += std::size_t{blockIdx.x} * frame_pairs;
    float peak = 0;
#pragma unroll 8
    for (unsigned i = threadIdx.x; i < frame_pairs; i += block_threads) {
        const float4 v = pairs[i];
        peak = fmaxf(peak, fmaxf(v.x * v.x + v.y * v.y, v.z * v.z + v.w * v.w));
    }
    __shared__ unsigned block_peak;
    if (threadIdx.x == 0)
        block_peak = 0;
    __syncthreads();
    atomicMax(&block_peak, __float_as_uint(peak));
    __syncthreads();
    if (threadIdx.x == 0)
        peaks[blockIdx.x] = __uint_as_float(block_peak);
}

} // namespace

void unpack_signs(const std::uint8_t* packed, cufftComplex* unpacked, std::size_t samples) {
    unpack_kernel<<<samples / 2 / block_threads, block_threads>>>(packed, reinterpret_cast<float4*>(unpacked));
}

void find_peaks(const cufftComplex* spectra, std::size_t size, std::size_t frames, float* peaks) {
    peak_kernel<<<frames, block_threads>>>(reinterpret_cast<const float4*>(spectra), size / 2, peaks);
}

} // namespace ozma::bench
