// Takes the place of spectra.cl to write powers, [frame][SIZE], and to find each chirp's highest. The host defines:
//   COSINE_ORDER  1 to write the even bins upward, then the odd ones downward
//   PEAK_FRAMES   frames that share a peak

// output: null if only the peaks are wanted. weights: [PEAK_FRAMES].
// peaks: raised to the largest weighted power, bin 0 left out, where that is above `threshold`.
#define SINK_PARAMETERS                                                                                                \
    global float *output, uint first_output_frame, global const float *weights, float threshold, global uint *peaks,   \
        uint first_peak
#define SINK_ARGUMENTS output, first_output_frame, weights, threshold, peaks, first_peak
#define OUTPUT_PARAMETERS SINK_PARAMETERS
#define OUTPUT_ARGUMENTS SINK_ARGUMENTS

// One spectrum, from one of its bins on.
typedef struct {
    global float* powers;
    bool stored;
    uint first_bin;
    float highest;
    float weight;
    float threshold;
    global uint* peak;
} Spectrum;

INLINE Spectrum open_spectrum(OUTPUT_PARAMETERS, Place at, uint first_bin) {
    const uint frame = first_output_frame + at.task;
    const Spectrum spectrum = {.powers = output + (size_t)frame * SIZE,
                               .stored = output != 0,
                               .first_bin = first_bin,
                               .highest = 0.0f,
                               .weight = weights[frame % PEAK_FRAMES],
                               .threshold = threshold,
                               .peak = peaks + first_peak + frame / PEAK_FRAMES};
    return spectrum;
}

INLINE float detect(Spectrum* to, const uint bin, float2 value) {
    const float power = power_of(value);
    to->highest = fmax(to->highest, bin == 0 && to->first_bin == 0 ? 0.0f : power);
    return power;
}

INLINE void store_bin(Spectrum* to, const uint bin, float2 value) {
    const float power = detect(to, bin, value);
    const uint first = to->first_bin + bin % 2;
    if (to->stored && COSINE_ORDER)
        to->powers[first % 2 ? SIZE - 1 - first / 2 - bin / 2 : first / 2 + bin / 2] = power;
    else if (to->stored)
        (to->powers + to->first_bin)[bin] = power;
}

INLINE void store_two_bins(Spectrum* to, const uint bin, float2 even, float2 odd) {
#if COSINE_ORDER
    store_bin(to, bin, even);
    store_bin(to, bin + 1, odd);
#else
    const float2 both = (float2)(detect(to, bin, even), detect(to, bin + 1, odd));
    if (to->stored)
        *(global float2*)(to->powers + to->first_bin + bin) = both;
#endif
}

// Positive floats order as their bits do, so an integer maximum serves.
INLINE void close_spectrum(const Spectrum* spectrum) {
    const float peak = spectrum->highest * spectrum->weight;
    if (peak > spectrum->threshold)
        atomic_max(spectrum->peak, as_uint(peak));
}
