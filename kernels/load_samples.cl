// The loader for any sample format.
//
// A loader fills a work-item's registers with its block's input. With SPLIT > 1 that includes the transform's
// first radix-SPLIT step, of which block r needs one output: y[n] = sum over s of x[n + s BLOCK] W_SPLIT^(r s).
// It has two steps, so that a sink can let the first overlap other work. This one has no registers to read ahead into.

typedef Frame Fetched;

INLINE Fetched fetch(Frame frame, Place at) {
    return frame;
}

// Eight points from `start` on. Intel's compiler would not unroll a loop over all, if the samples are chirped.
INLINE void load_points(float2* v, Frame frame, Place at, const uint start) {
    const uint first = first_input(at);
#if SPLIT > 1
    const float parity = at.block % 2 ? -1.0f : 1.0f;
#endif
#if SPLIT == 4
    const float half_turn = at.block / 2 ? -1.0f : 1.0f;
    const float2 turn = at.block % 2 ? (float2)(0.0f, -half_turn) : (float2)(half_turn, 0.0f); // (-i)^r
#endif

#pragma unroll
    for (uint j = start; j < (start + 8 < POINTS ? start + 8 : POINTS); ++j) {
        const uint n = j * ITEMS * COLUMNS;
#if SPLIT == 1
        v[j] = sample_at(frame, first, n);
#elif SPLIT == 2
        v[j] = sample_at(frame, first, n) + parity * sample_at(frame, first, n + BLOCK);
#else
        const float2 even = sample_at(frame, first, n) + parity * sample_at(frame, first, n + 2 * BLOCK);
        const float2 odd = sample_at(frame, first, n + BLOCK) + parity * sample_at(frame, first, n + 3 * BLOCK);
        v[j] = add_product(even, turn, odd);
#endif
    }
}

INLINE void load_block(float2* v, local Cell* cells, Fetched frame, Place at) {
    load_points(v, frame, at, 0);
    load_points(v, frame, at, 8);
    load_points(v, frame, at, 16);
    load_points(v, frame, at, 24);
}
