// sink_store.cl for a frame twice as large as a work-group's registers can hold. One team computes the even bins,
// then the odd ones, while the other half waits in local memory. The frame is read once, before anything is
// written, and the output is written in whole cache lines.

TEAM_KERNEL void transform(INPUT_PARAMETERS, global const float2* twiddles, uint frames, global float4* output,
                           uint first_output_frame, float output_sign) {
    local Cell cells[GROUP_CELLS];
    local float2 parking[BLOCK];
    Place at = input_place();
    local float2* const parked = parking + at.item;

    const Frame frame = OPEN_FRAME(at.task, at.stream);
    float2 v[POINTS];
#pragma unroll
    for (uint j = 0; j < POINTS; ++j) {
        const float2 a = sample_at(frame, at.item, j * ITEMS);
        const float2 b = sample_at(frame, at.item, j * ITEMS + BLOCK);
        v[j] = a + b;
        parked[j * ITEMS] = a - b;
    }

    block_fft(v, cells, twiddles, at, at);
#pragma unroll
    for (uint j = 0; j < POINTS; ++j) {
        const float2 waiting = parked[j * ITEMS];
        parked[j * ITEMS] = v[j];
        v[j] = waiting;
    }
    at.block = 1;
    block_fft(v, cells, twiddles, at, at);

    // The output may be the input. Any earlier, this barrier keeps the loads from overlapping the arithmetic.
    barrier(CLK_GLOBAL_MEM_FENCE);
    output += ((size_t)(first_output_frame + at.task) * STREAMS + at.stream) * BLOCK + at.item;
#pragma unroll
    for (uint j = 0; j < POINTS; ++j) {
        const float2 even = parked[j * ITEMS];
        output[j * ITEMS] = (float4)(even.x, even.y * output_sign, v[j].x, v[j].y * output_sign);
    }
}
