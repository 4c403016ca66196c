// A Pack holds a power of each of PACK_BINS neighbouring bins, in units of its segment's mean, less 1. Sums of such
// values stay small, so half precision keeps a fold's height to a few parts in ten thousand, and doubles the speed.

#if PTX

#define PACK_BINS 2
typedef uint Pack;
#define LOWEST_PACK 0xFC00FC00u

INLINE float2 pack_powers(global const float* first) {
    return *(global const float2*)first;
}

INLINE Pack packed(float2 values) {
    Pack pack;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pack) : "f"(values.y), "f"(values.x));
    return pack;
}

INLINE float2 unpacked(Pack pack) {
    float x, y;
    asm("{.reg .b16 x, y; mov.b32 {x, y}, %2; cvt.f32.f16 %0, x; cvt.f32.f16 %1, y;}" : "=f"(x), "=f"(y) : "r"(pack));
    return (float2)(x, y);
}

INLINE Pack sum_of(Pack a, Pack b) {
    asm("add.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}

INLINE Pack higher_of(Pack a, Pack b) {
    asm("max.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}

#else

#define PACK_BINS 1
typedef float Pack;
#define LOWEST_PACK (-INFINITY)

INLINE float2 pack_powers(global const float* first) {
    return (float2)(*first, 0.0f);
}

INLINE Pack packed(float2 values) {
    return values.x;
}

INLINE float2 unpacked(Pack pack) {
    return (float2)(pack, 0.0f);
}

INLINE Pack sum_of(Pack a, Pack b) {
    return a + b;
}

INLINE Pack higher_of(Pack a, Pack b) {
    return fmax(a, b);
}

#endif
