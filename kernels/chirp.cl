// Lets a loader multiply sample n by exp(2 pi i (frequency n + bend n^2) / 2^64). The phase can be millions of turns.
// Integers hold it exactly, with no need for doubles.

typedef struct {
    ulong frequency;
    ulong bend;
} Chirp;

#define CHIRP_STEP (ITEMS * COLUMNS) // between a work-item's samples

INLINE uint rounded_phase(ulong phase) {
    return (uint)((phase + 0x80000000u) >> 32);
}

// The factor for sample `first + j CHIRP_STEP`. What takes 64 bits is the same for every j, and is computed once.
INLINE float2 chirp_factor(Chirp chirp, ulong first, const uint j) {
    const uint start = rounded_phase((chirp.frequency + chirp.bend * first) * first);
    const uint slope = rounded_phase((chirp.frequency + 2 * chirp.bend * first) * CHIRP_STEP);
    const uint curve = rounded_phase(chirp.bend * CHIRP_STEP * CHIRP_STEP);
    return phasor(start + (slope + curve * j) * j);
}
