// A chunk's streams, as pipeline/stages/dm_plan/packed_voltages.hpp describes them. The host defines:
//   RUN_VALUES  values that share a factor

typedef struct {
    ulong first_value;
    long first_factor; // negative if it has none
} Stream;

// For value `index` of a stream that has factors. A blank becomes 0, whatever it held.
INLINE float2 with_factor(float2 value, Stream stream, global const float* factors, uint index) {
    const float factor = factors[stream.first_factor + index / RUN_VALUES];
    return factor > 0.0f ? factor * value : (float2)(0.0f);
}
