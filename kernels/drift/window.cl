// Upkeep of the drift search's plane: [line][pitch], where lines count through [chirp][row].

// Moves `kept` columns down by `distance`, and clears the rest. One work-group has a line.
kernel void slide(global float* plane, ulong pitch, uint distance, uint kept, uint columns) {
    global float* line = plane + get_group_id(0) * pitch;
    for (uint first = 0; first < kept; first += get_local_size(0)) {
        const uint column = first + get_local_id(0);
        const float cell = column < kept ? line[column + distance] : 0.0f;
        barrier(CLK_GLOBAL_MEM_FENCE);
        if (column < kept)
            line[column] = cell;
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
    for (uint column = kept + get_local_id(0); column < columns; column += get_local_size(0))
        line[column] = 0.0f;
    end_together();
}

// Range: (at least `width`, lines from `first_line` on).
kernel void cut(global const float* plane, ulong pitch, uint columns, uint first_line, global const int* firsts,
                uint width, global float* cells) {
    const uint i = get_global_id(0);
    const size_t line = get_global_id(1);
    const uint column = firsts[line] + i; // wraps round if it is below the window
    if (i < width)
        cells[line * width + i] = column < columns ? plane[(first_line + line) * pitch + column] : 0.0f;
}

// As Shadow in pipeline/search/drift/plane.hpp. rows: [(offset, core, skirt, shoulder)].
// Range: (at least 2 radius + 1, rows, chirps).
kernel void remove_shadow(global float* plane, ulong pitch, uint columns, int origin, global const float4* rows,
                          global const float* half_widths, int radius, float shape) {
    const float4 row = rows[get_global_id(1)];
    const int offset = (int)floor(row.x) - radius + (int)get_global_id(0);
    const uint column = origin + offset;
    if (get_global_id(0) > 2 * radius || column >= columns)
        return;
    global float* cell = plane + (get_global_id(2) * get_global_size(1) + get_global_id(1)) * pitch + column;
    const float beyond_core = fabs(offset - row.x) - half_widths[get_global_id(2)];
    const float fall = 1.0f / (beyond_core * beyond_core);
    const float excess = beyond_core > 0.01f ? fmin(row.y, (row.z + row.w * fall * fall) * fall) : row.y;
    if (*cell > 0.0f)
        *cell = fmax((*cell + shape) / (1.0f + excess) - shape, 0.0f);
}
