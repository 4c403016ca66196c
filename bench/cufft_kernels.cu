// The kernels move 16 bytes a thread, side by side, so they run at the speed of memory.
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

__device__ float2 filtered_bin(float x, float y, unsigned bin, unsigned trial) {
    float sine, cosine;
    __sincosf(static_cast<int>(bin * bin * trial) * (6.2831853f / 4294967296.0f), &sine, &cosine);
    return make_float2(x * cosine - y * sine, x * sine + y * cosine);
}

__global__ void filter_kernel(const float4* __restrict__ spectrum, unsigned log_pairs, float4* __restrict__ pairs) {
    const unsigned pair = blockIdx.x * block_threads + threadIdx.x;
    const unsigned own = pair & ((1u << log_pairs) - 1);
    const float4 v = spectrum[own];
    const float2 even = filtered_bin(v.x, v.y, 2 * own, pair >> log_pairs);
    const float2 odd = filtered_bin(v.z, v.w, 2 * own + 1, pair >> log_pairs);
    pairs[pair] = make_float4(even.x, even.y, odd.x, odd.y);
}

__device__ float boxcar_score(float sum, unsigned width) {
    return (sum - width) * rsqrtf(width);
}

// A warp takes 512 ticks, as eight rows of 64. Its lanes add the rows' neighbours by exchanges that leave each with
// half as many sums, so that no sum is made twice.
__global__ void boxcar_kernel(const float4* __restrict__ pairs, unsigned frame_pairs, unsigned frame_warps,
                              float* __restrict__ peaks) {
    const unsigned warp = (blockIdx.x * block_threads + threadIdx.x) / 32;
    const unsigned lane = threadIdx.x % 32;
    pairs += std::size_t{warp / frame_warps} * frame_pairs + warp % frame_warps * 256 + lane;
    float sums[8];
    float peak = 0;
#pragma unroll
    for (unsigned row = 0; row < 8; ++row) {
        const float4 v = pairs[32 * row];
        const float even = v.x * v.x + v.y * v.y;
        const float odd = v.z * v.z + v.w * v.w;
        sums[row] = even + odd;
        peak = fmaxf(peak, fmaxf(boxcar_score(fmaxf(even, odd), 1), boxcar_score(sums[row], 2)));
    }
#pragma unroll
    for (unsigned bit = 1; bit < 8; bit *= 2)
#pragma unroll
        for (unsigned i = 0; i < 4 / bit; ++i) {
            const bool upper = lane & bit;
            const float sent = upper ? sums[2 * i] : sums[2 * i + 1];
            sums[i] = (upper ? sums[2 * i + 1] : sums[2 * i]) + __shfl_xor_sync(~0u, sent, bit);
            peak = fmaxf(peak, boxcar_score(sums[i], 4 * bit));
        }
#pragma unroll
    for (unsigned step = 0; step < 5; ++step) {
        sums[0] += __shfl_xor_sync(~0u, sums[0], 1u << (step + 3) % 5);
        peak = fmaxf(peak, boxcar_score(sums[0], 32u << step));
    }
    if (peak > boxcar_threshold)
        atomicMax(reinterpret_cast<unsigned*>(peaks) + warp / frame_warps, __float_as_uint(peak));
}

__global__ void template_kernel(const float4* __restrict__ pairs, const float4* __restrict__ chirp,
                                unsigned frame_pairs, float4* __restrict__ products) {
    const unsigned pair = blockIdx.x * block_threads + threadIdx.x;
    const float4 v = pairs[pair];
    const float4 c = chirp[pair & (frame_pairs - 1)];
    products[pair] =
        make_float4(v.x * c.x - v.y * c.y, v.x * c.y + v.y * c.x, v.z * c.z - v.w * c.w, v.z * c.w + v.w * c.z);
}

// A block takes one frame.
__global__ void power_kernel(const float4* __restrict__ pairs, unsigned frame_pairs, uchar2* __restrict__ powers) {
    const float4 v = pairs[blockIdx.x * frame_pairs + (frame_pairs - blockDim.x) / 2 + threadIdx.x];
    powers[blockIdx.x * blockDim.x + threadIdx.x] = make_uchar2(__float2uint_rn(fminf(v.x * v.x + v.y * v.y, 255)),
                                                                __float2uint_rn(fminf(v.z * v.z + v.w * v.w, 255)));
}

} // namespace

void unpack_signs(const std::uint8_t* packed, cufftComplex* unpacked, std::size_t samples) {
    unpack_kernel<<<samples / 2 / block_threads, block_threads>>>(packed, reinterpret_cast<float4*>(unpacked));
}

void find_peaks(const cufftComplex* spectra, std::size_t size, std::size_t frames, float* peaks) {
    peak_kernel<<<frames, block_threads>>>(reinterpret_cast<const float4*>(spectra), size / 2, peaks);
}

void apply_filters(const cufftComplex* spectrum, std::size_t size, std::size_t frames, cufftComplex* filtered) {
    filter_kernel<<<size * frames / 2 / block_threads, block_threads>>>(
        reinterpret_cast<const float4*>(spectrum), __builtin_ctzl(size / 2), reinterpret_cast<float4*>(filtered));
}

void find_boxcars(const cufftComplex* ticks, std::size_t size, std::size_t kept, std::size_t frames, float* peaks) {
    boxcar_kernel<<<kept / 512 * frames * 32 / block_threads, block_threads>>>(reinterpret_cast<const float4*>(ticks),
                                                                               size / 2, kept / 512, peaks);
}

void apply_template(const cufftComplex* frames, const cufftComplex* chirp, std::size_t size, std::size_t count,
                    cufftComplex* products) {
    template_kernel<<<size * count / 2 / block_threads, block_threads>>>(reinterpret_cast<const float4*>(frames),
                                                                         reinterpret_cast<const float4*>(chirp),
                                                                         size / 2, reinterpret_cast<float4*>(products));
}

void store_powers(const cufftComplex* spectra, std::size_t size, std::size_t kept, std::size_t count,
                  std::uint8_t* powers) {
    power_kernel<<<count, kept / 2>>>(reinterpret_cast<const float4*>(spectra), size / 2,
                                      reinterpret_cast<uchar2*>(powers));
}

} // namespace ozma::bench
