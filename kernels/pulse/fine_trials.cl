// Filter, inverse FFT, power, boxcars and threshold, for all the fine trials around one coherent DM.
//
// One team of work-items for each polarization keeps the spectrum of a block in registers. Each trial multiplies that
// spectrum by the filter for one more DM step, so only that filter is read, and only hits are written. Each work-item
// of the first team then tries the boxcars that start in its cell of POINTS samples. The host defines:
//   POLARIZATIONS
//   GUARD, HOP  boxcars start in the HOP samples after the first GUARD

#define GROUP_SEARCHES (GROUP_BLOCKS / POLARIZATIONS) // blocks that a work-group searches side by side
#define CELL_PITCH (POINTS + 4)                       // padded, so that neighbouring work-items read different banks
#define POWER_FLOATS (ITEMS * CELL_PITCH)
#define SEARCH_FLOATS ((POLARIZATIONS + 1) * POWER_FLOATS)
#define POWER_BYTES (GROUP_SEARCHES * SEARCH_FLOATS * 4) // powers and running sums reuse the FFT's local memory

typedef struct {
    uint width;
    uint step;
    uint stride;
    float gamma_shape;
    float limit;
} Boxcar;

typedef struct {
    uint task;
    uint start;
    uint trial;
    uint boxcar;
    float sum;
} Hit;

INLINE float2 conjugate(float2 a) {
    return (float2)(a.x, -a.y);
}

// Four samples' powers, summed over polarizations, from sample 4 * `four` of a cell. They may lie in the next cell.
INLINE float4 powers_at(local const float* cell, const uint four) {
    local const float4* const first = (local const float4*)(cell + four / 8 * CELL_PITCH) + four % 8;
    return POLARIZATIONS == 1 ? *first : *first + first[POWER_FLOATS / 4];
}

// Whether any 8 or 16 samples that start in the cell, at a multiple of 4, sum to more than their limit.
INLINE bool cover_crosses(local const float* cell, float2 limits, float* total) {
    float fours[11];
#pragma unroll
    for (uint i = 0; i < 11; ++i) {
        const float4 powers = powers_at(cell, i);
        fours[i] = (powers.x + powers.y) + (powers.z + powers.w);
    }
    float2 highest = 0.0f;
    *total = 0.0f;
#pragma unroll
    for (uint i = 0; i < 8; ++i) {
        const float eight = fours[i] + fours[i + 1];
        highest = fmax(highest, (float2)(eight, eight + (fours[i + 2] + fours[i + 3])));
        *total += i % 2 ? 0.0f : eight;
    }
    return highest.x > limits.x || highest.y > limits.y;
}

// The index of the running sum of all powers before a sample. Each cell is padded by one, against bank conflicts.
INLINE uint before(uint sample) {
    return sample + sample / POINTS;
}

INLINE void write_running_sums(local float* sums, local const float* cell, local const float* totals, uint item) {
    float sum = 0.0f;
#pragma unroll
    for (uint i = 0; i < ITEMS; ++i)
        sum += i < item ? totals[i] : 0.0f;
    local float* const own = sums + before(item * POINTS);
#pragma unroll
    for (uint i = 0; i < POINTS / 4; ++i) {
        const float4 powers = powers_at(cell, i);
        own[4 * i] = sum;
        own[4 * i + 1] = sum += powers.x;
        own[4 * i + 2] = sum += powers.y;
        own[4 * i + 3] = sum += powers.z;
        sum += powers.w;
    }
}

// The square of rank_of() in pipeline/stages/dedisperse/filters.hpp.
INLINE float squared_rank_of(float gamma_shape, float ratio) {
    const float logarithm = log(ratio);
    return 2.0f * gamma_shape * (ratio - 1.0f - logarithm) * exp(0.15f * logarithm);
}

