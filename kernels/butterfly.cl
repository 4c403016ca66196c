// Complex arithmetic on float2 = (re, im).

// a + w b
INLINE float2 add_product(float2 a, float2 w, float2 b) {
    return (float2)(multiply_add(w.x, b.x, multiply_add(-w.y, b.y, a.x)),
                    multiply_add(w.x, b.y, multiply_add(w.y, b.x, a.y)));
}

INLINE float2 product(float2 a, float2 b) {
    return (float2)(multiply_add(a.x, b.x, -a.y * b.y), multiply_add(a.x, b.y, a.y * b.x));
}

INLINE float2 times_minus_i(float2 a) {
    return (float2)(a.y, -a.x);
}

INLINE float power_of(float2 a) {
    return multiply_add(a.x, a.x, a.y * a.y);
}

// a + w b and a - w b in six operations, the second as 2 a - (a + w b).
INLINE void butterfly(float2 a, float2 w, float2 b, float2* sum, float2* difference) {
    const float2 s = add_product(a, w, b);
    *sum = s;
    *difference = (float2)(multiply_add(2.0f, a.x, -s.x), multiply_add(2.0f, a.y, -s.y));
}
