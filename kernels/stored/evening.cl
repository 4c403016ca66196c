// Evens the scatter in some stretches of stored spectra, as even_stretch() does in
// pipeline/stages/noise/even_scatter.cpp. The host traces the level through the blocks in between the kernels. It
// follows block_level.cl, and the host defines RAMP_ITEMS.
//
// The stretches' nodes are numbered through, and a stretch's blocks and ramps have the numbers of its first nodes.

typedef struct {
    uint frame;
    uint first_bin;
    uint size;
    uint blocks;
    uint first_node;
    uint first_factor;
} Stretch;

#define STRETCHES global const Stretch *stretches, uint count

INLINE Stretch stretch_of(STRETCHES, uint node) {
    uint low = 0;
    for (uint high = count; high - low > 1;) {
        const uint middle = (low + high) / 2;
        if (stretches[middle].first_node <= node)
            low = middle;
        else
            high = middle;
    }
    return stretches[low];
}

// These two are BlockRule's first() and ramp_first(), as bins of the spectrum.
INLINE uint block_first(Stretch own, uint block) {
    return own.first_bin + (ulong)block * own.size / own.blocks;
}

INLINE uint ramp_first(Stretch own, uint ramp) {
    if (ramp == 0 || ramp > own.blocks)
        return own.first_bin + (ramp == 0 ? 0 : own.size);
    return (block_first(own, ramp - 1) + block_first(own, ramp)) / 2;
}

// Range: at least the nodes.
kernel void measure_stretches(global const float* spectra, uint bins, STRETCHES, POWER_RULE, global float* logs) {
    const Stretch own = stretch_of(stretches, count, get_global_id(0));
    const uint block = get_global_id(0) - own.first_node;
    if (block < own.blocks)
        logs[get_global_id(0)] =
            stored_block_level(spectra, 0, bins, own.frame, block_first(own, block), block_first(own, block + 1),
                               first_guess, kept_below, lost_above, kept_to_all, error);
}

// pieces: [piece][frame, first bin, size, place in `values`]. Range: at least RAMP_ITEMS for each.
kernel void gather_edges(global const float* spectra, uint bins, global const uint4* pieces, uint count,
                         global float* values) {
    if (get_global_id(0) / RAMP_ITEMS >= count)
        return;
    const uint4 piece = pieces[get_global_id(0) / RAMP_ITEMS];
    for (uint k = get_global_id(0) % RAMP_ITEMS; k < piece.z; k += RAMP_ITEMS)
        values[piece.w + k] = spectra[(size_t)piece.x * bins + piece.y + k];
}

// levels: the nodes, and then the level's own values on edges. edges: null, or [ramp] 0 or where those are.
// factors: `parts` for each spectrum. Range: at least RAMP_ITEMS for each node.
kernel void even_stretches(global float* spectra, uint bins, STRETCHES, global const float* levels,
                           global const uint* edges, global const float* factors, uint parts) {
    const uint node = get_global_id(0) / RAMP_ITEMS;
    const Stretch own = stretch_of(stretches, count, node);
    if (node - own.first_node > own.blocks)
        return;
    const uint first = ramp_first(own, node - own.first_node);
    const uint end = ramp_first(own, node - own.first_node + 1);
    const uint edge = edges ? edges[node] : 0;
    global float* values = spectra + (size_t)own.frame * bins;
    for (uint k = first + get_global_id(0) % RAMP_ITEMS; k < end; k += RAMP_ITEMS) {
        const float factor = factors[own.first_factor + ((ulong)(k + 1) * parts - 1) / bins];
        const float level = edge != 0
                                ? levels[edge + k - first]
                                : levels[node] + (levels[node + 1] - levels[node]) / (end - first) * (k - first + 0.5f);
        if (factor != 1.0f)
            values[k] = fmax(level + factor * (values[k] - level), 0.0f);
    }
}
