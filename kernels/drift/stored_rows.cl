// Turns stored spectra into the cells of a PowerWindow. These kernels do what takes every value: they measure each
// block, and divide by the level. The host traces that level through the blocks in between.
//
// spectra: [frame][bins]. blanks: null, or [frame][(bins + 31) / 32] words with a bit for each missing value.
// The host defines RAMP_ITEMS, the work-items for one ramp of the level.

#define SPECTRA global const float *spectra, global const uint *blanks, uint bins

// Negative if it is missing.
INLINE float stored_power(SPECTRA, uint frame, uint bin) {
    const bool is_blank = blanks != 0 && (blanks[(size_t)frame * ((bins + 31) / 32) + bin / 32] >> bin % 32 & 1) != 0;
    return is_blank ? -1.0f : spectra[(size_t)frame * bins + bin];
}

// As log_sum() in pipeline/stages/noise/local_noise.cpp: the sum of some values' bits, and how many they are.
INLINE ulong2 log_sum(SPECTRA, uint frame, uint first, uint end) {
    ulong2 sum = 0;
    for (uint bin = first; bin + 1 < end; bin += 2) {
        const float higher =
            fmax(stored_power(spectra, blanks, bins, frame, bin), stored_power(spectra, blanks, bins, frame, bin + 1));
        if (higher > 0.0f && higher <= FLT_MAX)
            sum += (ulong2)(as_uint(higher), 1);
    }
    return sum;
}

INLINE float geometric_mean(ulong2 sum) {
    return as_float((uint)(sum.x / max(sum.y, (ulong)1)));
}

// As block_level() there. `block_firsts` ends with the spectrum's end. Range: (at least `blocks`, listed frames).
kernel void measure_stored_blocks(SPECTRA, global const uint* frames, global const uint* block_firsts, uint blocks,
                                  float first_guess, float kept_below, float lost_above, float kept_to_all, float error,
                                  global float* logs) {
    if (get_global_id(0) >= blocks)
        return;
    const uint frame = frames[get_global_id(1)];
    const uint first = block_firsts[get_global_id(0)];
    const uint end = block_firsts[get_global_id(0) + 1];
    const ulong2 lower = log_sum(spectra, blanks, bins, frame, first, first + (end - first) / 2);
    const ulong2 upper = log_sum(spectra, blanks, bins, frame, first + (end - first) / 2, end);
    float level = first_guess * geometric_mean(lower + upper);
    float tilt = 1.0f;
    if (lower.y > 0 && upper.y > 0) {
        const float low = fmin(geometric_mean(lower), geometric_mean(upper));
        const float high = fmax(geometric_mean(lower), geometric_mean(upper));
        tilt += 1.5f * clamp(high / low - 1.0f - 6.0f * error, 0.0f, 100.0f);
    }

    const float top = lost_above / (lost_above - kept_below);
    float2 sums = 0.0f; // of the kept values, and how many they are
    for (uint round = 0; round < 3; ++round) {
        const float scale = 1.0f / (fmax(level, LEAST_LIVE_LEVEL) * tilt * (lost_above - kept_below));
        sums = 0.0f;
        for (uint bin = first; bin < end; ++bin) {
            const float power = stored_power(spectra, blanks, bins, frame, bin);
            const float share = fmin(top - power * scale, 1.0f);
            if (power >= 0.0f && share > 0.0f)
                sums += (float2)(share * power, share);
        }
        level = sums.y > 0.0f ? sums.x / sums.y * kept_to_all : 0.0f;
    }
    logs[get_global_id(1) * blocks + get_global_id(0)] =
        8.0f * sums.y < end - first || level < LEAST_LIVE_LEVEL ? NAN : log(level);
}

// Fills the columns of the bins from `first_bin` to `end_bin`.
// table: the listed frames; from `first_row` on [(line, first listed frame, end)]; and unless `first_edge` is 0, from
//        there on [listed frame][ramp]: 0, or where in `levels` the ramp's own values are.
// levels: [listed frame][ramps + 1] nodes, and then those values.
// Range: (at least RAMP_ITEMS for each ramp, rows).
kernel void fill_stored_rows(CELLS, SPECTRA, global const uint* table, uint first_row, uint first_edge,
                             global const uint* ramp_firsts, uint ramps, global const float* levels, float gamma_shape,
                             uint origin, uint first_bin, uint end_bin) {
    const uint ramp = get_global_id(0) / RAMP_ITEMS;
    if (ramp >= ramps)
        return;
    global const uint* row = table + first_row + 3 * get_global_id(1);
    const uint first = ramp_firsts[ramp];
    const uint end = ramp_firsts[ramp + 1];
    for (uint bin = max(first, first_bin) + get_global_id(0) % RAMP_ITEMS; bin < min(end, end_bin); bin += RAMP_ITEMS) {
        float sum = 0.0f;
        for (uint listed = row[1]; listed < row[2]; ++listed) {
            global const float* nodes = levels + listed * (ramps + 1) + ramp;
            const uint edge = first_edge == 0 ? 0 : table[first_edge + listed * ramps + ramp];
            const float level = edge != 0 ? levels[edge + bin - first]
                                          : nodes[0] + (nodes[1] - nodes[0]) / (end - first) * (bin - first + 0.5f);
            const float power = stored_power(spectra, blanks, bins, table[listed], bin);
            if (power >= 0.0f && level >= LEAST_LIVE_LEVEL)
                sum += gamma_shape * (fmin(power / level, MOST_RATIO) - 1.0f);
        }
        window[row[0] * pitch + (uint)(origin + bin)] = sum;
    }
}
