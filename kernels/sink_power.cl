// Load, transform, add up powers and threshold them. No spectrum leaves the chip.
//
// The frames form rows of `row_frames`, and each row is shared among `row_runs` runs. A team follows one run and
// keeps its bins' sums to itself until the end, so the sums need no atomics and come out the same every time.

#if POINTS >= 4
#define PACK 4
typedef float4 Pack;

INLINE Pack powers_of(const float2* v) {
    return (Pack)(power_of(v[0]), power_of(v[1]), power_of(v[2]), power_of(v[3]));
}

INLINE float largest(Pack pack) {
    return fmax(fmax(pack.x, pack.y), fmax(pack.z, pack.w));
}
#else
#define PACK 2
typedef float2 Pack;

INLINE Pack powers_of(const float2* v) {
    return (Pack)(power_of(v[0]), power_of(v[1]));
}

INLINE float largest(Pack pack) {
    return fmax(pack.x, pack.y);
}
#endif

// Sums and weights are kept in the order in which work-items touch them: packs of a work-item's bins, side by side
// with those of its neighbours.
#define FRAME_ITEMS (SIZE / POINTS)

INLINE uint first_pack(Place at) {
    return OUTPUT_ACROSS_BLOCKS ? at.seat * TEAMS + at.block : at.block * ITEMS + at.seat;
}

INLINE uint bin_at(uint position) {
    const uint pack = position / PACK % FRAME_ITEMS;
    const uint block = OUTPUT_ACROSS_BLOCKS ? pack % TEAMS : pack / ITEMS;
    const uint seat = OUTPUT_ACROSS_BLOCKS ? pack / TEAMS : pack % ITEMS;
    const uint j = position / PACK / FRAME_ITEMS * PACK + position % PACK;
    const bool is_mirrored = MIRRORED && j >= POINTS / 2; // as untangle() leaves them, with SIZE / 2 in place of SIZE
    const uint bin = block + (output_item(seat) + (is_mirrored ? POINTS - 1 - j : j) * ITEMS) * BIN_STEP;
    return !is_mirrored ? bin : bin == 0 ? SIZE / 2 : SIZE - bin;
}

// weights: [stream][SIZE]. run_sums: [run][stream][SIZE].
// peaks: [frame][stream], the largest weighted power if it is above `threshold`. Positive floats order as their
// bits do, so an integer maximum serves.
TEAM_KERNEL void transform(INPUT_PARAMETERS, global const float2* twiddles, uint frames, uint row_frames, uint row_runs,
                           global const Pack* weights, float threshold, global Pack* run_sums, global uint* peaks,
                           uint first_peak_frame) {
    DECLARE_CELLS(LOCAL_BYTES);
    if (frames == 0)
        return;
    const Place in = input_place(get_group_id(0));
    const Place out = output_place(get_group_id(0));
    const uint row_start = out.task / row_runs * row_frames;
    const uint row_end = min(row_start + row_frames, frames);
    const uint first = row_start + out.task % row_runs;
    // Teams that share a group all make the same number of steps, because all must reach the barriers.
    const uint end = GROUP_BLOCKS == 1 ? row_end : first + row_frames;
    weights += (size_t)out.stream * (SIZE / PACK) + first_pack(out);

    Pack sums[POINTS / PACK];
#pragma unroll
    for (uint j = 0; j < POINTS / PACK; ++j)
        sums[j] = 0.0f;

    Fetched fetched = fetch(open_frame(INPUT_ARGUMENTS, min(first, frames - 1), in.stream), in);
    for (uint frame = first; frame < end; frame += row_runs) {
        const Frame next = open_frame(INPUT_ARGUMENTS, min(frame + row_runs, frames - 1), in.stream);
        float2 v[POINTS];
        load_block(v, cells, fetched, place_in_loop(in, frame));
        block_fft(v, cells, twiddles, place_in_loop(in, frame), place_in_loop(out, frame));
#if MIRRORED
        const float2 middle = untangle(v, cells, twiddles, place_in_loop(out, frame));
        v[POINTS - 1] = first_output(out) == 0 ? middle : v[POINTS - 1];
#endif
        fetched = fetch(next, in); // the factors' registers are free now

        if (GROUP_BLOCKS == 1 || frame < row_end) {
            float peak = 0.0f;
#pragma unroll
            for (uint j = 0; j < POINTS / PACK; ++j) {
                const Pack powers = powers_of(v + j * PACK);
                peak = fmax(peak, largest(powers * weights[j * FRAME_ITEMS]));
                sums[j] += powers;
            }
            if (peak > threshold)
                atomic_max(peaks + (size_t)(first_peak_frame + frame) * STREAMS + out.stream, as_uint(peak));
        }
    }

    if (row_start < frames) {
        run_sums += ((size_t)out.task * STREAMS + out.stream) * (SIZE / PACK) + first_pack(out);
#pragma unroll
        for (uint j = 0; j < POINTS / PACK; ++j)
            run_sums[j * FRAME_ITEMS] = sums[j];
    }
    end_together();
}

// The caller sees a band: `bins` bins from `first_bin` on, wrapping round.
INLINE uint index_in_band(uint position, uint first_bin) {
    return (bin_at(position) - first_bin) % SIZE;
}

// Puts the weights in order, and starts the peaks at the threshold. Range: enough for the longer of the two.
kernel void prepare(global const float* band_weights, uint first_bin, uint bins, global float* weights, uint frames,
                    float threshold, global float* peaks) {
    const size_t id = get_global_id(0);
    if (id < (size_t)SIZE * STREAMS) {
        const uint index = index_in_band(id % SIZE, first_bin);
        weights[id] = index < bins ? band_weights[id / SIZE * bins + index] : 0.0f;
    }
    if (id < (size_t)frames * STREAMS)
        peaks[id] = threshold;
}

// Adds each row's runs into rows: [row][stream][bins]. Range: (SIZE, STREAMS, rows).
kernel void collect_rows(global const float* run_sums, uint row_runs, uint first_bin, uint bins, global float* rows,
                         uint first_row, uint continues_row) {
    const uint index = index_in_band(get_global_id(0), first_bin);
    const size_t stream = get_global_id(1);
    const size_t row = get_global_id(2);
    if (index >= bins)
        return;
    run_sums += (row * row_runs * STREAMS + stream) * SIZE + get_global_id(0);
    rows += ((first_row + row) * STREAMS + stream) * bins + index;

    float sum = continues_row ? *rows : 0.0f;
#pragma unroll 16
    for (uint run = 0; run < row_runs; ++run)
        sum += run_sums[(size_t)run * STREAMS * SIZE];
    *rows = sum;
}
