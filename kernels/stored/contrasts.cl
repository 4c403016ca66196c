// Measures the scatter of stored spectra, as contrast_moments() does in pipeline/stages/noise/contrasts.cpp. It follows
// blanks.cl, and shares that file's buffers. The host defines PAIR_DISTANCE.

typedef struct {
    global const float* values;
    global const uint* blank_bits;
    bool may_have_blanks;
} Spectrum;

INLINE Spectrum spectrum_of(global const float* spectra, uint bins, global const uint* blank_bits,
                            global const uint* any_blank, size_t frame) {
    const Spectrum spectrum = {spectra + frame * bins, blank_bits + frame * words_for(bins), *any_blank != 0};
    return spectrum;
}

// NaN if there is none.
INLINE float contrast_of(Spectrum spectrum, uint pair) {
    const uint a = 2 * pair;
    const uint b = a + PAIR_DISTANCE;
    if (spectrum.may_have_blanks && (spectrum.blank_bits[a / 32] >> a % 32 | spectrum.blank_bits[b / 32] >> b % 32) & 1)
        return NAN;
    return (spectrum.values[a] - spectrum.values[b]) / (spectrum.values[a] + spectrum.values[b]);
}

// pattern: [pair], the mean contrast in every `stride`th listed frame. Range: at least `pairs`.
kernel void learn_pattern(global const float* spectra, global const uint* frames, uint count, uint bins,
                          global const uint* blank_bits, global const uint* any_blank, uint pairs, uint stride,
                          global float* pattern) {
    const uint pair = get_global_id(0);
    if (pair >= pairs)
        return;
    float2 sums = 0.0f; // of the contrasts, and how many they are
    for (uint i = 0; i < count; i += stride) {
        const float contrast = contrast_of(spectrum_of(spectra, bins, blank_bits, any_blank, frames[i]), pair);
        sums += isnan(contrast) ? (float2)0.0f : (float2)(contrast, 1.0f);
    }
    pattern[pair] = sums.y > 2.0f ? sums.x / sums.y : 0.0f;
}

#define SAMPLE_VALUES 16

// The upper median of the `count` values that are finite.
INLINE float middle_value(const float* sample, uint count) {
    float best = -MAXFLOAT;
#pragma unroll
    for (uint i = 0; i < SAMPLE_VALUES; ++i) {
        uint rank = 0;
#pragma unroll
        for (uint j = 0; j < SAMPLE_VALUES; ++j)
            rank += sample[j] < sample[i] ? 1 : 0;
        best = rank <= count / 2 ? fmax(best, sample[i]) : best;
    }
    return best;
}

// As clipped_moments(), of the contrasts less their pattern. moments: [listed frame][block][mean, scatter, count].
// Range: at least count * blocks.
kernel void measure_contrasts(global const float* spectra, global const uint* frames, uint count, uint bins,
                              global const uint* blank_bits, global const uint* any_blank, uint pairs, uint blocks,
                              global const float* pattern, global float* moments) {
    const uint id = get_global_id(0);
    if (id / blocks >= count)
        return;
    const Spectrum spectrum = spectrum_of(spectra, bins, blank_bits, any_blank, frames[id / blocks]);
    const uint first = (ulong)(id % blocks) * pairs / blocks;
    const uint end = (ulong)(id % blocks + 1) * pairs / blocks;

    float sample[SAMPLE_VALUES];
    uint sampled = 0;
#pragma unroll
    for (uint i = 0; i < SAMPLE_VALUES; ++i) {
        const uint pair = first + (((i << 8) + (i * i * 97 & 255)) * (end - first) >> 12);
        const float value = contrast_of(spectrum, pair) - pattern[pair];
        sample[i] = isfinite(value) ? value : INFINITY;
        sampled += isfinite(value) ? 1 : 0;
    }
    float3 found = (float3)(sampled < 4 ? 0.0f : middle_value(sample, sampled), 0.0f, 0.0f);
#pragma unroll
    for (uint i = 0; i < SAMPLE_VALUES; ++i)
        sample[i] = fabs(sample[i] - found.x);
    float limit = 1.2f * 4.0f * middle_value(sample, sampled) / 0.6745f;
    limit = limit > 0.0f ? limit : 1e18f;

    for (uint round = 0; round < 2 && sampled >= 4; ++round) {
        float3 sums = 0.0f; // of distances and their squares, and how many they are
        for (uint pair = first; pair < end; ++pair) {
            const float distance = contrast_of(spectrum, pair) - pattern[pair] - found.x;
            sums += distance * distance <= limit * limit ? (float3)(distance, distance * distance, 1.0f) : (float3)0.0f;
        }
        const float variance = sums.z >= 4.0f ? (sums.y - sums.x * sums.x / sums.z) / (sums.z - 1.0f) : 0.0f;
        if (!(variance > 0.0f))
            break;
        found = (float3)(found.x + sums.x / sums.z, sqrt(variance), sums.z);
        limit = 4.0f * found.y;
    }
    vstore3(found, id, moments);
}
