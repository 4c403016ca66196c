// The fast folding algorithm, for a batch of whole periods of one series. pipeline/stages/fold/ffa.hpp has the method,
// and the host's form, which gives the same integers. The host defines:
//   GROUP    work-items in a group
//   TEAM     work-items that share a row, which is one turn or one profile
//   ROWS     rows of a group
//   LEVELS   of the tree of halves that one pass joins
//
// Dimension 1 of a launch picks the period. A buffer of rows starts with `zeros` zeros, and then has
// [period][turn][bin], with the periods `pitch` values apart.

#define TEAMS (GROUP / TEAM)
#define PARTS (1 << LEVELS)

typedef struct {
    uint bins; // in a turn
    uint turns;
    uint first_shift;
    uint end_shift;
    uint first_width; // in `least_sums`
    uint widths;
    float bin_turns; // 1 / bins, since a device need not round a quotient as the host does
} Period;

// `sums` are the series' running sums. Each row gets those of its turn, less the turn's mean.
kernel void level_turns(global const Period* periods, uint zeros, uint pitch, global const int* sums,
                        global int* rows) {
    const Period period = periods[get_global_id(1)];
    const uint first = get_group_id(0) * ROWS;
    for (uint turn = first + get_local_id(0) / TEAM; turn < min(first + ROWS, period.turns); turn += TEAMS) {
        global const int* own = sums + turn * period.bins;
        global int* row = rows + zeros + get_global_id(1) * pitch + turn * period.bins;
        const int start = own[0];
        const float mean = (float)(own[period.bins] - start) * period.bin_turns;
        for (uint j = get_local_id(0) % TEAM; j < period.bins; j += TEAM)
            row[j] = own[j] - start - (int)(mean * (float)j);
    }
}

// One of the PARTS rows that a row at this depth of the tree adds: where it starts, and how far it is rotated. The
// bits of `part` choose the early or the late half at each level. A single turn has only a late half, and the zeros
// stand in for the other.
//
// A half of h turns takes the shift round(shift (h - 1) / (turns - 1)). Since h - 1 is half of turns - 1, or up to one
// less, that needs no division.
uint2 source_of(Period period, uint start, uint depth, uint row, uint part) {
    uint first = 0;
    uint turns = period.turns;
    for (uint level = 0; level < depth; ++level) {
        const uint early = turns / 2;
        const bool is_late = row >= first + early;
        first += is_late ? early : 0;
        turns = is_late ? turns - early : early;
    }
    uint shift = row - first;
    uint rotation = 0;
    for (uint level = 0; level < LEVELS; ++level) {
        const uint early = turns / 2;
        const uint odd = turns % 2;
        if ((part >> level) % 2 == 1) {
            const uint late_shift = (shift + odd) / 2;
            rotation += shift - late_shift;
            shift = late_shift;
            first += early;
            turns -= early;
        } else {
            shift = (shift - (odd == 1 && shift > early ? 1 : 0)) / 2;
            turns = early;
        }
    }
    return turns == 0 ? (uint2)(0, 0) : (uint2)(start + (first + shift) * period.bins, rotation % period.bins);
}

// Makes the profiles of the runs of turns at `depth` from those that are LEVELS deeper.
kernel void join_turns(global const Period* periods, uint zeros, uint pitch, uint depth,
                       global const int* restrict parts, global int* restrict rows) {
    local uint2 sources[ROWS * PARTS];
    const Period period = periods[get_global_id(1)];
    const uint start = zeros + get_global_id(1) * pitch;
    const uint first = get_group_id(0) * ROWS;
    const uint count = min(sub_sat(period.turns, first), (uint)ROWS);
    for (uint i = get_local_id(0); i < count * PARTS; i += GROUP)
        sources[i] = source_of(period, start, depth, first + i / PARTS, i % PARTS);
    barrier(CLK_LOCAL_MEM_FENCE);

    // Neighbouring rows add mostly the same rows, so the teams take them together.
    for (uint i = get_local_id(0) / TEAM; i < count; i += TEAMS) {
        uint2 own[PARTS];
#pragma unroll
        for (uint part = 0; part < PARTS; ++part)
            own[part] = sources[i * PARTS + part];
        global int* row = rows + start + (first + i) * period.bins;
        for (uint j = get_local_id(0) % TEAM; j < period.bins; j += TEAM) {
            int sum = 0;
#pragma unroll
            for (uint part = 0; part < PARTS; ++part) {
                const uint bin = j + own[part].y;
                sum += parts[own[part].x + min(bin, bin - period.bins)]; // the difference is huge unless it wraps
            }
            row[j] = sum;
        }
    }
}

// The highest sum of a boxcar that starts at `first`, or at every `stride`th bin after it.
int highest_boxcar(global const int* profile, uint bins, uint width, uint first, uint stride) {
    int highest = INT_MIN;
    for (uint j = first; j < bins; j += stride)
        highest = max(highest, profile[min(j + width, j + width - bins)] - profile[j]);
    return highest;
}

// Lists the boxcars whose highest sum reaches `least_sums`, in any order. `boxcars` has a width and a step each.
// After its zeros, `peaks` gets two values a peak: (period * pitch + shift * bins + the width's index), and the sum.
// A profile has fewer than half as many widths as bins, so a buffer of rows has room for all.
kernel void find_fold_peaks(global const Period* periods, uint zeros, uint pitch, global const int* restrict rows,
                            global const uint2* boxcars, global const int* least_sums, global uint* peak_count,
                            global int* restrict peaks) {
    local uint has_peak[ROWS];
    const Period period = periods[get_global_id(1)];
    const uint first = get_group_id(0) * ROWS; // counted from the first shift
    const uint count = min(sub_sat(period.end_shift - period.first_shift, first), (uint)ROWS);
    const uint start = get_global_id(1) * pitch + (period.first_shift + first) * period.bins;
    least_sums += period.first_width;
    if (get_local_id(0) < ROWS)
        has_peak[get_local_id(0)] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    // Every few profiles have the wide boxcars too, so a team takes consecutive ones.
    const uint own_first = get_local_id(0) / TEAM * (ROWS / TEAMS);
    for (uint i = own_first; i < min(own_first + ROWS / TEAMS, count); ++i) {
        bool is_reached = false;
        for (uint k = 0; k < period.widths && ((first + i) & (boxcars[k].y - 1)) == 0; ++k)
            is_reached |= highest_boxcar(rows + zeros + start + i * period.bins, period.bins, boxcars[k].x,
                                         get_local_id(0) % TEAM, TEAM) >= least_sums[k];
        if (is_reached)
            atomic_or(&has_peak[i], 1);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    // Few profiles have a peak. Those are measured again, with one work-item for each width.
    for (uint task = get_local_id(0); task < count * period.widths; task += GROUP) {
        const uint i = task % count;
        const uint k = task / count;
        if (has_peak[i] == 0 || ((first + i) & (boxcars[k].y - 1)) != 0)
            continue;
        const int sum = highest_boxcar(rows + zeros + start + i * period.bins, period.bins, boxcars[k].x, 0, 1);
        if (sum >= least_sums[k])
            vstore2((int2)(start + i * period.bins + k, sum), atomic_inc(peak_count), peaks + zeros);
    }
}
