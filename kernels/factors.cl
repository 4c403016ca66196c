// The twiddle factors of a round. Step s of it needs W(2^(s+1) L, k + L d) for d < 2^s, where L is the length of the
// transforms that the round starts from and k is the work-item's bin in them. The upper half of those is the lower
// half times -i. fft/twiddles.hpp lays out the tables. The host defines:
//   SHARED_FACTORS  the values of `shared_factors`
//   FIRST_TWIDDLE   where this pass's part of `twiddles` starts
//   CREW_FACTORS    1 if `shared_factors` has rows for the crews' rounds

#define ROUND_FACTORS 16
#define FACTOR_SPAN (SPAN / STRIDE) // how many different bins the earlier passes give to a block

constant float2 shared_factors[] = {SHARED_FACTORS};

// Where k is the same for many work-items, a row of `shared_factors` lists them all. Otherwise a work-item reads
// those for d = 0, and multiplies them by roots of unity: reading all costs more than the products.
typedef struct {
    uint shared; // a bool would leave padding, which Intel's compiler keeps in memory
    uint row;
    float2 firsts[LOG_POINTS];
} Factors;

INLINE Factors round_factors(global const float2* twiddles, Place at, const uint first_stage, const uint steps) {
    Factors factors;
    factors.shared = first_stage == 0 ? FACTOR_SPAN == 1 : CREW_FACTORS && first_stage == FIRST_STAGES;
    factors.row = at.block % SPLIT + (first_stage == 0 ? 0 : SPLIT * (1 + at.crew));

    const uint column = first_stage > FIRST_STAGES ? at.seat : at.item % (1u << first_stage);
    global const float2* const in_block = twiddles + FIRST_TWIDDLE + at.block % SPLIT * (LOG_BLOCK * ITEMS) + column;
    global const float2* const of_block = twiddles + FIRST_TWIDDLE + LOG_BLOCK * ITEMS + at.block % SPAN / STRIDE;
#pragma unroll
    for (uint step = 0; step < LOG_POINTS; ++step) {
        const uint stage = first_stage + step;
        if (factors.shared || step >= steps)
            factors.firsts[step] = 0.0f;
        else if (FACTOR_SPAN == 1)
            factors.firsts[step] = in_block[stage * ITEMS];
        else if (first_stage == 0)
            factors.firsts[step] = of_block[stage * FACTOR_SPAN];
        else
            factors.firsts[step] = product(in_block[stage * ITEMS], of_block[stage * FACTOR_SPAN]);
    }
    return factors;
}

// For `digit` d in the lower half. Row 0 has k = 0, so it holds the roots of unity.
INLINE float2 factor(const Factors* factors, const uint step, const uint digit) {
    const uint index = (1u << step) / 2 + digit;
    if (factors->shared)
        return shared_factors[factors->row * ROUND_FACTORS + index];
    return digit == 0 ? factors->firsts[step] : product(factors->firsts[step], shared_factors[index]);
}
