// A team's work-items trade points through local memory. The host defines:
//   EXCHANGE_PAIRS  1 to move whole complex numbers; 0 to move real parts, then imaginary ones, in half the room
//   PADDED          1 to spread addresses over the banks by padding; 0 to do it by XOR, which needs no more room
//   TEAM_CELLS      cells of local memory that one team has

#if EXCHANGE_PAIRS
typedef float2 Cell;
#else
typedef float Cell;
#endif

#define GROUP_CELLS (GROUP_BLOCKS * TEAM_CELLS)

// The cell of point `varying + fixed`. The two have no bit in common, so each can be spread alone, and the
// compiler folds the fixed part into the instruction.
INLINE uint cell(uint varying, uint fixed) {
#if PADDED
    return (varying + varying / POINTS) + (fixed + fixed / POINTS);
#else
    return (varying ^ (varying / POINTS % POINTS)) ^ (fixed ^ (fixed / POINTS % POINTS));
#endif
}

// Follows a round that combined transforms of length `span` into ones POINTS times as long.
INLINE void exchange(float2* v, local Cell* cells, Place from, Place to, const uint span) {
    local Cell* const sent = cells + from.team * TEAM_CELLS;
    local const Cell* const received = cells + to.team * TEAM_CELLS;
    const uint low = from.item % span;
    const uint first = (from.item - low) * POINTS + low;

#define TRADE(part)                                                                                                    \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                                      \
    _Pragma("unroll") for (uint j = 0; j < POINTS; ++j) sent[cell(first, j * span)] = v[j].part;                       \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                                      \
    _Pragma("unroll") for (uint j = 0; j < POINTS; ++j) v[j].part = received[cell(to.item, j * ITEMS)]

#if EXCHANGE_PAIRS
    TRADE(xy);
#else
    TRADE(x);
    TRADE(y);
#endif
#undef TRADE
}
