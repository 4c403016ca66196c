// The device's form of HeldSpectra (pipeline/stages/spectra/held_spectra.hpp). The host defines GROUP_ITEMS.
//
// rows: [row][stream][bin]. list: the row of each held spectrum. factors: null, or [spectrum][stream][part].
// weights: [stream][bin]. limits: [subband].

#define HELD global const float *rows, global const uint *list, uint streams, uint bins, uint parts
#define ITS_HELD rows, list, streams, bins, parts
#define LIMITS global const float *weights, global const float *limits, uint polarizations
#define IN_GROUPS __attribute__((reqd_work_group_size(GROUP_ITEMS, 1, 1)))

INLINE global const float* powers_of(HELD, uint spectrum, uint stream) {
    return rows + ((size_t)list[spectrum] * streams + stream) * bins;
}

INLINE float scaled_power(HELD, global const float* factors, uint spectrum, uint stream, uint bin) {
    const float power = powers_of(ITS_HELD, spectrum, stream)[bin];
    return factors ? power * factors[(spectrum * streams + stream) * parts + ((ulong)(bin + 1) * parts - 1) / bins]
                   : power;
}

// amplitudes: [spectrum][stream][part]. Range: a group for each.
kernel IN_GROUPS void part_amplitudes(HELD, global float* amplitudes) {
    local float sums[GROUP_ITEMS];
    const uint group = get_group_id(0);
    global const float* powers = powers_of(ITS_HELD, group / parts / streams, group / parts % streams);
    const uint first = (ulong)(group % parts) * bins / parts;
    const uint end = (ulong)(group % parts + 1) * bins / parts;
    float sum = 0.0f;
    for (uint k = first + get_local_id(0); k < end; k += GROUP_ITEMS)
        sum += powers[k] > 0.0f ? sqrt(powers[k]) : 0.0f;
    sums[get_local_id(0)] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        for (uint i = 1; i < GROUP_ITEMS; ++i)
            sum += sums[i];
        amplitudes[group] = sum / (end - first);
    }
    end_together();
}

// sums: [stream][bin]. Range: at least as many.
kernel void sum_scaled(HELD, uint spectra, global const float* factors, global float* sums) {
    const uint id = get_global_id(0);
    if (id / bins >= streams)
        return;
    float sum = 0.0f;
    for (uint spectrum = 0; spectrum < spectra; ++spectrum)
        sum += scaled_power(ITS_HELD, factors, spectrum, id / bins, id % bins);
    sums[id] = sum;
}

// The same for the contrasts within pairs of spectra.
kernel void sum_contrasts(HELD, uint spectra, global const float* factors, global float* sums, float most) {
    const uint id = get_global_id(0);
    if (id / bins >= streams)
        return;
    float sum = 0.0f;
    for (uint spectrum = 0; spectrum + 1 < spectra; spectrum += 2) {
        const float a = scaled_power(ITS_HELD, factors, spectrum, id / bins, id % bins);
        const float b = scaled_power(ITS_HELD, factors, spectrum + 1, id / bins, id % bins);
        sum += fmin(fabs(a - b) / (a + b + 1e-37f), most);
    }
    sums[id] = sum;
}

// highest: [spectrum][stream][bin, width, the power's bits].
// Range: a group for each stream of each spectrum.
kernel IN_GROUPS void find_highest_bins(HELD, LIMITS, global uint* highest) {
    local float heights[GROUP_ITEMS];
    local uint places[GROUP_ITEMS];
    const uint stream = get_group_id(0) % streams;
    global const float* powers = powers_of(ITS_HELD, get_group_id(0) / streams, stream);
    float most = -MAXFLOAT;
    uint best = 0;
    for (uint k = get_local_id(0); k < bins; k += GROUP_ITEMS) {
        const float height = powers[k] - limits[stream / polarizations] / weights[(size_t)stream * bins + k];
        best = height > most ? k : best;
        most = fmax(most, height);
    }
    heights[get_local_id(0)] = most;
    places[get_local_id(0)] = best;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        for (uint i = 1; i < GROUP_ITEMS; ++i) {
            best = heights[i] > most || (heights[i] == most && places[i] < best) ? places[i] : best;
            most = fmax(most, heights[i]);
        }
        uint first = best;
        uint end = best + 1;
        while (first > 0 && powers[first - 1] > powers[best] / 2)
            --first;
        while (end < bins && powers[end] > powers[best] / 2)
            ++end;
        vstore3((uint3)(best, end - first, as_uint(powers[best])), get_group_id(0), highest);
    }
    end_together();
}

// crossed: [spectrum][subband][chunk_words], all 0 at first. Range: (at least subbands * bins, spectra).
kernel void mark_crossed_chunks(HELD, LIMITS, float margin, global const float* factors, uint chunk_bins,
                                uint chunk_words, global uint* crossed) {
    const uint subband = get_global_id(0) / bins;
    const uint bin = get_global_id(0) % bins;
    const uint spectrum = get_global_id(1);
    const uint subbands = streams / polarizations;
    if (subband >= subbands)
        return;
    float sum = 0.0f;
    for (uint stream = subband * polarizations; stream < (subband + 1) * polarizations; ++stream)
        sum += scaled_power(ITS_HELD, factors, spectrum, stream, bin) * weights[(size_t)stream * bins + bin];
    if (sum > margin * limits[subband])
        atomic_or(&crossed[(spectrum * subbands + subband) * chunk_words + bin / chunk_bins / 32],
                  1u << bin / chunk_bins % 32);
}

// chunks: [chunk][spectrum, stream, first bin]. values: [chunk][chunk_bins]. Range: at least `size`, their number.
kernel void gather_chunks(HELD, global const uint* chunks, uint chunk_bins, uint size, global float* values) {
    const uint id = get_global_id(0);
    if (id >= size)
        return;
    const uint3 chunk = vload3(id / chunk_bins, chunks);
    values[id] = powers_of(ITS_HELD, chunk.x, chunk.y)[min(chunk.z + id % chunk_bins, bins - 1)];
}
