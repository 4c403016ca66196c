// Load, transform, store: one work-group's share of a pass. The host defines:
//   JOINED  1 if joined_passes.cl or slab_passes.cl has the kernel

#if MIRRORED
// Writes what untangle() gave.
INLINE void store_untangled(OUTPUT_PARAMETERS, Place at, const float2* v, float2 middle) {
    const uint step = ITEMS * BIN_STEP;
    const Spectrum lower = open_spectrum(OUTPUT_ARGUMENTS, at, first_output(at));
    const Spectrum upper = open_spectrum(OUTPUT_ARGUMENTS, at, SIZE - (PAIRS - 1) * step - first_output(at));
#pragma unroll
    for (uint j = 0; j < PAIRS; ++j) {
        store_bin(&lower, j * step, v[j]);
        store_bin(&upper, j * step, v[PAIRS + j]);
    }
    if (first_output(at) == 0)
        store_bin(&lower, SIZE / 2, middle);
}
#endif

INLINE void store_pass(uint group, local Cell* cells, INPUT_PARAMETERS, global const float2* twiddles, uint frames,
                       OUTPUT_PARAMETERS) {
    const Place in = input_place(group);
    const Place out = output_place(group);

    // Teams beyond the last frame repeat it, because they must reach the barriers.
    float2 v[POINTS];
    load_block(v, cells, fetch(open_frame(INPUT_ARGUMENTS, min(in.task, frames - 1), in.stream), in), in);
    block_fft(v, cells, twiddles, in, out);

#if IN_PLACE && BLOCK == POINTS
    barrier(CLK_GLOBAL_MEM_FENCE); // which an exchange would have had
#endif
#if MIRRORED
    const float2 middle = untangle(v, cells, twiddles, out);
    if (out.task < frames)
        store_untangled(OUTPUT_ARGUMENTS, out, v, middle);
#else
    if (out.task < frames) {
        Spectrum spectrum = open_spectrum(OUTPUT_ARGUMENTS, out, first_output(out));
#pragma unroll
        for (uint j = 0; j < POINTS; ++j)
            store_bin(&spectrum, j * ITEMS * BIN_STEP, v[j]);
        close_spectrum(&spectrum);
    }
#endif
}

#if !JOINED
TEAM_KERNEL void transform(INPUT_PARAMETERS, global const float2* twiddles, uint frames, OUTPUT_PARAMETERS) {
    DECLARE_CELLS(LOCAL_BYTES);
    if (frames == 0)
        return;
    store_pass(get_group_id(0), cells, INPUT_ARGUMENTS, twiddles, frames, OUTPUT_ARGUMENTS);
    end_together();
}
#endif
