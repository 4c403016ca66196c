// exp(2 pi i phase / 2^32). Whole turns fall away as integers wrap round, so no precision is lost to them.
INLINE float2 phasor(uint phase) {
    // The top 23 bits, as the fraction of a float from 1 to 2. Adding half a turn puts no turn in the middle.
    const float turns = as_float((phase + 0x80000100u) >> 9 | 0x3F800000u) - 1.5f;
#if PTX
    const float angle = 2.0f * M_PI_F * turns;
    float cosine, sine;
    asm("cos.approx.ftz.f32 %0, %1;" : "=f"(cosine) : "f"(angle));
    asm("sin.approx.ftz.f32 %0, %1;" : "=f"(sine) : "f"(angle));
    return (float2)(cosine, sine);
#else
    // Other devices promise nothing for their fast sines. This is Taylor's series for half the angle, squared.
    const float x = M_PI_F * turns;
    const float y = x * x;
    float cosine = 1.0f;
    float sine = 1.0f;
#pragma unroll
    for (int k = 12; k > 0; k -= 2) {
        cosine = multiply_add(cosine * y, -1.0f / (k * (k - 1)), 1.0f);
        sine = multiply_add(sine * y, -1.0f / (k * (k + 1)), 1.0f);
    }
    sine *= x;
    return product((float2)(cosine, sine), (float2)(cosine, sine));
#endif
}
