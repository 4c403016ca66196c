// Incoherent dedispersion: from binned power to dedispersed series and their scores. In pipeline/stages/dedisperse/,
// tables.hpp describes the arena, and dedisperser.hpp each step. The host defines:
//   GROUP  work-items in a group
//   RUN    values that one work-item handles

typedef struct {
    uint first;
    uint fresh;
    uint source;
    uint channel;
} Row;

typedef struct {
    uint first;
    uint length;
    uint first_term;
    uint terms;
} Sum;

// Each row or sum gets `groups_across` work-groups of a one-dimensional range, since a second dimension would be too
// short on some devices.
INLINE uint list_index(uint groups_across) {
    return get_group_id(0) / groups_across;
}

INLINE uint first_value(uint groups_across) {
    return get_group_id(0) % groups_across * (GROUP * RUN) + get_local_id(0);
}

// `factor` is how many source bins make one: 1 from the intake, 2 from the previous octave, 0 after the run's end.
kernel void move_bins(global float* arena, global const Row* rows, uint groups_across, uint from, uint to, uint count,
                      uint factor, global const float* offsets) {
    const Row row = rows[list_index(groups_across)];
    global const float* const source = arena + row.source + from;
    for (uint j = 0, i = first_value(groups_across); j < RUN && i < count; ++j, i += GROUP)
        arena[row.fresh + to + i] = factor == 0   ? offsets[row.channel]
                                    : factor == 1 ? source[i] + offsets[row.channel]
                                                  : source[2 * i] + source[2 * i + 1];
}

// A work-item moves values that are `length` apart, from the first on, so none is overwritten before it is read.
kernel void slide_rows(global float* arena, global const Row* rows, uint groups_across, uint length) {
    const Row row = rows[list_index(groups_across)];
    for (uint j = 0, i = first_value(groups_across); j < RUN && i < length; ++j, i += GROUP)
        for (uint at = row.first + i; at < row.fresh; at += length)
            arena[at] = arena[at + length];
}

kernel void add_terms(global float* arena, global const Sum* sums, uint groups_across, uint first_sum,
                      global const uint* terms) {
    const Sum sum = sums[first_sum + list_index(groups_across)];
    const uint first = first_value(groups_across);
    if (first >= sum.length)
        return;
    uint places[RUN];
    float totals[RUN];
#pragma unroll
    for (uint j = 0; j < RUN; ++j) {
        places[j] = min(first + j * GROUP, sum.length - 1);
        totals[j] = 0.0f;
    }
    for (uint term = 0; term < sum.terms; ++term) {
        global const float* const values = arena + terms[sum.first_term + term];
#pragma unroll
        for (uint j = 0; j < RUN; ++j)
            totals[j] += values[places[j]];
    }
#pragma unroll
    for (uint j = 0; j < RUN; ++j)
        if (first + j * GROUP < sum.length)
            arena[sum.first + first + j * GROUP] = totals[j];
}

// A work-group for each series.
kernel void score_series(global const float* arena, global const Sum* sums, uint first_sum, uint bins, uint block,
                         global const float* scales, uint widest, global float* scores) {
    local float parts[GROUP];
    local float means[GROUP];
    const uint item = get_local_id(0);
    global const float* const series = arena + sums[first_sum + get_group_id(0)].first;

    // Several work-items share each block.
    const uint blocks = bins / block;
    const uint sharers = GROUP / blocks;
    const uint own = item / sharers;
    const uint first = own * block + item % sharers;
    const uint end = own + 1 < blocks ? (own + 1) * block : bins;
    float part = 0.0f;
    for (uint i = first; i < (own < blocks ? end : 0); i += sharers)
        part += series[i];
    parts[item] = part;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < blocks) {
        float sum = 0.0f;
        for (uint i = 0; i < sharers; ++i)
            sum += parts[item * sharers + i];
        means[item] = sum / (item + 1 < blocks ? block : bins - item * block);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    float score = 0.0f;
    for (uint i = item; i < bins; i += GROUP) {
        const float mean = means[min(i / block, blocks - 1)];
        float excess = 0.0f;
        for (uint w = 0; w < widest; ++w) {
            excess += series[i + w] - mean;
            score = fmax(score, excess * scales[w]);
        }
    }
    parts[item] = score;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item == 0) {
        for (uint i = 1; i < GROUP; ++i)
            score = fmax(score, parts[i]);
        scores[get_group_id(0)] = score;
    }
    end_together();
}
