// sink_store.cl for a frame twice as large as a work-group's registers can hold. One team computes the even bins,
// then the odd ones, while the other half waits in local memory. The frame is read once, before anything is
// written, and the output is written in whole cache lines. The host defines:
//   SIGNS  1 with load_signs.cl, whose few words can wait in registers

#define COMPUTE_CYCLES (BLOCK * 3 / 2) // about how long a group goes without touching memory

#if MIRRORED
// Writes the bins k below BLOCK, or their mirror images. Spectra of real samples are not aligned for two bins in one
// access, so the odd bins go through local memory too, and neighbouring work-items take neighbouring bins.
INLINE void store_half(OUTPUT_PARAMETERS, Place at, const float2* odd, local const float2* even, local float2* room,
                       const bool mirrored) {
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (uint j = 0; j < PAIRS; ++j)
        room[j * ITEMS + at.item] = odd[mirrored ? PAIRS + j : j];
    barrier(CLK_LOCAL_MEM_FENCE);

    local const float2* const own = (at.item % 2 ? room : even + (mirrored ? BLOCK / 2 : 0)) + at.item / 2;
    const Spectrum spectrum = open_spectrum(OUTPUT_ARGUMENTS, at, mirrored ? BLOCK + ITEMS - at.item : at.item);
#pragma unroll
    for (uint j = 0; j < POINTS; ++j)
        store_bin(&spectrum, j * ITEMS, own[(mirrored ? j ^ 1 : j) * (ITEMS / 2)]);
}
#endif

TEAM_KERNEL void transform(INPUT_PARAMETERS, global const float2* twiddles, uint frames, OUTPUT_PARAMETERS) {
    DECLARE_CELLS(LOCAL_BYTES);
    local float2 parking[BLOCK];
    if (frames == 0)
        return;
    stagger_start(COMPUTE_CYCLES);

    Place at = input_place(get_group_id(0));
    local float2* const parked = parking + at.item;
    const Frame frame = open_frame(INPUT_ARGUMENTS, at.task, at.stream);
    float2 v[POINTS];
#if SIGNS
    const Fetched fetched = fetch(frame, at);
    load_block(v, cells, fetched, at);
#else
#pragma unroll
    for (uint j = 0; j < POINTS; ++j) {
        const float2 a = sample_at(frame, at.item, j * ITEMS);
        const float2 b = sample_at(frame, at.item, j * ITEMS + BLOCK);
        v[j] = a + b;
        parked[j * ITEMS] = a - b;
    }
#endif
    block_fft(v, cells, twiddles, at, at);
#if MIRRORED
    const float2 middle = untangle(v, cells, twiddles, at);
#endif

    at.block = 1;
#pragma unroll
    for (uint j = 0; j < POINTS; ++j) {
        const float2 even = v[j];
        if (!SIGNS)
            v[j] = parked[j * ITEMS];
        parked[j * ITEMS] = even;
    }
#if SIGNS
    load_block(v, cells, fetched, at);
#endif
    block_fft(v, cells, twiddles, at, at);

#if MIRRORED
    untangle(v, cells, twiddles, at);
    store_half(OUTPUT_ARGUMENTS, at, v, parking, (local float2*)cells, false);
    store_half(OUTPUT_ARGUMENTS, at, v, parking, (local float2*)cells, true);
    if (at.item == 0) {
        const Spectrum spectrum = open_spectrum(OUTPUT_ARGUMENTS, at, SIZE / 2);
        store_bin(&spectrum, 0, middle);
    }
#else
    Spectrum spectrum = open_spectrum(OUTPUT_ARGUMENTS, at, 2 * at.item);
#pragma unroll
    for (uint j = 0; j < POINTS; ++j)
        store_two_bins(&spectrum, 2 * j * ITEMS, parked[j * ITEMS], v[j]);
    close_spectrum(&spectrum);
#endif
    end_together();
}
