// load_samples.cl for a block that yields runs of neighbouring bins. It includes the block's first round.
//
// The whole frame's first round would make transforms of SPLIT RUN points, and block r needs run r of each. That takes
// every stage but the last one or two. Of those it takes only the sums, with the factors of run 0 times W(2, r) and
// W(4, r). The compiler drops the differences.

#define WAYS (POINTS / RUN)      // transforms of which a work-item keeps a run
#define SOME_WAYS (WAYS / SPLIT) // as many as its registers hold whole

typedef Frame Fetched;

INLINE Fetched fetch(Frame frame, Place at) {
    return frame;
}

// Does SOME_WAYS of the transforms, from `way` on.
INLINE void load_ways(float2* v, Frame frame, Place at, const uint way) {
    const float parity = at.block % 2 ? -1.0f : 1.0f; // W(2, r), applied to the samples that it would multiply later
    float2 u[POINTS];
#pragma unroll
    for (uint j = 0; j < POINTS; ++j) {
        const uint point = j / SOME_WAYS;
        u[j] = sample_at(frame, at.item, (point * WAYS + way + j % SOME_WAYS) * ITEMS);
        if (point % SPLIT >= SPLIT / 2)
            u[j] *= parity;
    }
    const Factors roots = {.shared = true, .row = 0};
    butterfly_round(u, &roots, FIRST_STAGES + 1, true);

#pragma unroll
    for (uint j = 0; j < POINTS / SPLIT; ++j) {
#if SPLIT == 2
        v[j / SOME_WAYS * WAYS + way + j % SOME_WAYS] = u[j];
#else // SOME_WAYS is 1
        const float2 odd = (at.block & 1 ? times_minus_i(u[2 * j + 1]) : u[2 * j + 1]) * (at.block & 2 ? -1.0f : 1.0f);
        v[j * WAYS + way] = add_product(u[2 * j], factor(&roots, FIRST_STAGES + 1, j), odd);
#endif
    }
    finish_first();
}

INLINE void load_block(float2* v, local Cell* cells, Fetched frame, Place at) {
    load_ways(v, frame, at, 0);
    load_ways(v, frame, at, SOME_WAYS);
#if SPLIT == 4
    load_ways(v, frame, at, 2 * SOME_WAYS);
    load_ways(v, frame, at, 3 * SOME_WAYS);
#endif
}
