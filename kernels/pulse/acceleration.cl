// The powers of a wedge of trial accelerations, and their sums over harmonics. plane.hpp, in pipeline/stages/fourier,
// describes the method and the layouts. The host defines:
//   OVERSAMPLING   columns in a Fourier bin
//   MARGIN         bins at each end of a block that wrap round; a multiple of ITEMS
//   STAGES         sums of 1, 2, 4, ... harmonics
//   WEDGE, CELL    trials in a wedge, and columns in a cell
//   MOST_POWERS    that a hit holds
//   GROUP          work-items in a group of sum_harmonics; a multiple of MOST_POWERS
//   SUMMED         columns that each of them takes

#define HOP (BLOCK - 2 * MARGIN)
#define FIRST_KEPT (MARGIN / ITEMS) // of a work-item's points
#define KEPT (HOP / ITEMS)

typedef struct {
    uint cell;
    uint best;
    uchar powers[MOST_POWERS];
} PlaneHit;

INLINE void note_crossing(volatile global uint* cells, uint score, uint trial, uint column) {
    atomic_max(cells + column / CELL, (score * WEDGE + trial) * CELL + column % CELL);
}

INLINE uint filter_at(long slope, uint block) {
    return (uint)((slope * (2 * block + 1) + 0x80000000L) >> 32);
}

// Shifts the lowest byte of `bits` into the top of a word. Oclgrind lacks the funnel shift that the first form becomes.
INLINE uint with_byte(uint word, uint bits) {
#if PTX
    return word >> 8 | bits << 24;
#else
    return as_uint((uchar4)(as_uchar4(word).yzw, (uchar)bits));
#endif
}

// A work-item's columns.
typedef struct {
    uint first;
    uint least; // that may cross
    uint end;
} Columns;

// Multiplies the baseband by one more chirp, transforms it, and puts the powers into the top bytes of `words`.
INLINE void try_chirp(float2* baseband, global const float2* chirp, local Cell* cells, global const float2* twiddles,
                      Place at, float limit, float scale, uint trial, Columns columns, uint* words,
                      volatile global uint* best) {
    float2 v[POINTS];
#pragma unroll
    for (uint j = 0; j < POINTS; ++j)
        v[j] = baseband[j] = product(baseband[j], chirp[j * ITEMS]);
    block_fft(v, cells, twiddles, at, at);

    float powers[KEPT];
    float highest = 0.0f;
#pragma unroll
    for (uint j = 0; j < KEPT; ++j) {
        powers[j] = power_of(v[FIRST_KEPT + j]);
        highest = fmax(highest, powers[j]);
    }
    if (highest >= limit) {
#pragma unroll
        for (uint j = 0; j < KEPT; ++j) {
            const uint column = columns.first + j * ITEMS * OVERSAMPLING;
            if (powers[j] >= limit && column >= columns.least && column < columns.end)
                note_crossing(best, as_uint(powers[j]) >> 8, trial, column);
            powers[j] = powers[j] < limit ? powers[j] : 1.0f;
        }
    }
#pragma unroll
    for (uint j = 0; j < KEPT; ++j) // adding 2^23 leaves the nearest whole number in the lowest bits
        words[j] = with_byte(words[j], as_uint(multiply_add(powers[j], scale, 0x1p23f)));
    end_together();
}

INLINE void repeat_powers(uint* words) {
#pragma unroll
    for (uint j = 0; j < KEPT; ++j)
        words[j] = words[j] >> 8 | words[j] & 0xFF000000u;
}

INLINE void store_powers(const uint* words, global uint* to) {
#pragma unroll
    for (uint j = 0; j < KEPT; ++j)
        to[j * ITEMS * OVERSAMPLING] = words[j];
}

