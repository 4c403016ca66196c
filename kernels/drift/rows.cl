// Turns spectra into the cells of a PowerWindow. LevelRule in pipeline/stages/track_sum/row_maker.hpp explains how the
// noise levels are measured.
//
// spectra: [frame][even or odd columns][stream][size], in the FFT's order. A channel's bin b lies at first_bin + b.
// Levels are [frame][stream][block].

#define BLOCK_ITEMS 32
#define MOST_BLOCK_BINS 512
#define MOST_RATIO 1e15f

INLINE float power_at(global const float2* spectra, uint size, uint streams, uint frame, uint stream, uint first_bin,
                      uint column) {
    return power_of(spectra[((size_t)(2 * frame + column % 2) * streams + stream) * size +
                            ((first_bin + column / 2) & (size - 1))]);
}

INLINE float group_sum(local float* parts, float part) {
    barrier(CLK_LOCAL_MEM_FENCE);
    parts[get_local_id(0)] = part;
    barrier(CLK_LOCAL_MEM_FENCE);
    float sum = 0.0f;
    for (uint i = 0; i < BLOCK_ITEMS; ++i)
        sum += parts[i];
    return sum;
}

// Range: (blocks BLOCK_ITEMS, streams, frames).
kernel __attribute__((reqd_work_group_size(BLOCK_ITEMS, 1, 1))) void
measure_blocks(global const float2* spectra, uint size, uint first_bin, uint block_bins, float first_guess, float clip,
               float clipped_to_level, global float* block_levels) {
    local float powers[2 * MOST_BLOCK_BINS];
    local float parts[BLOCK_ITEMS];
    const uint streams = get_global_size(1);
    const uint columns = 2 * block_bins;

    float bits = 0.0f;
    float positive = 0.0f;
#pragma unroll 8
    for (uint i = get_local_id(0); i < columns; i += BLOCK_ITEMS) {
        const uint odd = i >= block_bins; // neighbouring work-items read neighbouring bins
        powers[i] = power_at(spectra, size, streams, get_global_id(2), get_global_id(1), first_bin,
                             get_group_id(0) * columns + 2 * (i - odd * block_bins) + odd);
        bits += (float)as_uint(powers[i]);
        positive += powers[i] != 0.0f ? 1.0f : 0.0f;
    }
    bits = group_sum(parts, bits);
    float level = first_guess * as_float((uint)(bits / fmax(group_sum(parts, positive), 1.0f)));

#pragma unroll
    for (uint round = 0; round < 2; ++round) {
        float sum = 0.0f;
        for (uint i = get_local_id(0); i < columns; i += BLOCK_ITEMS)
            sum += fmin(powers[i], clip * level);
        level = group_sum(parts, sum) * clipped_to_level / columns;
    }
    if (get_local_id(0) == 0)
        block_levels[(get_global_id(2) * streams + get_global_id(1)) * get_num_groups(0) + get_group_id(0)] = level;
    end_together();
}

INLINE float median_of_three(float a, float b, float c) {
    return fmax(fmin(a, b), fmin(fmax(a, b), c));
}

// Range: at least `count`, the blocks of all frames and streams.
kernel void take_medians(global const float* block_levels, uint blocks, uint count, global float* levels) {
    const uint id = get_global_id(0);
    if (id >= count)
        return;
    const int block = id % blocks;
    float near[5];
#pragma unroll
    for (int i = 0; i < 5; ++i)
        near[i] = block_levels[id - block + clamp(block + i - 2, 0, (int)blocks - 1)];
    // Neither the lowest nor the highest of any four is the median.
    levels[id] = median_of_three(near[4], fmax(fmin(near[0], near[1]), fmin(near[2], near[3])),
                                 fmin(fmax(near[0], near[1]), fmax(near[2], near[3])));
}

typedef struct {
    int first_stream;
    int origin; // of its bin 0 in the window
    int first;  // of the wanted columns, from there
    int end;
} Channel;

// Adds the spectra, which are of the listed frames from `first_frame` on.
// rows: [(line after `first_line`, first frame, end frame)].
// Range: (enough columns from `first_column` on, channels, rows from `first_row` on).
kernel void add_rows(global const float2* spectra, uint size, uint first_bin, uint streams, uint polarizations,
                     global const uchar* live, global const float* levels, uint block_bins, uint blocks,
                     global const Channel* channels, int first_column, global const uint* rows, uint first_row,
                     uint first_frame, uint frames, global float* window, uint first_line, ulong pitch) {
    const Channel channel = channels[get_global_id(1)];
    const int column = first_column + get_global_id(0);
    if (column < channel.first || column >= channel.end)
        return;

    const int place = column - block_bins; // from the first block's middle
    const uint from = max(place, 0) >> (32 - clz(block_bins));
    const uint to = place < 0 ? 0 : min(from + 1, blocks - 1);
    const float fraction = ((place & (2 * block_bins - 1)) + 0.5f) / (2 * block_bins);

    global const uint* row = rows + 3 * (first_row + get_global_id(2));
    float sum = 0.0f;
    for (uint frame = max(row[1], first_frame) - first_frame; frame < min(row[2] - first_frame, frames); ++frame)
        for (uint stream = channel.first_stream; stream < channel.first_stream + polarizations; ++stream) {
            global const float* level = levels + (size_t)(frame * streams + stream) * blocks;
            const float power = power_at(spectra, size, streams, frame, stream, first_bin, column);
            if (live[stream] && isnormal(level[from]) && isnormal(level[to]))
                sum += fmin(power / mix(level[from], level[to], fraction), MOST_RATIO) - 1.0f;
        }
    window[(first_line + row[0]) * pitch + channel.origin + column] += sum;
}
