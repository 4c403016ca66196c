// Sums along tracks, by the tables of pipeline/stages/track_sum/taylor_tree.hpp. The host defines:
//   ACROSS, DOWN  a work-group's items over columns and over results; neighbouring results read the same rows
//   RUN           columns that one work-item sums, ACROSS apart
//   GROUP_STARTS  starts that share a crossing
//
// A term is the offset of what it adds. Rows are wide enough for whole work-groups.

#define TRACK_KERNEL kernel __attribute__((reqd_work_group_size(ACROSS, DOWN, 1)))

// Makes the trees' input: `count` boxcars, `step` columns apart, of the band from its column `first` on. The band's
// blocks of 2^block_bits columns start at `sources` in the window. Range: (at least `count`, rows).
kernel void gather_boxes(CELLS, uint chirp, global const uint* sources, uint block_bits, uint first, uint count,
                         uint step, uint box, uint highest, global float* boxes, ulong box_pitch) {
    if (get_global_id(0) >= count)
        return;
    global const float* line = window + (chirp * rows + get_global_id(1)) * pitch;
    const uint place = first + get_global_id(0) * step;
    const uint column = sources[place >> block_bits] + (place & ((1u << block_bits) - 1));
    float joined = cell_at(line, columns, column);
    for (uint i = 1; i < box; ++i) {
        const float cell = cell_at(line, columns, column + i);
        joined = highest ? fmax(joined, cell) : joined + cell;
    }
    boxes[get_global_id(1) * box_pitch + get_global_id(0)] = joined;
}

INLINE void sum_run(global const float* input, global const long* terms, global const uint* first_terms, uint result,
                    float* sums) {
#pragma unroll
    for (uint i = 0; i < RUN; ++i)
        sums[i] = 0.0f;
    const uint end = first_terms[result + 1];
    for (uint term = first_terms[result]; term < end; ++term) {
        global const float* values = input + terms[term];
#pragma unroll
        for (uint i = 0; i < RUN; ++i)
            sums[i] += values[i * ACROSS];
    }
}

// Range: (ACROSS for each DOWN results, DOWN for each ACROSS RUN columns). Groups that run together share columns.
TRACK_KERNEL void sum_stage(global const float* input, long first, global const long* terms,
                            global const uint* first_terms, uint results, global float* output, ulong pitch) {
    const uint result = get_group_id(0) * DOWN + get_local_id(1);
    const uint column = get_group_id(1) * (ACROSS * RUN) + get_local_id(0);
    if (result >= results)
        return;
    float sums[RUN];
    sum_run(input + first + column, terms, first_terms, result, sums);
#pragma unroll
    for (uint i = 0; i < RUN; ++i)
        output[result * pitch + column + i * ACROSS] = sums[i];
}

typedef struct {
    uint layer;
    uint start;
    uint slope;
    float sum;
} Crossing;

// The last stage, which keeps only the best sum of each group of starts, and that only above the threshold. Of equal
// sums, the first start and then the first slope wins. Range: (ACROSS, DOWN for each ACROSS RUN starts).
TRACK_KERNEL void keep_best(global const float* input, long first, global const long* terms,
                            global const uint* first_terms, uint results, uint layer, uint first_start, uint starts,
                            float threshold, global uint* count, global Crossing* crossings) {
    local float all_sums[DOWN][ACROSS * RUN];
    local uint all_slopes[DOWN][ACROSS * RUN];
    const uint group_start = get_group_id(1) * (ACROSS * RUN);

    float best[RUN];
    uint slopes[RUN];
#pragma unroll
    for (uint i = 0; i < RUN; ++i) {
        best[i] = -FLT_MAX;
        slopes[i] = 0;
    }
    for (uint result = get_local_id(1); result < results; result += DOWN) {
        float sums[RUN];
        sum_run(input + first + group_start + get_local_id(0), terms, first_terms, result, sums);
#pragma unroll
        for (uint i = 0; i < RUN; ++i) {
            slopes[i] = sums[i] > best[i] ? result : slopes[i];
            best[i] = fmax(best[i], sums[i]);
        }
    }
#pragma unroll
    for (uint i = 0; i < RUN; ++i) {
        all_sums[get_local_id(1)][get_local_id(0) + i * ACROSS] = best[i];
        all_slopes[get_local_id(1)][get_local_id(0) + i * ACROSS] = slopes[i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    const uint group = (get_local_id(1) * ACROSS + get_local_id(0)) * GROUP_STARTS;
    if (group < ACROSS * RUN && group_start + group < starts) {
        Crossing found = {layer, UINT_MAX, 0, threshold};
        for (uint i = group; i < group + GROUP_STARTS; ++i)
            for (uint down = 0; down < DOWN; ++down) {
                const Crossing next = {layer, first_start + group_start + i, all_slopes[down][i], all_sums[down][i]};
                if (next.sum > found.sum ||
                    (next.sum == found.sum && next.start == found.start && next.slope < found.slope))
                    found = next;
            }
        if (found.start != UINT_MAX)
            crossings[atomic_inc(count)] = found;
    }
    end_together();
}
