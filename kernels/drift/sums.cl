// Sums a PowerWindow's cells along tracks. It follows window.cl. The host defines:
//   PHASES, TAPS   as in pipeline/stages/track_sum/comb.hpp
//   TEETH          tracks that a work-group sums at once
//   MOST_ITEMS     in a work-group
//
// Places are in columns, with 32 bits of fraction, as in FixedTrack.

#define ONE_COLUMN 0x100000000L
#define LANES (get_local_size(0) / TEETH) // work-items that share the rows of one track

// The table holds some of these, and then each row's powers and weight.
typedef struct {
    long start; // from `origin`, plus half of what is rounded away
    long slope;
    ulong kept_bits; // of a place
    uint origin;
    uint first_line;
    uint rows;
    uint first_noise; // in the table
    float box;        // its width, or 0 to interpolate
    uint unused;
} SummedTrack;

#define SUMMING CELLS, global const float *lanczos_weights, float bins_per_value

// These two are as in comb.cpp, and give a sum's excess, and its mean and variance for one power a cell.
INLINE float3 interpolated(global const float* line, uint columns, uint column, global const float* weights) {
    float cells[TAPS];
    float sum = 0.0f;
#pragma unroll
    for (uint tap = 0; tap < TAPS; ++tap) {
        cells[tap] = cell_at(line, columns, column + tap + 1 - TAPS / 2);
        sum += weights[tap] * cells[tap];
    }
    return cells[TAPS / 2 - 1] == 0.0f && cells[TAPS / 2] == 0.0f ? (float3)(0.0f) : (float3)(sum, 1.0f, 1.0f);
}

INLINE float3 boxed(global const float* line, uint columns, uint column, float fraction, float box,
                    float bins_per_value) {
    const float low = fraction + 0.5f - 0.5f * box;
    const float high = low + box;
    float3 sums = 0.0f;
    for (int i = (int)floor(low); i < high; ++i) {
        const float cell = cell_at(line, columns, column + i);
        const float share = cell == 0.0f ? 0.0f : fmin(high, i + 1.0f) - fmax(low, (float)i);
        sums += share * (float3)(cell, 1.0f, share);
    }
    return (float3)(sums.x, sums.y, fmin(sums.z * bins_per_value, sums.y * sums.y));
}

// The sum of one in every `stride` rows of a track, from `first` on.
INLINE float3 sum_rows(SUMMING, global const float2* table, SummedTrack track, uint first, uint stride) {
    float3 sums = 0.0f;
    for (uint row = first; row < track.rows; row += stride) {
        global const float* line = window + (track.first_line + row) * pitch;
        const ulong place = (track.start + track.slope * row) & track.kept_bits;
        const uint column = track.origin + (uint)(place >> 32);
        const uint fraction = (uint)place;
        const float3 own =
            track.box == 0.0f
                ? interpolated(line, columns, column, lanczos_weights + fraction / (uint)(ONE_COLUMN / PHASES) * TAPS)
                : boxed(line, columns, column, fraction / (float)ONE_COLUMN, track.box, bins_per_value);
        const float2 noise = table[track.first_noise + row];
        if (noise.x > 0.0f)
            sums += own * noise.y * (float3)(1.0f, noise.x, noise.x * noise.y);
    }
    return sums;
}

// Adds up the items' sums that are TEETH apart. The first TEETH items get the totals.
INLINE float3 add_lanes(float3 own, local float3* lanes) {
    lanes[get_local_id(0)] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    float3 total = 0.0f;
    for (uint lane = 0; lane < LANES && get_local_id(0) < TEETH; ++lane)
        total += lanes[lane * TEETH + get_local_id(0)];
    return total;
}

typedef struct {
    SummedTrack first_tooth;
    long spacing;
    uint teeth;
    uint place; // of the first tooth's sum, in the answer
} Comb;

// Range: (a work-group for every TEETH teeth of the widest comb, combs).
kernel void sum_combs(SUMMING, global const Comb* table, global float* answer) {
    local float3 lanes[MOST_ITEMS];
    const Comb comb = table[get_global_id(1)];
    const uint tooth = get_group_id(0) * TEETH + get_local_id(0) % TEETH;
    SummedTrack track = comb.first_tooth;
    track.start += tooth * comb.spacing;
    track.rows = tooth < comb.teeth ? track.rows : 0;
    const float3 own = sum_rows(window, pitch, columns, rows, lanczos_weights, bins_per_value,
                                (global const float2*)table, track, get_local_id(0) / TEETH, LANES);
    const float3 total = add_lanes(own, lanes);
    if (get_local_id(0) < TEETH && tooth < comb.teeth)
        vstore3(total, comb.place + tooth, answer);
}

// As in pipeline/stages/track_sum/climb.hpp.
typedef struct {
    SummedTrack from;
    long step;
    long slope_step;
    int coarsest_steps;
    int reach;
    int least_tilt;
    int most_tilt;
} Climb;

#define MOVES 8
constant int2 climb_moves[MOVES] = {(int2)(1, 1), (int2)(-1, -1), (int2)(1, -1), (int2)(-1, 1),
                                    (int2)(1, 0), (int2)(-1, 0),  (int2)(0, 1),  (int2)(0, -1)};

INLINE float snr_of(float3 sum) {
    return sum.z > 0.0f ? sum.x / sqrt(sum.z) : 0.0f;
}

// As Climb::run(), whose answer is the summit's sum and then its ends. Range: (one work-group, climbs).
kernel void climb_tracks(SUMMING, global const Climb* table, global float* answer) {
    local float3 lanes[MOST_ITEMS];
    local float3 totals[TEETH];
    const Climb climb = table[get_global_id(1)];
    int2 ends = 0;
    float3 best = 0.0f;
    // The first turn sums the track as it is. All items come to the same decisions.
    for (int steps = climb.coarsest_steps, move = -1, failures = 0; steps > 0;) {
        const int2 next = move < 0 ? ends : ends + steps * climb_moves[move];
        const int tilt = next.y - next.x;
        const bool allowed =
            max(abs(next.x), abs(next.y)) <= (uint)climb.reach && climb.least_tilt <= tilt && tilt <= climb.most_tilt;
        SummedTrack track = climb.from;
        track.start += next.x * climb.step;
        track.slope += tilt * climb.slope_step;
        const float3 own = sum_rows(window, pitch, columns, rows, lanczos_weights, bins_per_value,
                                    (global const float2*)table, track, get_local_id(0), get_local_size(0));
        const float3 total = add_lanes(own, lanes);
        if (get_local_id(0) < TEETH)
            totals[get_local_id(0)] = total;
        barrier(CLK_LOCAL_MEM_FENCE);
        float3 sum = 0.0f;
        for (uint i = 0; i < TEETH; ++i)
            sum += totals[i];

        const bool rises = move < 0 || (allowed && snr_of(sum) > snr_of(best));
        ends = rises ? next : ends;
        best = rises ? sum : best;
        failures = rises ? 0 : failures + 1;
        move = failures == MOVES ? 0 : (move + 1) % MOVES;
        steps = failures == MOVES ? steps / 2 : steps;
        failures %= MOVES;
    }
    if (get_local_id(0) == 0) {
        vstore3(best, 0, answer + 5 * get_global_id(1));
        vstore2(convert_float2(ends), 0, answer + 5 * get_global_id(1) + 3);
    }
}
