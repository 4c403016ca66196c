// The FFT of one block: up to three rounds of radix-2 stages in registers, with an exchange between rounds.
// Every twiddle factor is part of a butterfly, so there is no separate multiplication between rounds or passes.
// All loops unroll, which leaves every index into `v` a constant. Intel's compiler does not unroll a loop around
// other long ones, and then keeps `v` in memory, so such loops are written out. The host defines:
//   EARLY_FACTORS  1 to read a round's factors before its exchange, which hides the wait but takes registers

// Stage `step` of a round of `steps`. `from_one` says that the round's bin k is 0, so that its first factors are 1.
INLINE void butterfly_stage(float2* v, const Factors* factors, const uint step, const uint steps, const bool from_one) {
    if (step >= steps)
        return;
    const uint ways = POINTS >> steps; // a short round works on several small transforms side by side
    const uint length = 1u << step;
    const uint gap = ways * length;
    float2 next[POINTS];
#pragma unroll
    for (uint j = 0; j < POINTS / 2; ++j) {
        const uint k = j % gap;
        const bool upper = length > 1 && k / ways >= length / 2;
        const uint digit = upper ? k / ways - length / 2 : k / ways;
        const float2 a = v[j];
        const float2 b = upper ? times_minus_i(v[j + POINTS / 2]) : v[j + POINTS / 2];
        if (from_one && digit == 0) {
            next[2 * j - k] = a + b;
            next[2 * j - k + gap] = a - b;
        } else {
            butterfly(a, factor(factors, step, digit), b, &next[2 * j - k], &next[2 * j - k + gap]);
        }
    }
#pragma unroll
    for (uint j = 0; j < POINTS; ++j)
        v[j] = next[j];
}

INLINE void butterfly_round(float2* v, const Factors* factors, const uint steps, const bool from_one) {
    butterfly_stage(v, factors, 0, steps, from_one);
    butterfly_stage(v, factors, 1, steps, from_one);
    butterfly_stage(v, factors, 2, steps, from_one);
    butterfly_stage(v, factors, 3, steps, from_one);
    butterfly_stage(v, factors, 4, steps, from_one);
}

INLINE void later_round(float2* v, local Cell* cells, global const float2* twiddles, Place from, Place to,
                        const uint first_stage) {
    const bool second = first_stage == FIRST_STAGES;
    Factors factors;
    if (EARLY_FACTORS)
        factors = round_factors(twiddles, to, first_stage, LOG_POINTS);
    exchange(v, cells, from, to, second ? 1 : FIRST_RADIX, second ? FIRST_RADIX : POINTS);
    if (!EARLY_FACTORS)
        factors = round_factors(twiddles, to, first_stage, LOG_POINTS);
    butterfly_round(v, &factors, LOG_POINTS, false);
}

// Takes the points held at `in` and leaves the bins held at `out`. Every work-item of the group must call it.
INLINE void block_fft(float2* v, local Cell* cells, global const float2* twiddles, Place in, Place out) {
#if RUN == 1 // otherwise load_runs.cl has done the first round
    const Factors factors = round_factors(twiddles, in, 0, FIRST_STAGES);
    butterfly_round(v, &factors, FIRST_STAGES, PARKED ? in.block == 0 : FACTOR_SPAN * SPLIT == 1);
#endif
#if LOG_BLOCK > LOG_POINTS
    later_round(v, cells, twiddles, in, out, FIRST_STAGES);
#endif
#if LOG_BLOCK > 2 * LOG_POINTS
    later_round(v, cells, twiddles, out, out, FIRST_STAGES + LOG_POINTS);
#endif
}
