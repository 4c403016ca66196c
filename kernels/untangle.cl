// 2 SIZE real samples x are transformed as the SIZE complex ones z[n] = x[2n] + i x[2n + 1]. With W(k) for
// exp(-pi i k / SIZE), each bin of z and its mirror image then give two bins of x:
//
//     E = (Z[k] + conj Z[SIZE - k]) / 2            X[k] = E + W(k) O
//     O = (Z[k] - conj Z[SIZE - k]) / 2i           X[SIZE - k] = conj(E - W(k) O)
//
// The inverse transform undoes that as it loads. The host defines:
//   FINE_TURNS       as in fft/twiddles.hpp
//   FIRST_HALF_TURN  where that table starts in `twiddles`
//   MIRROR_ROOTS     the values of `mirror_roots`

// W(k), for k < SIZE.
INLINE float2 half_turn(global const float2* table, uint k) {
    return product(table[k % FINE_TURNS], table[FINE_TURNS + k / FINE_TURNS]);
}

INLINE float2 conjugate(float2 a) {
    return (float2)(a.x, -a.y);
}

// 2 Z[k], from X[k] and X[SIZE - k]. The bins 0 and SIZE are taken to be real.
INLINE float2 tangled(float2 own, float2 mirror, global const float2* table, uint k) {
    const float2 a = (float2)(own.x, k == 0 ? 0.0f : own.y);
    const float2 b = (float2)(mirror.x, k == 0 ? 0.0f : -mirror.y);
    return add_product(a + b, conjugate(half_turn(table, k)), times_minus_i(b - a));
}

#if MIRRORED

#define PAIRS (POINTS / 2)
#define OWN_MIRROR (ITEMS == 1 && BIN_STEP <= 2)
#define TRADE_ROOM (LOCAL_BYTES / 8 / GROUP_ITEMS)                                     // points for each work-item
#define TRADED (TRADE_ROOM >= PAIRS ? PAIRS : TRADE_ROOM >= PAIRS / 2 ? PAIRS / 2 : 1) // at a time

constant float2 mirror_roots[] = {MIRROR_ROOTS}; // W(j SIZE / POINTS) / 2

// The id of the work-item that holds the mirror images of this one's bins, in reverse order.
INLINE uint mirror_id(Place at) {
    const uint item = (ITEMS - at.item - (at.block == 0 ? 0 : 1)) % ITEMS;
    const uint team = 2 * at.block % BIN_STEP == 0 ? at.team : at.team ^ GROUP_BLOCKS / 2;
    const uint seat = CREWS ? item % FIRST_RADIX * CREW_ITEMS + item / FIRST_RADIX : item;
    return OUTPUT_ACROSS_BLOCKS ? seat * GROUP_BLOCKS + team : team * ITEMS + seat;
}

// Finishes the pairs from `first` on, as many as are traded at a time.
INLINE void untangle_some(float2* v, const float2* sent, local float2* room, Place at, float2 first_turn,
                          const uint first) {
    if (first >= PAIRS)
        return;
#if !OWN_MIRROR
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (uint i = 0; i < TRADED; ++i)
        room[i * GROUP_ITEMS + get_local_id(0)] = sent[first + i];
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); // a bin may be written where another item read
#endif
#pragma unroll
    for (uint i = 0; i < TRADED; ++i) {
        const uint j = first + i;
        const float2 mirror = conjugate(OWN_MIRROR ? sent[j] : room[i * GROUP_ITEMS + mirror_id(at)]);
        float2 sum;
        float2 difference;
        butterfly(0.5f * (v[j] + mirror), product(first_turn, mirror_roots[j]), times_minus_i(v[j] - mirror), &sum,
                  &difference);
        v[j] = sum;
        v[POINTS - 1 - j] = conjugate(difference);
    }
}

// Follows block_fft(). The lower half of `v` gets X at the same bins k, and the upper half X[SIZE - k] in reverse
// order. That leaves out X[SIZE / 2], which is returned to the work-item that has bin 0.
INLINE float2 untangle(float2* v, local Cell* cells, global const float2* twiddles, Place at) {
    const bool has_zero = first_output(at) == 0; // its mirror images are its own, and one place further on
    const float2 first_turn = half_turn(twiddles + FIRST_HALF_TURN, first_output(at));
    const float2 middle = conjugate(v[PAIRS]);
    float2 sent[PAIRS];
#pragma unroll
    for (uint j = 0; j < PAIRS; ++j) // from ?: Intel's compiler would choose an address, and keep `v` in memory
        sent[j] = select(v[POINTS - 1 - j], v[(POINTS - j) % POINTS], (int2)(has_zero ? -1 : 0));

#if TRADED == 1
#pragma unroll
    for (uint j = 0; j < PAIRS; ++j)
        untangle_some(v, sent, (local float2*)cells, at, first_turn, j);
#else // written out, as in block_fft.cl
    untangle_some(v, sent, (local float2*)cells, at, first_turn, 0);
    untangle_some(v, sent, (local float2*)cells, at, first_turn, TRADED);
#endif
    return middle;
}

#endif
