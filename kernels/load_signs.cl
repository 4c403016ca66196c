// The loader for one stream of +-1 +-i samples in a split frame: load_samples.cl's sum, done on packed bits.
//
// A word holds 16 samples as bit pairs, I below Q, 1 for +1. Multiplying by a power of -i only swaps and flips
// bits, and adding SPLIT samples only counts them, so both work on whole words.

#define I_BITS 0x55555555u
#define Q_BITS 0xAAAAAAAAu
#define NIBBLE_ONES 0x11111111u
#define LOW_NIBBLES 0x0F0F0F0Fu

// Multiplies 16 samples by (-i)^turns. One turn takes (I, Q) to (Q, -I).
INLINE uint turned(uint word, uint turns) {
    const uint swapped = ((word >> 1) & I_BITS) | (~(word << 1) & Q_BITS);
    return (turns & 1 ? swapped : word) ^ (turns & 2 ? ~0u : 0u);
}

// For 16 neighbouring points, how many of the terms are +1: a byte a point, I in its low nibble and Q in its high.
// Point 4 b + c is byte b of component c.
INLINE uint4 count_signs(global const uint* words, uint residue, uint conjugation) {
    uint4 counts = 0; // nibbles: I and Q of the even points, then I and Q of the odd points
#pragma unroll
    for (uint s = 0; s < SPLIT; ++s) {
        const uint word = turned(words[s * (BLOCK / 16)] ^ conjugation, residue * s * (4 / SPLIT));
        counts += (uint4)(word, word >> 1, word >> 2, word >> 3) & NIBBLE_ONES;
    }
    const uint2 i = counts.xz;
    const uint2 q = counts.yw;
    return (uint4)((i & LOW_NIBBLES) | ((q << 4) & ~LOW_NIBBLES), ((i >> 4) & LOW_NIBBLES) | (q & ~LOW_NIBBLES));
}

// 2 count - SPLIT for both nibbles. Placed in the mantissa of 2^24 or 2^20, a nibble counts in twos, so no
// conversion instruction is needed.
INLINE float2 sum_of_signs(uint counts) {
    return (float2)(as_float((counts & 0x0Fu) | 0x4B800000u) - (0x1p24f + SPLIT),
                    as_float((counts & 0xF0u) | 0x49800000u) - (0x1p20f + SPLIT));
}

INLINE void load_block(float2* v, local Cell* cells, Frame frame, Place at) {
    global const uint* const words = (global const uint*)frame.samples + frame.first / 16 + at.item;
    uint4 counts[POINTS / 16];
#pragma unroll
    for (uint j = 0; j < POINTS / 16; ++j)
        counts[j] = count_signs(words + j * ITEMS, at.block, frame.sign < 0.0f ? Q_BITS : 0u);

    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (uint j = 0; j < POINTS / 16; ++j)
        ((local uint4*)cells)[at.item + j * ITEMS] = counts[j];
    barrier(CLK_LOCAL_MEM_FENCE);

    local const uchar* const bytes = (local const uchar*)cells + at.item / 16 * 16 + at.item % 4 * 4 + at.item / 4 % 4;
#pragma unroll
    for (uint j = 0; j < POINTS; ++j)
        v[j] = sum_of_signs(bytes[j * ITEMS]);
}
