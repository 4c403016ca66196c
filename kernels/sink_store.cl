// Load, transform, store. output: [frame][stream][SIZE]. A sign of -1 conjugates; doing so on the way in and on
// the way out makes the transform an inverse one.

TEAM_KERNEL void transform(INPUT_PARAMETERS, global const float2* twiddles, uint frames, global float2* output,
                           uint first_output_frame, float output_sign) {
    local Cell cells[GROUP_CELLS] __attribute__((aligned(16)));
    const Place in = input_place();
    const Place out = output_place();

    // Teams beyond the last frame repeat it, because they must reach the barriers.
    float2 v[POINTS];
    load_block(v, cells, OPEN_FRAME(min(in.task, frames - 1), in.stream), in);
    block_fft(v, cells, twiddles, in, out);

#if COLUMNS == 1
    barrier(CLK_GLOBAL_MEM_FENCE); // the output may be the input
#endif
    if (out.task < frames) {
        output += ((size_t)(first_output_frame + out.task) * STREAMS + out.stream) * SIZE + first_output(out);
#pragma unroll
        for (uint j = 0; j < POINTS; ++j)
            output[j * ITEMS * BIN_STEP] = (float2)(v[j].x, v[j].y * output_sign);
    }
}
