// Incoherent dedispersion: from binned power to dedispersed series and their scores. In pipeline/stages/dedisperse/,
// tables.hpp describes the arena, device_arena.hpp its macros, and dedisperser.hpp each step. The host defines:
//   GROUP  work-items in a group
//   RUN    values that one work-item handles
//   BUNDLE, BUNDLE_RUN   sums in a bundle, and how many values of each one work-item makes
//   WAVE                 work-items that share a bundle
//   WIDTH_RUN            a stretch's scales are padded with zeros to a multiple of this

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
    int start;
} Sum;

// bundles.hpp describes these two.
typedef struct {
    uint places[BUNDLE];
    uint firsts[BUNDLE];
    uint lengths[BUNDLE];
    uint length;
    uint first_read;
    uint reads;
} Bundle;

typedef struct __attribute__((aligned(8))) {
    uint place;
    uint sums;
} Read;

// Each row, or few bundles, gets `groups_across` work-groups of a one-dimensional range, since a second dimension would
// be too short on some devices.
INLINE uint list_index(uint groups_across) {
    return get_group_id(0) / groups_across;
}

INLINE uint first_value(uint groups_across) {
    return get_group_id(0) % groups_across * (GROUP * RUN) + get_local_id(0);
}

// `factor` is how many source bins make one: 1 from the intake, 2 from the previous octave, 0 after the run's end.
kernel void move_bins(global const Row* rows, uint groups_across, uint from, uint to, uint count, uint factor,
                      global const float* offsets, ARENA) {
    const Row row = rows[list_index(groups_across)];
    const uint source = row.source + from;
    for (uint j = 0, i = first_value(groups_across); j < RUN && i < count; ++j, i += GROUP)
        AT(row.fresh + to, i) = factor == 0   ? offsets[row.channel]
                                : factor == 1 ? AT(source, i) + offsets[row.channel]
                                              : AT(source + 2 * i, 0) + AT(source + 2 * i, 1);
}

// A work-item moves values that are `length` apart, from the first on, so none is overwritten before it is read.
kernel void slide_rows(global const Row* rows, uint groups_across, uint length, ARENA) {
    const Row row = rows[list_index(groups_across)];
    for (uint j = 0, i = first_value(groups_across); j < RUN && i < length; ++j, i += GROUP)
        for (uint at = row.first + i; at < row.fresh; at += length)
            AT(at, 0) = AT(at, length);
}

// A work-group for each piece of the arena. `pieces` has, for each, where it lies and where it goes; the next
// one's place ends it.
kernel void gather(global const uint2* pieces, global float* gathered, ARENA) {
    const uint2 piece = pieces[get_group_id(0)];
    for (uint i = get_local_id(0); piece.y + i < pieces[get_group_id(0) + 1].y; i += GROUP)
        gathered[piece.y + i] = AT(piece.x, i);
}

// A group's waves take the same times of neighbouring bundles, whose terms are mostly the same and so are in the cache.
kernel void add_terms(global const Bundle* bundles, uint groups_across, uint first_bundle, uint end_bundle,
                      global const Read* reads, ARENA) {
    const uint wave = GROUP == WAVE ? 0 : get_local_id(0) / WAVE;
    const uint index = first_bundle + list_index(groups_across) * (GROUP / WAVE) + wave;
    global const Bundle* const bundle = bundles + index;
    const uint first = get_group_id(0) % groups_across * (WAVE * BUNDLE_RUN) + get_local_id(0) % WAVE;
    if (index >= end_bundle || first >= bundle->length)
        return;
    float totals[BUNDLE][BUNDLE_RUN] = {{0.0f}};
    reads += bundle->first_read;
#pragma unroll 4
    for (uint left = bundle->reads; left > 0; --left) {
        const Read read = *reads++;
        float values[BUNDLE_RUN];
#pragma unroll
        for (uint j = 0; j < BUNDLE_RUN; ++j)
            values[j] = AT(read.place + first, j * WAVE);
#pragma unroll
        for (uint k = 0; k < BUNDLE; ++k) {
            if (read.sums >> k & 1) {
#pragma unroll
                for (uint j = 0; j < BUNDLE_RUN; ++j)
                    totals[k][j] += values[j];
            }
        }
    }
#pragma unroll
    for (uint k = 0; k < BUNDLE; ++k) {
        const uint place = bundle->places[k];
        const uint own = first - bundle->firsts[k]; // which wraps round before the sum's start
        const uint length = bundle->lengths[k];
#pragma unroll
        for (uint j = 0; j < BUNDLE_RUN; ++j)
            if (own + j * WAVE < length)
                AT(place + own, j * WAVE) = totals[k][j];
    }
}

#define MOST_BLOCKS 128

// A work-group for each series and stretch. `scales` has `widest` for each stretch. scores: [series][stretch].
kernel void score_series(global const Sum* sums, uint first_sum, uint stretches, uint bins, uint block,
                         global const float* scales, uint widest, global float* scores, ARENA) {
    local float parts[MOST_BLOCKS];
    local float means[MOST_BLOCKS];
    local int highest; // positive floats order as their bits do
    const uint item = get_local_id(0);
    const uint stretch = get_group_id(0) % stretches;
    const uint series = sums[first_sum + get_group_id(0) / stretches].first + stretch * bins;
    scales += stretch * widest;

    // Each block is summed in several parts.
    const uint blocks = bins / block;
    const uint sharers = MOST_BLOCKS / blocks;
    for (uint index = item; index < MOST_BLOCKS; index += GROUP) {
        const uint own = index / sharers;
        const uint end = own + 1 < blocks ? (own + 1) * block : bins;
        float part = 0.0f;
#pragma unroll 8
        for (uint i = own * block + index % sharers; i < (own < blocks ? end : 0); i += sharers)
            part += AT(series, i);
        parts[index] = part;
    }
    if (item == 0)
        highest = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint own = item; own < blocks; own += GROUP) {
        float sum = 0.0f;
        for (uint i = 0; i < sharers; ++i)
            sum += parts[own * sharers + i];
        means[own] = sum / (own + 1 < blocks ? block : bins - own * block);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    // A work-item takes RUN neighbouring starts, which share most of their values.
    const float per_bin = 1.0f / block;
    float score = 0.0f;
    for (uint start = item * RUN; start < bins; start += GROUP * RUN) {
        float own_means[RUN];
        float excess[RUN];
#pragma unroll
        for (uint j = 0; j < RUN; ++j) {
            own_means[j] = means[min((uint)((start + j + 0.5f) * per_bin), blocks - 1)];
            excess[j] = start + j < bins ? 0.0f : NAN;
        }
        for (uint width = 0; width < widest; width += WIDTH_RUN) {
            float values[WIDTH_RUN + RUN - 1];
#pragma unroll
            for (uint i = 0; i < WIDTH_RUN + RUN - 1; ++i)
                values[i] = AT(series + start + width, i);
#pragma unroll
            for (uint w = 0; w < WIDTH_RUN; ++w) {
                float most = 0.0f;
#pragma unroll
                for (uint j = 0; j < RUN; ++j) {
                    excess[j] += values[w + j] - own_means[j];
                    most = fmax(most, excess[j]);
                }
                score = fmax(score, most * scales[width + w]);
            }
        }
    }
    atomic_max(&highest, as_int(score));
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item == 0)
        scores[get_group_id(0)] = as_float(highest);
    end_together();
}
