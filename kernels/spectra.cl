// Writes bins as complex floats: [frame][stream][SIZE], with one bin more if MIRRORED. The host defines:
//   OUTPUT_APART     1 if the imaginary parts go to a buffer of their own
//   OUTPUT_DISTANCE  bins from the start of one frame to the next

// Scales of opposite sign conjugate. Doing so on the way in and on the way out makes the transform an inverse one.
#define OUTPUT_PARAMETERS                                                                                              \
    global float *output, global float *imaginary_output, uint first_output_frame, float real_scale,                   \
        float imaginary_scale
#define OUTPUT_ARGUMENTS output, imaginary_output, first_output_frame, real_scale, imaginary_scale

// One spectrum, from one of its bins on.
typedef struct {
    global float* values;
    global float* imaginary_values;
    size_t first;
    float2 scale;
} Spectrum;

INLINE Spectrum open_spectrum(OUTPUT_PARAMETERS, Place at, uint first_bin) {
    const size_t first =
        (size_t)(first_output_frame + at.task) * OUTPUT_DISTANCE + (size_t)at.stream * (SIZE + MIRRORED) + first_bin;
    const Spectrum spectrum = {output, imaginary_output, first, (float2)(real_scale, imaginary_scale)};
    return spectrum;
}

INLINE void store_bin(const Spectrum* to, const uint bin, float2 value) {
    value *= to->scale;
#if OUTPUT_APART
    (to->values + to->first)[bin] = value.x;
    (to->imaginary_values + to->first)[bin] = value.y;
#else
    ((global float2*)to->values + to->first)[bin] = value;
#endif
}

// An even bin and the next, in one access where they are aligned for it.
INLINE void store_two_bins(const Spectrum* to, const uint bin, float2 even, float2 odd) {
    const float4 both = (float4)(even, odd) * to->scale.xyxy;
#if OUTPUT_DISTANCE % 2
    store_bin(to, bin, even);
    store_bin(to, bin + 1, odd);
#elif OUTPUT_APART
    *(global float2*)(to->values + to->first + bin) = both.xz;
    *(global float2*)(to->imaginary_values + to->first + bin) = both.yw;
#else
    store_once((global float4*)((global float2*)to->values + to->first + bin), both);
#endif
}

INLINE void close_spectrum(const Spectrum* spectrum) {}
