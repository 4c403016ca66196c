// Unpacks a value of stored spectra. The host defines their BITS (32 for floats), IS_SIGNED and HIGH_BITS_FIRST.

INLINE float stored_value(global const uchar* stored, size_t index) {
#if BITS == 32
    return ((global const float*)stored)[index];
#else
#if BITS == 16
    const int code = ((global const ushort*)stored)[index];
#else
    const uint bit = index * BITS % 8;
    const int code = stored[index * BITS / 8] >> (HIGH_BITS_FIRST ? 8 - BITS - bit : bit) & ((1 << BITS) - 1);
#endif
    return IS_SIGNED ? code - (code >> (BITS - 1) << BITS) : code;
#endif
}
