// Turns spectra into the cells of a PowerWindow. The noise's level is measured as measure_level() does it, in
// pipeline/stages/noise/local_noise.cpp. The host defines LOUDNESS_PLACES.
//
// spectra: [frame][even or odd columns][stream][size], in the FFT's order. A channel's bin b lies at first_bin + b.
// Levels are [frame][stream][block].

#define BLOCK_ITEMS 32
#define MOST_BLOCK_BINS 512
#define MOST_RATIO 1e15f
#define MEDIAN_BLOCKS 5

INLINE float power_at(global const float2* spectra, uint size, uint streams, uint frame, uint stream, uint first_bin,
                      uint column) {
    return power_of(spectra[((size_t)(2 * frame + column % 2) * streams + stream) * size +
                            ((first_bin + column / 2) & (size - 1))]);
}

INLINE float2 group_sum(local float2* parts, float2 part) {
    barrier(CLK_LOCAL_MEM_FENCE);
    parts[get_local_id(0)] = part;
    barrier(CLK_LOCAL_MEM_FENCE);
    float2 sum = 0.0f;
    for (uint i = 0; i < BLOCK_ITEMS; ++i)
        sum += parts[i];
    return sum;
}

// Gives the logarithm of each block's level. Range: (blocks BLOCK_ITEMS, streams, frames).
kernel __attribute__((reqd_work_group_size(BLOCK_ITEMS, 1, 1))) void
measure_blocks(global const float2* spectra, uint size, uint first_bin, uint block_bins, float first_guess,
               float kept_below, float lost_above, float kept_to_all, global float* block_logs) {
    local float powers[2 * MOST_BLOCK_BINS];
    local float2 parts[BLOCK_ITEMS];
    const uint streams = get_global_size(1);
    const uint columns = 2 * block_bins;

    float2 sums = 0.0f; // of some values, and how many they are
#pragma unroll 4
    for (uint i = get_local_id(0); i < block_bins; i += BLOCK_ITEMS) {
        for (uint odd = 0; odd < 2; ++odd)
            powers[i + odd * block_bins] = power_at(spectra, size, streams, get_global_id(2), get_global_id(1),
                                                    first_bin, get_group_id(0) * columns + 2 * i + odd);
        const float higher = fmax(powers[i], powers[i + block_bins]);
        sums += (float2)((float)as_uint(higher), higher != 0.0f ? 1.0f : 0.0f);
    }
    sums = group_sum(parts, sums);
    float level = first_guess * as_float((uint)(sums.x / fmax(sums.y, 1.0f)));

    const float top = lost_above / (lost_above - kept_below);
#pragma unroll
    for (uint round = 0; round < 3; ++round) {
        const float scale = 1.0f / (fmax(level, LEAST_LIVE_LEVEL) * (lost_above - kept_below));
        sums = 0.0f;
        for (uint i = get_local_id(0); i < columns; i += BLOCK_ITEMS) {
            const float share = clamp(top - powers[i] * scale, 0.0f, 1.0f);
            sums += (float2)(share * powers[i], share);
        }
        sums = group_sum(parts, sums);
        level = sums.y > 0.0f ? sums.x / sums.y * kept_to_all : 0.0f;
    }
    if (get_local_id(0) == 0)
        block_logs[(get_global_id(2) * streams + get_global_id(1)) * get_num_groups(0) + get_group_id(0)] =
            log(fmax(level, LEAST_LIVE_LEVEL / 16));
    end_together();
}

INLINE float short_median(float* values, uint count) {
    for (uint next = 1; next < count; ++next)
        for (uint i = 0; i < next; ++i) {
            const float low = fmin(values[i], values[next]);
            values[next] = fmax(values[i], values[next]);
            values[i] = low;
        }
    return values[count / 2] / 2 + values[(count - 1) / 2] / 2;
}

// As Estimate::belief(), for a value that exceeds the expected one by `excess`.
INLINE float belief(float excess, float error) {
    return clamp((excess / error - 3.0f) / 1.5f, 0.0f, 1.0f);
}

