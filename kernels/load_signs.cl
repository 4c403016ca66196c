// The loader for one stream of +-1 +-i samples in a split frame: load_samples.cl's sum, done on packed bits.
//
// A word holds 16 samples as bit pairs, I below Q, 1 for +1. Multiplying by a power of -i only swaps and flips
// bits, and adding SPLIT samples only counts them, so both work on whole words. The host defines:
//   OWN_STAGING  1 if there are BLOCK bytes of local memory after the cells, which saves a barrier

#define I_BITS 0x55555555u
#define Q_BITS 0xAAAAAAAAu
#define NIBBLE_ONES 0x11111111u
#define LOW_NIBBLES 0x0F0F0F0Fu

typedef struct {
    uint words[POINTS / 16][SPLIT];
    uint conjugation; // the bits to flip
} Fetched;

INLINE Fetched fetch(Frame frame, Place at) {
    global const uint* const words = (global const uint*)frame.samples + frame.first / 16 + at.item;
    Fetched fetched;
    fetched.conjugation = frame.sign < 0.0f ? Q_BITS : 0u;
#pragma unroll
    for (uint j = 0; j < POINTS / 16; ++j)
#pragma unroll
        for (uint s = 0; s < SPLIT; ++s)
            fetched.words[j][s] = words[j * ITEMS + s * (BLOCK / 16)];
    return fetched;
}

// Multiplies 16 samples by (-i)^turns. One turn takes (I, Q) to (Q, -I).
INLINE uint turned(uint word, uint turns) {
    const uint swapped = ((word >> 1) & I_BITS) | (~(word << 1) & Q_BITS);
    return (turns & 1 ? swapped : word) ^ (turns & 2 ? ~0u : 0u);
}

// A nibble for each bit: I and Q of the even points, then I and Q of the odd points.
INLINE uint4 in_nibbles(uint word) {
    return (uint4)(word, word >> 1, word >> 2, word >> 3) & NIBBLE_ONES;
}

// For 16 neighbouring points, how many of the terms are +1: a byte a point, I in its low nibble and Q in its high.
// Point 4 b + c is byte b of component c.
INLINE uint4 count_signs(const uint* words, uint residue, uint conjugation) {
    uint terms[SPLIT];
#pragma unroll
    for (uint s = 0; s < SPLIT; ++s)
        terms[s] = turned(words[s] ^ conjugation, residue * s * (4 / SPLIT));

#if SPLIT == 2
    const uint4 counts = in_nibbles(terms[0]) + in_nibbles(terms[1]);
#else
    // A full adder takes three terms at once, and their sum fits a sample's two bits.
    const uint ones = terms[0] ^ terms[1] ^ terms[2];
    const uint twos = (terms[0] & terms[1]) | (terms[2] & (terms[0] | terms[1]));
    const uint2 three = (uint2)((ones & I_BITS) | ((twos << 1) & Q_BITS), ((ones >> 1) & I_BITS) | (twos & Q_BITS));
    const uint4 counts = ((uint4)(three, three >> 2) & 3 * NIBBLE_ONES) + in_nibbles(terms[3]);
#endif
    const uint2 i = counts.xz;
    const uint2 q = counts.yw;
    return (uint4)((i & LOW_NIBBLES) | ((q << 4) & ~LOW_NIBBLES), ((i >> 4) & LOW_NIBBLES) | (q & ~LOW_NIBBLES));
}

// 2 count - SPLIT for both nibbles. Placed in the mantissa of 2^24 or 2^20, a nibble counts in twos, so no
// conversion instruction is needed.
INLINE float2 sum_of_signs(uint counts) {
    return (float2)(as_float(mask_and_set(counts, 0x0Fu, as_uint(0x1p24f))) - (0x1p24f + SPLIT),
                    as_float(mask_and_set(counts, 0xF0u, as_uint(0x1p20f))) - (0x1p20f + SPLIT));
}

INLINE void load_block(float2* v, local Cell* cells, Fetched fetched, Place at) {
    local uchar* const staging = (local uchar*)cells + (OWN_STAGING ? LOCAL_BYTES - BLOCK : 0);
    uint4 counts[POINTS / 16];
#pragma unroll
    for (uint j = 0; j < POINTS / 16; ++j)
        counts[j] = count_signs(fetched.words[j], at.block, fetched.conjugation);

    if (!OWN_STAGING)
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (uint j = 0; j < POINTS / 16; ++j)
        ((local uint4*)staging)[at.item + j * ITEMS] = counts[j];
    barrier(CLK_LOCAL_MEM_FENCE);

    local const uchar* const bytes = staging + at.item / 16 * 16 + at.item % 4 * 4 + at.item / 4 % 4;
#pragma unroll
    for (uint j = 0; j < POINTS; ++j)
        v[j] = sum_of_signs(bytes[j * ITEMS]);
}