// Searches every block of `tasks` tasks.
//   filtered  [task][polarization][size], whose kept samples start at `lead`
//   filters   see fine_filters() in filters.hpp
//   boxcars   from the narrowest; the first `covered` are tried only where a cover crosses
//   probes    [task][block]
//   count     counts all hits, even those beyond the `room` in `hits`
TEAM_KERNEL void search_fine_trials(global const float2* filtered, uint size, uint lead, uint blocks, uint first_task,
                                    uint tasks, global const float2* twiddles, global const float2* filters,
                                    uint trials, global const Boxcar* boxcars, uint boxcar_count, uint covered,
                                    float2 cover_limits, global float* probes, volatile global uint* count,
                                    global Hit* hits, uint room) {
    DECLARE_CELLS(LOCAL_BYTES > POWER_BYTES ? LOCAL_BYTES : POWER_BYTES);
    local float all_totals[GROUP_SEARCHES][ITEMS];
    local uint suspect; // one more than the last trial in which a cover crossed

    const Place at = input_place(0);
    const uint polarization = at.team % POLARIZATIONS;
    const uint own = at.team / POLARIZATIONS;
    local float* const totals = all_totals[own];
    local float* const powers = (local float*)cells + own * SEARCH_FLOATS;
    local float* const sums = powers + POLARIZATIONS * POWER_FLOATS;
    local const float* const cell = powers + at.item * CELL_PITCH;
    // Teams beyond the last block repeat it, because they must reach the barriers.
    const uint search = get_group_id(0) * GROUP_SEARCHES + own;
    const bool leads = polarization == 0 && (GROUP_SEARCHES == 1 || search < tasks * blocks);
    const uint task = min(search, tasks * blocks - 1) / blocks;
    const uint block = min(search, tasks * blocks - 1) % blocks;
    const bool has_starts = leads && at.item * POINTS - GUARD < HOP;
    if (get_local_id(0) == 0)
        suspect = 0;

    // A forward transform of the conjugate gives the same powers as an inverse one.
    float2 spectrum[POINTS];
    filtered += ((size_t)task * POLARIZATIONS + polarization) * size + lead + block * HOP - GUARD + at.item;
    filters += at.item;
#pragma unroll
    for (uint j = 0; j < POINTS; ++j)
        spectrum[j] = filtered[j * ITEMS];
    block_fft(spectrum, cells, twiddles, at, at);
#pragma unroll
    for (uint j = 0; j < POINTS; ++j)
        spectrum[j] = conjugate(spectrum[j]);

    Hit best = {first_task + task, 0, 0, 0, 0.0f};
    float best_squared_rank = 0.0f;
    float probe = 0.0f;
    for (uint trial = 0; trial < trials; ++trial) {
        global const float2* const filter = filters + (trial == 0 ? 0 : BLOCK);
        float2 v[POINTS];
#pragma unroll
        for (uint j = 0; j < POINTS; ++j)
            v[j] = spectrum[j] = product(spectrum[j], filter[j * ITEMS]);
        block_fft(v, cells, twiddles, at, at);

        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
        for (uint j = 0; j < POINTS; ++j)
            powers[polarization * POWER_FLOATS + j * CELL_PITCH + at.item] = power_of(v[j]);
        barrier(CLK_LOCAL_MEM_FENCE);

        probe += powers_at(powers + ITEMS / 2 * CELL_PITCH, 0).x;
        if (leads) {
            float total;
            if (cover_crosses(cell, cover_limits, &total) && has_starts)
                atomic_xchg(&suspect, trial + 1);
            totals[at.item] = total;
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        const uint first = suspect == trial + 1 ? 0 : covered;
        uint end = covered;
        while (end < boxcar_count && ((trial & (boxcars[end].stride - 1)) == 0 || trial + 1 == trials))
            ++end;
        if (leads && first < end)
            write_running_sums(sums, cell, totals, at.item);
        barrier(CLK_LOCAL_MEM_FENCE);

        for (uint index = first; index < (has_starts ? end : 0); ++index) {
            const Boxcar boxcar = boxcars[index];
            for (uint start = at.item * POINTS; start < (at.item + 1) * POINTS; start += boxcar.step) {
                const float sum = sums[before(start + boxcar.width)] - sums[before(start)];
                if (sum <= boxcar.limit)
                    continue;
                const float squared_rank = squared_rank_of(boxcar.gamma_shape, sum / boxcar.width);
                if (squared_rank > best_squared_rank) {
                    best_squared_rank = squared_rank;
                    best = (Hit){best.task, block * HOP + start - GUARD, trial, index, sum};
                }
            }
        }
    }

    if (leads && at.item == 0)
        probes[best.task * blocks + block] = probe;
    if (best_squared_rank > 0.0f) {
        const uint slot = atomic_inc(count);
        if (slot < room)
            hits[slot] = best;
    }
    end_together();
}
