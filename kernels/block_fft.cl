// The FFT of one block: up to three rounds of radix-2 stages in registers, with an exchange between rounds.
// Every twiddle factor is part of a butterfly, so there is no separate multiplication between rounds or passes.
// All loops unroll, which leaves every index into `v` a constant. The host defines LOG_BLOCK and LOG_POINTS.

// The factor for bin `bin` in the stage that joins two transforms of 2^stage points within this block.
// The tables are laid out in fft/twiddles.hpp.
INLINE float2 twiddle(global const float2* twiddles, uint block, const uint stage, uint bin, const uint offset) {
    const float2 w = (twiddles + block % SPLIT * BLOCK + bin)[(1u << stage) + offset];
#if SPAN > 1
    return product(w, twiddles[BLOCK + stage * SPAN + block % SPAN]);
#else
    return w;
#endif
}

// Runs the stages from `first_stage` to the next exchange or the end.
INLINE void butterfly_round(float2* v, global const float2* twiddles, Place at, const uint first_stage) {
    const uint span = 1u << first_stage;
    const uint stages = LOG_BLOCK - first_stage < LOG_POINTS ? LOG_BLOCK - first_stage : LOG_POINTS;
    const uint ways = POINTS >> stages; // a short last round works on several small transforms side by side

#pragma unroll
    for (uint step = 0; step < LOG_POINTS; ++step) {
        if (step < stages) {
            const uint length = 1u << step;
            const uint gap = ways * length;
            float2 next[POINTS];
#pragma unroll
            for (uint j = 0; j < POINTS / 2; ++j) {
                const uint k = j % gap;
                const uint digit = k / ways;
                // The upper half of a stage's factors is the lower half times -i, which saves their loads.
                const bool upper = length > 1 && digit >= length / 2;
                const uint offset = k % ways * ITEMS + (upper ? digit - length / 2 : digit) * span;
                const float2 w = twiddle(twiddles, at.block, first_stage + step, at.item % span, offset);
                butterfly(v[j], upper ? times_minus_i(w) : w, v[j + POINTS / 2], &next[2 * j - k],
                          &next[2 * j - k + gap]);
            }
#pragma unroll
            for (uint j = 0; j < POINTS; ++j)
                v[j] = next[j];
        }
    }
}

// Takes the points held at `in` and leaves the bins held at `out`. Every work-item of the group must call it.
INLINE void block_fft(float2* v, local Cell* cells, global const float2* twiddles, Place in, Place out) {
    butterfly_round(v, twiddles, in, 0);
#if LOG_BLOCK > LOG_POINTS
    exchange(v, cells, in, out, 1);
    butterfly_round(v, twiddles, out, LOG_POINTS);
#endif
#if LOG_BLOCK > 2 * LOG_POINTS
    exchange(v, cells, out, out, POINTS);
    butterfly_round(v, twiddles, out, 2 * LOG_POINTS);
#endif
}
