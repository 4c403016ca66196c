// Compiled when the benchmark runs, with SIZE and THRESHOLD defined, and linked by cuFFT into its own kernels.
// cuFFT fixes the signatures.

__device__ float2 load_signs(void*, unsigned long long sample, void* packed, void*) {
    const unsigned bits = __ldg(static_cast<const unsigned*>(packed) + sample / 16) >> (sample % 16 * 2);
    return make_float2(bits & 1 ? 1.0F : -1.0F, bits & 2 ? 1.0F : -1.0F);
}

// Stores no spectrum.
__device__ void store_peak(void*, unsigned long long bin, float2 value, void* peaks, void*) {
    const float power = value.x * value.x + value.y * value.y;
    if (power > THRESHOLD)
        atomicMax(static_cast<unsigned*>(peaks) + bin / SIZE, __float_as_uint(power));
}
