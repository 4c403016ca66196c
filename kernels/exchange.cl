// A team's work-items trade points through local memory. The host defines:
//   EXCHANGE_PAIRS  1 to move whole complex numbers; 0 to move real parts, then imaginary ones, in half the room
//   PADDED          1 to spread addresses over the banks by padding; 0 to do it by XOR, which needs no more room
//   TEAM_CELLS      cells of local memory that one team has
//   LOCAL_BYTES     local memory for the work-group's cells and its loader
//   IN_PLACE        1 if a work-item may overwrite samples that others of its team have read

#if EXCHANGE_PAIRS
typedef float2 Cell;
#define BANKS 16
#else
typedef float Cell;
#define BANKS 32
#endif

#define DECLARE_CELLS(bytes) local Cell cells[(bytes) / sizeof(Cell)] __attribute__((aligned(16)))

// Work-items write stretches of `span` neighbouring points, `radix` stretches apart. This moves each such stretch
// to the banks after the last one's.
INLINE uint spread(uint point, const uint span, const uint radix) {
    const uint shift = point / (span * radix > BANKS ? span * radix : BANKS) * (span % BANKS);
    return PADDED ? point + shift : point ^ (shift % BANKS);
}

// Each crew's points lie together.
INLINE uint cell_of(uint point, const uint span, const uint radix) {
    return CREWS ? point % FIRST_RADIX * (TEAM_CELLS / FIRST_RADIX) + spread(point / FIRST_RADIX, 1, POINTS)
                 : spread(point, span, radix);
}

// The cell of point `varying + fixed`. The two have no bit in common, so each can be spread alone, and the
// compiler folds the fixed part into the instruction.
INLINE uint cell(uint varying, const uint fixed, const uint span, const uint radix) {
    const uint a = cell_of(varying, span, radix);
    const uint b = cell_of(fixed, span, radix);
    return PADDED ? a + b : a ^ b;
}

INLINE void exchange_barrier(const uint span) {
    if (CREWS && span > 1)
        crew_barrier();
    else
        barrier(IN_PLACE ? CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE : CLK_LOCAL_MEM_FENCE);
}

// Follows a round that combined transforms of length `span` into ones `radix` times as long.
INLINE void exchange(float2* v, local Cell* cells, Place from, Place to, const uint span, const uint radix) {
    local Cell* const sent = cells + from.team * TEAM_CELLS;
    local const Cell* const received = cells + to.team * TEAM_CELLS;
    const uint ways = POINTS / radix;
    const uint low = from.item % span;
    const uint first = (from.item - low) * radix + low;

#define TRADE(part)                                                                                                    \
    exchange_barrier(span);                                                                                            \
    _Pragma("unroll") for (uint j = 0; j < POINTS; ++j)                                                                \
        sent[cell(first, j % ways * ITEMS * radix + j / ways * span, span, radix)] = v[j].part;                        \
    exchange_barrier(span);                                                                                            \
    _Pragma("unroll") for (uint j = 0; j < POINTS; ++j) v[j].part = received[cell(to.item, j * ITEMS, span, radix)]

#if EXCHANGE_PAIRS
    TRADE(xy);
#else
    TRADE(x);
    TRADE(y);
#endif
#undef TRADE
}
