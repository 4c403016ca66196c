// Turns stored spectra into the cells of a PowerWindow. These kernels do what takes every value: they measure each
// block, and divide by the level. The host traces that level through the blocks in between.
//
// It follows stored/block_level.cl. The host defines RAMP_ITEMS, the work-items for one ramp of the level.

// `block_firsts` ends with the spectrum's end. Range: (at least `blocks`, listed frames).
kernel void measure_stored_blocks(SPECTRA, global const uint* frames, global const uint* block_firsts, uint blocks,
                                  POWER_RULE, global float* logs) {
    const uint block = get_global_id(0);
    if (block < blocks)
        logs[get_global_id(1) * blocks + block] =
            stored_block_level(spectra, blanks, bins, frames[get_global_id(1)], block_firsts[block],
                               block_firsts[block + 1], first_guess, kept_below, lost_above, kept_to_all, error);
}

// Fills the columns of the bins from `first_bin` to `end_bin`.
// table: the listed frames; from `first_row` on [(line, first listed frame, end)]; and unless `first_edge` is 0, from
//        there on [listed frame][ramp]: 0, or where in `levels` the ramp's own values are.
// levels: [listed frame][ramps + 1] nodes, and then those values.
// Range: (at least RAMP_ITEMS for each ramp, rows).
kernel void fill_stored_rows(CELLS, SPECTRA, global const uint* table, uint first_row, uint first_edge,
                             global const uint* ramp_firsts, uint ramps, global const float* levels, float gamma_shape,
                             uint origin, uint first_bin, uint end_bin) {
    const uint ramp = get_global_id(0) / RAMP_ITEMS;
    if (ramp >= ramps)
        return;
    global const uint* row = table + first_row + 3 * get_global_id(1);
    const uint first = ramp_firsts[ramp];
    const uint end = ramp_firsts[ramp + 1];
    for (uint bin = max(first, first_bin) + get_global_id(0) % RAMP_ITEMS; bin < min(end, end_bin); bin += RAMP_ITEMS) {
        float sum = 0.0f;
        for (uint listed = row[1]; listed < row[2]; ++listed) {
            global const float* nodes = levels + listed * (ramps + 1) + ramp;
            const uint edge = first_edge == 0 ? 0 : table[first_edge + listed * ramps + ramp];
            const float level = edge != 0 ? levels[edge + bin - first]
                                          : nodes[0] + (nodes[1] - nodes[0]) / (end - first) * (bin - first + 0.5f);
            const float power = stored_power(spectra, blanks, bins, table[listed], bin);
            if (power >= 0.0f && level >= LEAST_LIVE_LEVEL)
                sum += gamma_shape * (fmin(power / level, MOST_RATIO) - 1.0f);
        }
        window[row[0] * pitch + (uint)(origin + bin)] = sum;
    }
}
