// A team's work-items trade points through local memory. The host defines:
//   PARTS           1 to move whole complex numbers; 2 to move real parts, then imaginary ones, in half the room
//   SLICES          1, or 2 to move the block's lower half, then its upper half, in half the room again
//   TEAM_CELLS      cells of local memory that one team has
//   LOCAL_BYTES     local memory for the work-group's cells and its loader
//   IN_PLACE        1 if a work-item may overwrite samples that others of its team have read

#if PARTS == 1
typedef float2 Cell;
#define BANKS 16
#else
typedef float Cell;
#define BANKS 32
#endif

#define SLICE (BLOCK / SLICES)
#define DECLARE_CELLS(bytes) local Cell cells[(bytes) / sizeof(Cell)] __attribute__((aligned(16)))

// Work-items write stretches of `span` neighbouring points, `radix` stretches apart. This moves each such stretch
// to the banks after the last one's.
INLINE uint spread(uint point, const uint span, const uint radix) {
    return point + point / (span * radix > BANKS ? span * radix : BANKS) * (span % BANKS);
}

// Each crew's points lie together.
INLINE uint cell_of(uint point, const uint span, const uint radix) {
    return CREWS ? point % FIRST_RADIX * (TEAM_CELLS / FIRST_RADIX) + spread(point / FIRST_RADIX, 1, POINTS)
                 : spread(point, span, radix);
}

// The cell of point `varying + fixed`. The two have no bit in common, so each can be spread alone, and the
// compiler folds the fixed part into the instruction.
INLINE uint cell(uint varying, const uint fixed, const uint span, const uint radix) {
    return cell_of(varying, span, radix) + cell_of(fixed, span, radix);
}

INLINE void exchange_barrier(const uint span) {
    if (CREWS && span > 1)
        crew_barrier();
    else
        barrier(IN_PLACE ? CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE : CLK_LOCAL_MEM_FENCE);
}

INLINE Cell part_of(float2 point, const uint part) {
#if PARTS == 1
    return point;
#else
    return part == 0 ? point.x : point.y;
#endif
}

INLINE float2 with_part(float2 point, const uint part, Cell value) {
#if PARTS == 1
    return value;
#else
    return part == 0 ? (float2)(value, 0.0f) : (float2)(point.x, value);
#endif
}

// Moves one part of one slice from `v` to `next`.
INLINE void trade(const float2* v, float2* next, local Cell* cells, Place from, Place to, const uint span,
                  const uint radix, const uint turn) {
    if (turn >= PARTS * SLICES)
        return;
    const uint part = turn / SLICES;
    const uint slice = turn % SLICES;
    local Cell* const sent = cells + from.team * TEAM_CELLS;
    local const Cell* const received = cells + to.team * TEAM_CELLS;
    const uint ways = POINTS / radix;
    const uint low = from.item % span;
    const uint first = (from.item - low) * radix + low;
    // After a short round, every work-item has points in each slice. After a full one, all of its points are in one.
    const uint first_slice = ways < SLICES ? first / SLICE : 0;

    exchange_barrier(span);
    if (ways >= SLICES || first_slice == slice) {
#pragma unroll
        for (uint j = 0; j < POINTS; ++j) {
            const uint fixed = j % ways * ITEMS * radix + j / ways * span;
            if (ways < SLICES || fixed / SLICE == slice)
                sent[cell(first - first_slice * SLICE, fixed % SLICE, span, radix)] = part_of(v[j], part);
        }
    }
    exchange_barrier(span);
    next += slice * (POINTS / SLICES);
#pragma unroll
    for (uint j = 0; j < POINTS / SLICES; ++j)
        next[j] = with_part(part == 0 ? 0.0f : next[j], part, received[cell(to.item, j * ITEMS, span, radix)]);
}

// Follows a round that combined transforms of length `span` into ones `radix` times as long.
INLINE void exchange(float2* v, local Cell* cells, Place from, Place to, const uint span, const uint radix) {
    float2 next[POINTS];
    trade(v, next, cells, from, to, span, radix, 0);
    trade(v, next, cells, from, to, span, radix, 1);
    trade(v, next, cells, from, to, span, radix, 2);
    trade(v, next, cells, from, to, span, radix, 3);
#pragma unroll
    for (uint j = 0; j < POINTS; ++j)
        v[j] = next[j];
}