// A team takes one block of the spectrum, at one offset between its bins, through all of the wedge's trials. Each
// trial's chirp is the last one's times that of their difference, so only a few rows are read, and stay in the cache.
//   slopes  [trial], then the jerk's
//   plane   [trial / 4][pitch], a byte a trial
TEAM_KERNEL void correlate(global const float2* spectrum, uint bins, global const float2* twiddles,
                           global const float2* filters, uint zero_z, uint zero_w, global const long* all_slopes,
                           uint wedge, uint trials, float limit, float scale, uint first_column, uint columns,
                           global uint* plane, uint pitch, volatile global uint* best) {
    DECLARE_CELLS(LOCAL_BYTES);
    const Place at = input_place(0);
    const uint block = get_group_id(0) / (OVERSAMPLING / GROUP_BLOCKS);
    const uint offset = get_group_id(0) % (OVERSAMPLING / GROUP_BLOCKS) * GROUP_BLOCKS + at.team;
    const uint column = (block * HOP + at.item) * OVERSAMPLING + offset;
    global const long* const slopes = all_slopes + wedge * (WEDGE + 1);
    filters += at.item;

    // The inverse transform is the conjugate of the conjugate's transform.
    float2 baseband[POINTS];
#pragma unroll
    for (uint j = 0; j < POINTS; ++j) {
        const uint bin = block * HOP - MARGIN + j * ITEMS + at.item;
        baseband[j] = bin < bins ? spectrum[bin] * (float2)(1.0f, -1.0f) : 0.0f;
    }
    block_fft(baseband, cells, twiddles, at, at);
    global const float2* const bend = filters + (zero_w + filter_at(slopes[WEDGE], block)) * BLOCK;
#pragma unroll
    for (uint j = 0; j < POINTS; ++j)
        baseband[j] =
            product(baseband[j] * (float2)(1.0f, -1.0f), product(filters[offset * BLOCK + j * ITEMS], bend[j * ITEMS]));

    uint words[KEPT] = {0};
    uint last = 0;
    for (uint trial = 0; trial < trials; ++trial) {
        const uint row = filter_at(slopes[trial], block);
        if (trial > 0 && row == last)
            repeat_powers(words);
        else
            try_chirp(baseband, filters + (zero_z + row - last) * BLOCK, cells, twiddles, at, limit, scale, trial,
                      (Columns){column, first_column, columns}, words, best);
        last = row;
        if (trial % 4 == 3)
            store_powers(words, plane + (size_t)(trial / 4) * pitch + column);
    }
    end_together();
}

// Sums four trials at the column `first + step`, in the halves of two words. `step` is a multiple of every number of
// harmonics, so it only adds a constant to each address.
INLINE void sum_column(global const uint* powers, uint row, uint first, const uint step, uint2 fundamentals,
                       constant uint* limits, volatile global uint* best, uint stage_cells) {
    const uint column = first + step;
    uint all = powers[column]; // the carries between its bytes cancel once the odd ones are subtracted
    uint odd = all >> 8 & 0x00FF00FFu;
#pragma unroll
    for (uint stage = 1; stage < STAGES; ++stage) {
        const uint harmonics = 1u << stage;
#pragma unroll
        for (uint j = 1; j < harmonics; j += 2) {
            const uint word = (powers + ((first * j + harmonics / 2) >> stage))[step / harmonics * j];
            all += word;
            odd += word >> 8 & 0x00FF00FFu;
        }
        const uint even = all - (odd << 8);
        const uint bias = (0x8000u - limits[stage]) * 0x10001u;
        const uint fundamental = column >> stage;
        if (((even + bias | odd + bias) & 0x80008000u) != 0 && fundamental >= fundamentals.x &&
            fundamental < fundamentals.y)
            for (uint trial = 0; trial < 4; ++trial) {
                const uint sum = (trial % 2 ? odd : even) >> trial / 2 * 16 & 0xFFFFu;
                if (sum >= limits[stage])
                    note_crossing(best + stage * stage_cells, sum, 4 * row + trial, column);
            }
    }
}

// One row of the plane is done before the next, so that its lower harmonics come from the cache.
//   limits  [stage]
//   best    [stage][stage_cells]
kernel void sum_harmonics(global const uint* plane, uint pitch, uint columns, uint across, uint first_column,
                          uint last_column, constant uint* limits, volatile global uint* best, uint stage_cells) {
    const uint row = get_group_id(0) / across;
    const uint first = get_group_id(0) % across * (GROUP * SUMMED) + get_local_id(0);
#pragma unroll
    for (uint i = 0; i < SUMMED; ++i)
        if (first + i * GROUP < columns)
            sum_column(plane + (size_t)row * pitch, row, first, i * GROUP, (uint2)(first_column, last_column), limits,
                       best, stage_cells);
}

// Lists the cells that have a crossing, and clears them. `count` also counts those that find no room, and so stay.
kernel void collect_hits(global const uint* plane, uint pitch, global uint* best, uint stage_cells,
                         volatile global uint* count, global PlaneHit* hits, uint room) {
    const uint cell = get_global_id(0);
    if (cell >= STAGES * stage_cells || best[cell] == 0)
        return;
    const uint slot = atomic_inc(count);
    if (slot >= room)
        return;
    global PlaneHit* const hit = hits + slot;
    const uint own = best[cell];
    best[cell] = 0;
    hit->cell = cell;
    hit->best = own;
    const uint stage = cell / stage_cells;
    const uint column = cell % stage_cells * CELL + own % CELL;
    const uint trial = own / CELL % WEDGE;
    plane += (size_t)(trial / 4) * pitch;
    for (uint j = 0; j < MOST_POWERS; ++j)
        hit->powers[j] = j >> stage ? 0 : plane[(column * (j + 1) + (1u << stage) / 2) >> stage] >> trial % 4 * 8;
}
