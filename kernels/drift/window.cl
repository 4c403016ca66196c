// Moves, reads and edits a PowerWindow's cells, [line][pitch], where a line is chirp * rows + row. The host defines:
//   CLEARED_BY_ITEM  cells that one work-item clears
//   CUT_ITEMS        work-items that copy one run of cells
//
// A column below the window wraps round, and so lies beyond it.

#define CELLS global float *window, ulong pitch, uint columns, uint rows

INLINE float cell_at(global const float* line, uint columns, uint column) {
    return column < columns ? line[column] : 0.0f;
}

// Of a kernel whose range is (any, rows, chirps).
INLINE global float* own_line(global float* window, ulong pitch, uint rows) {
    return window + (get_global_id(2) * rows + get_global_id(1)) * pitch;
}

// Moves `kept` columns down by `distance`. Each work-group does one line.
kernel void slide(CELLS, uint distance, uint kept) {
    global float* line = window + get_group_id(0) * pitch;
    for (uint first = 0; first < kept; first += get_local_size(0)) {
        const uint column = first + get_local_id(0);
        const float cell = column < kept ? line[column + distance] : 0.0f;
        barrier(CLK_GLOBAL_MEM_FENCE);
        if (column < kept)
            line[column] = cell;
    }
    end_together();
}

// Range: (enough for the columns from `first` on, rows, chirps).
kernel void clear_cells(CELLS, uint first) {
    global float* line = own_line(window, pitch, rows);
    uint column = first + get_group_id(0) * get_local_size(0) * CLEARED_BY_ITEM + get_local_id(0);
    for (uint i = 0; i < CLEARED_BY_ITEM && column < columns; ++i, column += get_local_size(0))
        line[column] = 0.0f;
}

typedef struct {
    uint line;
    uint first;
    uint count;
    uint place; // in the answer
} Run;

// Range: at least CUT_ITEMS for each run.
kernel void cut(CELLS, global const Run* runs, uint count, global float* answer) {
    if (get_global_id(0) / CUT_ITEMS >= count)
        return;
    const Run run = runs[get_global_id(0) / CUT_ITEMS];
    for (uint i = get_global_id(0) % CUT_ITEMS; i < run.count; i += CUT_ITEMS)
        answer[run.place + i] = cell_at(window + run.line * pitch, columns, run.first + i);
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

// As SignalModel::lower, for one of the models that are listed. Range: (at least 2 radius + 1, rows, chirps).
kernel void subtract_model(CELLS, uint model, uint chirps, uint origin, global const ModelRow* model_rows,
                           global const float* half_widths, int radius, float gamma_shape) {
    const ModelRow row = model_rows[model * rows + get_global_id(1)];
    const int offset = (int)floor(row.offset) - radius + (int)get_global_id(0);
    const uint column = origin + offset;
    if (get_global_id(0) > 2 * radius || column >= columns)
        return;
    global float* cell = own_line(window, pitch, rows) + column;
    const float distance = offset - row.offset;
    const float beyond = fabs(distance) - half_widths[model * chirps + get_global_id(2)];
    const float fall = 1.0f / (beyond * beyond);
    const float excess = beyond > (distance < 0.0f ? row.flank_below : row.flank_above) + 0.01f
                             ? fmin(row.core, (row.skirt + row.shoulder * fall * fall) * fall)
                             : row.core;
    if (*cell > 0.0f)
        *cell = fmax((*cell + gamma_shape) / (1.0f + excess) - gamma_shape, 0.0f);
}

typedef struct {
    uint column;
    float level;
    uint first_row; // of its division's, in the list of rows
} DividedColumn;

// As Division::apply. A listed row has its powers and its fill. Range: (at least `count`, rows, chirps).
kernel void divide_cells(CELLS, global const DividedColumn* divided, uint count, global const float2* listed_rows) {
    if (get_global_id(0) >= count || divided[get_global_id(0)].column >= columns)
        return;
    const DividedColumn own = divided[get_global_id(0)];
    const float2 row = listed_rows[own.first_row + get_global_id(1)];
    global float* cell = own_line(window, pitch, rows) + own.column;
    if (*cell != 0.0f)
        *cell = (*cell + row.x) / (own.level + row.y * (1.0f - own.level)) - row.x;
}