// As smooth_blocks() with dips, where a block's logarithm errs by `error`.
// Range: at least `count`, the blocks of all frames and streams.
kernel void take_medians(global const float* block_logs, uint blocks, uint count, float error, global float* logs) {
    const uint id = get_global_id(0);
    if (id >= count)
        return;
    const uint size = min(blocks, (uint)MEDIAN_BLOCKS);
    const uint block = id % blocks;
    const uint place = block - min(block - min(block, size / 2), blocks - size); // in the window
    global const float* window = block_logs + id - place;
    float near[MEDIAN_BLOCKS];
    for (uint i = 0; i < size; ++i)
        near[i] = window[i];
    float median = short_median(near, size);
    if (2 * place + 1 != size) {
        for (uint i = 0; i + 1 < size; ++i)
            near[i] = window[i + 1] - window[i];
        const float slope = short_median(near, size - 1);
        for (uint i = 0; i < size; ++i)
            near[i] = window[i] - slope * ((float)i - (float)place);
        const float continued = short_median(near, size);
        const float kept = clamp(window[place], fmin(median, continued), fmax(median, continued));
        median = kept + belief(fabs(window[place] - kept), error) * (continued - kept);
    }
    const float dip = median - window[place];
    logs[id] = median - dip * belief(dip, error);
}

// The rise from `block` to the next one in a `way` of 1 or -1; 0 for a fall.
INLINE float rise_from(global const float* logs, int block, int blocks, int way) {
    return min(block, block + way) >= 0 && max(block, block + way) < blocks
               ? fmax(logs[block + way] - logs[block], 0.0f)
               : 0.0f;
}

// How far that rise is believed to be a step.
INLINE float step_from(global const float* logs, int block, int blocks, int way, float error) {
    float near[5];
    for (int i = 0; i < 5; ++i)
        near[i] = rise_from(logs, block + (i - 2) * way, blocks, way);
    const float rise = near[2];
    return belief(rise - short_median(near, 5), error);
}

INLINE float raise_towards(global const float* logs, int block, int blocks, int way, float error) {
    const float rise = rise_from(logs, block, blocks, way);
    return fmax(step_from(logs, block, blocks, way, error) * (rise + rise_from(logs, block + way, blocks, way)),
                step_from(logs, block - way, blocks, way, error) * rise);
}

// As the function of this name, and then from logarithms to levels. Range: as take_medians.
kernel void raise_at_steps(global const float* logs, uint blocks, uint count, float error, global float* levels) {
    const uint id = get_global_id(0);
    if (id >= count)
        return;
    const int block = id % blocks;
    levels[id] = exp(logs[id] + fmax(raise_towards(logs + id - block, block, blocks, -1, error),
                                     raise_towards(logs + id - block, block, blocks, 1, error)));
}

// Between which two blocks' middles a column lies, and how far along.
typedef struct {
    uint from;
    uint to;
    float fraction;
} Between;

INLINE Between between(int column, uint block_bins, uint blocks) {
    const int place = column - block_bins; // from the first block's middle
    const uint from = max(place, 0) >> (32 - clz(block_bins));
    const Between found = {from, place < 0 ? 0 : min(from + 1, blocks - 1),
                           ((place & (2 * block_bins - 1)) + 0.5f) / (2 * block_bins)};
    return found;
}

// Range: at least `count`, the spectra of all frames and streams.
kernel void take_loudness(global const float* levels, uint blocks, uint count, uint first, global float* loudness) {
    const uint id = get_global_id(0);
    if (id >= count)
        return;
    global const float* level = levels + (size_t)id * blocks;
    float some[LOUDNESS_PLACES];
    for (uint i = 0; i < LOUDNESS_PLACES; ++i)
        some[i] = level[(2 * i + 1) * blocks / (2 * LOUDNESS_PLACES)];
    loudness[first + id] = short_median(some, LOUDNESS_PLACES);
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

    const Between at = between(column, block_bins, blocks);
    global const uint* row = rows + 3 * (first_row + get_global_id(2));
    float sum = 0.0f;
    for (uint frame = max(row[1], first_frame) - first_frame; frame < min(row[2] - first_frame, frames); ++frame)
        for (uint stream = channel.first_stream; stream < channel.first_stream + polarizations; ++stream) {
            global const float* level = levels + (size_t)(frame * streams + stream) * blocks;
            const float power = power_at(spectra, size, streams, frame, stream, first_bin, column);
            const float here = mix(level[at.from], level[at.to], at.fraction);
            if (live[stream] && here >= LEAST_LIVE_LEVEL)
                sum += fmin(power / here, MOST_RATIO) - 1.0f;
        }
    window[(first_line + row[0]) * pitch + channel.origin + column] += sum;
}
