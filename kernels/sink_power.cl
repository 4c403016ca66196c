// Load, transform, add up powers and threshold them. No spectrum leaves the chip.
//
// The frames form rows of `row_frames`, and each row is shared among `row_runs` runs. A team follows one run and
// keeps its bins' sums to itself until the end, so the sums need no atomics and come out the same every time.

// Sums and weights are kept in the order in which work-items touch them: pairs of a work-item's bins, side by side
// with those of its neighbours.
#define FRAME_ITEMS (SIZE / POINTS)

INLINE uint first_pair(uint block, uint item) {
    return OUTPUT_ACROSS_BLOCKS ? item * TEAMS + block : block * ITEMS + item;
}

INLINE uint position_of_bin(uint bin) {
    const uint point = bin / BIN_STEP;
    const uint j = point / ITEMS;
    return 2 * (j / 2 * FRAME_ITEMS + first_pair(bin % BIN_STEP, point % ITEMS)) + j % 2;
}

// weights: [stream][SIZE]. run_sums: [run][stream][SIZE].
// peaks: [frame][stream], the largest weighted power if it is above `threshold`. Positive floats order as their
// bits do, so an integer maximum serves.
TEAM_KERNEL void transform(INPUT_PARAMETERS, global const float2* twiddles, uint frames, uint row_frames, uint row_runs,
                           global const float2* weights, float threshold, global float2* run_sums, global uint* peaks,
                           uint first_peak_frame) {
    local Cell cells[GROUP_CELLS] __attribute__((aligned(16)));
    const Place in = input_place();
    const Place out = output_place();
    const uint row_start = out.task / row_runs * row_frames;
    const uint row_end = min(row_start + row_frames, frames);
    const uint pair = first_pair(out.block, out.item);
    weights += (size_t)out.stream * (SIZE / 2) + pair;

    float2 sums[POINTS / 2];
#pragma unroll
    for (uint j = 0; j < POINTS / 2; ++j)
        sums[j] = 0.0f;

    // Every team makes the same number of steps, because all must reach the barriers.
    for (uint step = 0; step < row_frames; step += row_runs) {
        const uint frame = row_start + out.task % row_runs + step;
        float2 v[POINTS];
        load_block(v, cells, OPEN_FRAME(min(frame, frames - 1), in.stream), in);
        block_fft(v, cells, twiddles, in, out);

        if (frame < row_end) {
            float peak = 0.0f;
#pragma unroll
            for (uint j = 0; j < POINTS / 2; ++j) {
                const float2 power = (float2)(power_of(v[2 * j]), power_of(v[2 * j + 1]));
                const float2 weighted = power * weights[j * FRAME_ITEMS];
                sums[j] += power;
                peak = fmax(peak, fmax(weighted.x, weighted.y));
            }
            if (peak > threshold)
                atomic_max(peaks + (size_t)(first_peak_frame + frame) * STREAMS + out.stream, as_uint(peak));
        }
    }

    if (row_start < frames) {
        run_sums += ((size_t)out.task * STREAMS + out.stream) * (SIZE / 2) + pair;
#pragma unroll
        for (uint j = 0; j < POINTS / 2; ++j)
            run_sums[j * FRAME_ITEMS] = sums[j];
    }
}

// The caller sees a band: `bins` bins from `first_bin` on, wrapping round. Range: (SIZE, STREAMS).
kernel void arrange_weights(global const float* band_weights, uint first_bin, uint bins, global float* weights) {
    const uint index = get_global_id(0);
    const size_t stream = get_global_id(1);
    weights[stream * SIZE + position_of_bin((first_bin + index) % SIZE)] =
        index < bins ? band_weights[stream * bins + index] : 0.0f;
}

// Adds each row's runs into rows: [row][stream][bins]. Range: (bins, STREAMS, rows).
kernel void collect_rows(global const float* run_sums, uint row_runs, uint first_bin, global float* rows,
                         uint first_row, uint continues_row) {
    const uint index = get_global_id(0);
    const size_t stream = get_global_id(1);
    const size_t row = get_global_id(2);
    run_sums += (row * row_runs * STREAMS + stream) * SIZE + position_of_bin((first_bin + index) % SIZE);
    rows += ((first_row + row) * STREAMS + stream) * get_global_size(0) + index;

    float sum = continues_row ? *rows : 0.0f;
#pragma unroll 8
    for (uint run = 0; run < row_runs; ++run)
        sum += run_sums[(size_t)run * STREAMS * SIZE];
    *rows = sum;
}
