// Moves, reads and edits a PowerWindow's cells, [line][pitch], where a line is chirp * rows + row.

// Moves `kept` columns down by `distance`, and clears the rest. Each work-group does one line.
kernel void slide(global float* window, ulong pitch, uint distance, uint kept, uint columns) {
    global float* line = window + get_group_id(0) * pitch;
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
kernel void cut(global const float* window, ulong pitch, uint columns, uint first_line, global const int* firsts,
                uint width, global float* cells) {
    const uint i = get_global_id(0);
    const size_t line = get_global_id(1);
    const uint column = firsts[line] + i; // wraps round if it is below the window
    if (i < width)
        cells[line * width + i] = column < columns ? window[(first_line + line) * pitch + column] : 0.0f;
}

// As SignalModel::Row in pipeline/stages/track_sum/power_window.hpp.
typedef struct {
    float offset;
    float core;
    float skirt;
    float shoulder;
    float flank_below;
    float flank_above;
} ModelRow;

// As SignalModel::lower. Range: (at least 2 radius + 1, rows, chirps).
kernel void subtract_model(global float* window, ulong pitch, uint columns, int origin, global const ModelRow* rows,
                           global const float* half_widths, int radius, float gamma_shape) {
    const ModelRow row = rows[get_global_id(1)];
    const int offset = (int)floor(row.offset) - radius + (int)get_global_id(0);
    const uint column = origin + offset;
    if (get_global_id(0) > 2 * radius || column >= columns)
        return;
    global float* cell = window + (get_global_id(2) * get_global_size(1) + get_global_id(1)) * pitch + column;
    const float distance = offset - row.offset;
    const float beyond = fabs(distance) - half_widths[get_global_id(2)];
    const float fall = 1.0f / (beyond * beyond);
    const float excess = beyond > (distance < 0.0f ? row.flank_below : row.flank_above) + 0.01f
                             ? fmin(row.core, (row.skirt + row.shoulder * fall * fall) * fall)
                             : row.core;
    if (*cell > 0.0f)
        *cell = fmax((*cell + gamma_shape) / (1.0f + excess) - gamma_shape, 0.0f);
}

// As the function of this name. Range: (at least `count`, rows, chirps).
kernel void divide_cells(global float* window, ulong pitch, uint columns, int first, global const float* levels,
                         uint count, float gamma_shape) {
    const uint i = get_global_id(0);
    const uint column = first + i; // wraps round if it is below the window
    if (i >= count || column >= columns)
        return;
    global float* cell = window + (get_global_id(2) * get_global_size(1) + get_global_id(1)) * pitch + column;
    if (*cell != 0.0f && levels[i] != 1.0f)
        *cell = (*cell + gamma_shape) / levels[i] - gamma_shape;
}
