// Conditioning stored spectra for the pulse search. pipeline/stages/condition/spectra_values.hpp describes each step.
// `values` is [sample][channel], with NaN for a blank. `given` starts with the means and the gains of a Scaling.
// It follows stored_value.cl. The host defines:
//   GROUP           work-items in a group
//   STRIPS, PARTS, LOUDNESS_BLOCK, ALLAN_CLIP   as it has them
//   ALLAN_SEGMENTS  no more pairs than this fit at the longest scale
//   ALLAN_SCALES    the most scales

#pragma OPENCL FP_CONTRACT OFF // so that the values stay those of the host

INLINE float scaled(float value, global const float* given, uint channels, uint c) {
    return isfinite(value) ? (value - given[c]) * given[channels + c] : 0.0f;
}

// A work-item for each channel and block of spectra. `places` has the index of each channel's first value.
kernel void unpack_values(global float* values, uint channels, uint samples, global const uchar* bytes,
                          global const uint* places, uint bins, uint zero_is_missing) {
    const uint c = get_global_id(0);
    const uint first = get_global_id(1) * LOUDNESS_BLOCK;
    for (uint sample = first; c < channels && sample < min(first + LOUDNESS_BLOCK, samples); ++sample) {
        const float value = stored_value(bytes, places[c] + sample * bins);
        values[sample * channels + c] = zero_is_missing && value == 0.0f ? NAN : value;
    }
}

// A work-item for each channel and piece.
kernel void sum_pieces(global const float* values, uint channels, uint samples, uint first_sample, uint pieces,
                       global float* summary) {
    const uint c = get_global_id(0);
    const uint piece = get_global_id(1);
    if (c >= channels)
        return;
    float origin = 0.0f;
    float count = 0.0f;
    float sum = 0.0f;
    float squares = 0.0f;
    const uint end = first_sample + samples * (piece + 1) / pieces;
#pragma unroll 16
    for (uint sample = first_sample + samples * piece / pieces; sample < end; ++sample) {
        const float value = values[sample * channels + c];
        origin = count == 0.0f && isfinite(value) ? value : origin;
        const float distance = isfinite(value) ? value - origin : 0.0f;
        count += isfinite(value) ? 1.0f : 0.0f;
        sum += distance;
        squares += distance * distance;
    }
    global float* const own = summary + piece * 4 * channels + c;
    own[0] = origin;
    own[channels] = count;
    own[2 * channels] = sum;
    own[3 * channels] = squares;
}

#define ALLAN_CHANNELS (GROUP / ALLAN_SEGMENTS)

// A work-group for every few channels. Each work-item takes one channel through one pair of the longest scale.
kernel void sum_differences(global const float* values, uint channels, uint samples, global const float* given,
                            uint scales, global float* summary) {
    local float sizes[ALLAN_SCALES][GROUP];
    local float waiting[ALLAN_SCALES + 1][GROUP]; // the first block of each scale's pair
    const uint item = get_local_id(0);
    const uint segment = item / ALLAN_CHANNELS;
    const uint place = get_group_id(0) * ALLAN_CHANNELS + item % ALLAN_CHANNELS;
    const uint c = min(place, channels - 1);
    const float mean = given[c];
    const float gain = given[channels + c];
    for (uint scale = 0; scale < scales; ++scale)
        sizes[scale][item] = 0.0f;
    for (uint block = segment << scales; block < min((segment + 1) << scales, samples / 4); ++block) {
        global const float* const own = values + 4 * block * channels + c;
        float sum = (own[0] - mean) + (own[channels] - mean) + (own[2 * channels] - mean) + (own[3 * channels] - mean);
        uint scale = 0;
        for (; scale < scales && (block >> scale & 1); ++scale) {
            const float size = fabs(sum - waiting[scale][item]) * gain * rsqrt((float)(8 << scale));
            sizes[scale][item] += size >= 0.0f ? fmin(size, ALLAN_CLIP) : 0.0f;
            sum += waiting[scale][item];
        }
        waiting[scale][item] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (segment < scales && place < channels) { // the work-item now has the scale of that number
        float total = 0.0f;
        for (uint other = item % ALLAN_CHANNELS; other < GROUP; other += ALLAN_CHANNELS)
            total += sizes[segment][other];
        summary[segment * channels + c] = total;
    }
    end_together();
}

#define PART_CELLS (STRIPS / PARTS * LOUDNESS_BLOCK)

// A work-group for each block and part of the band, whose cells are each one spectrum of one strip.
kernel void survey(global const float* values, uint channels, uint samples, global const float* given,
                   global float* summary) {
    local float squares[3][PART_CELLS];
    const uint item = get_local_id(0);
    const uint block = get_group_id(0) / PARTS;
    for (uint index = item; index < PART_CELLS; index += GROUP) {
        const uint sample = block * LOUDNESS_BLOCK + index % LOUDNESS_BLOCK;
        const uint strip = get_group_id(0) % PARTS * (STRIPS / PARTS) + index / LOUDNESS_BLOCK;
        float cell = 0.0f;
        float changes = 0.0f;
        float lows = 0.0f;
        float count = 0.0f;
        for (uint c = channels * strip / STRIPS; sample < samples && c < channels * (strip + 1) / STRIPS; ++c) {
            const float value = scaled(values[sample * channels + c], given, channels, c);
            const float previous = sample > 0 ? scaled(values[(sample - 1) * channels + c], given, channels, c) : 0.0f;
            const float live = value * previous != 0.0f ? 1.0f : 0.0f;
            cell += value;
            changes += live * (value - previous) * (value - previous);
            lows += fmin(value, 0.0f) * value;
            count += live;
        }
        if (sample < samples)
            summary[strip * samples + sample] = cell;
        squares[0][index] = changes;
        squares[1][index] = lows;
        squares[2][index] = count;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < 3 && block < samples / LOUDNESS_BLOCK) {
        float total = 0.0f;
        for (uint i = 0; i < PART_CELLS; ++i)
            total += squares[item][i];
        summary[STRIPS * samples + 3 * get_group_id(0) + item] = total;
    }
    end_together();
}

// A work-item for each channel. The signal follows the scaling in `given`.
kernel void project(global const float* values, uint channels, uint samples, global const float* given, float most,
                    global float* summary) {
    const uint c = get_global_id(0);
    if (c >= channels)
        return;
    float products = 0.0f;
    float squares = 0.0f;
#pragma unroll 16
    for (uint sample = 0; sample < samples; ++sample) {
        const float signal = given[2 * channels + sample];
        const float value = scaled(values[sample * channels + c], given, channels, c);
        products += clamp(value, -most, most) * signal;
        squares += value != 0.0f ? signal * signal : 0.0f;
    }
    summary[c] = products;
    summary[channels + c] = squares;
}

// A work-item for each channel and block of spectra. `given` has the amounts, and then the signal.
kernel void subtract(global float* values, uint channels, uint samples, global const float* given) {
    const uint c = get_global_id(0);
    const uint first = get_global_id(1) * LOUDNESS_BLOCK;
    for (uint sample = first; c < channels && sample < min(first + LOUDNESS_BLOCK, samples); ++sample)
        values[sample * channels + c] -= given[c] * given[channels + sample];
}

typedef struct {
    uint first_sample;
    uint end_sample;
    uint first_channel;
    uint end_channel;
    float factor;
} Patch;

// A work-group for each patch. The levels follow the scaling in `given`.
kernel void rescale(global float* values, uint channels, uint samples, global const float* given,
                    global const Patch* patches) {
    const Patch patch = patches[get_group_id(0)];
    for (uint c = patch.first_channel + get_local_id(0); c < patch.end_channel; c += GROUP)
        for (uint sample = patch.first_sample; given[channels + c] != 0.0f && sample < patch.end_sample; ++sample) {
            global float* const value = values + sample * channels + c;
            *value = given[2 * channels + c] + (*value - given[c]) * given[channels + c] * patch.factor;
        }
}

#define TILE 32

// A work-group transposes each tile of the `count` spectra from `first_sample` on.
kernel void write_power(global const float* values, uint channels, uint samples, global const float* given,
                        uint first_sample, uint count, global float* power, uint pitch) {
    local float tile[TILE][TILE + 1];
    const uint across = (channels + TILE - 1) / TILE;
    const uint first_channel = get_group_id(0) % across * TILE;
    const uint first = get_group_id(0) / across * TILE;
    const uint column = get_local_id(0) % TILE;
    const uint c = min(first_channel + column, channels - 1);
    for (uint row = get_local_id(0) / TILE; row < TILE; row += GROUP / TILE)
        tile[row][column] =
            scaled(values[(first_sample + min(first + row, count - 1)) * channels + c], given, channels, c);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint row = get_local_id(0) / TILE; row < TILE; row += GROUP / TILE)
        if (first_channel + row < channels && first + column < count)
            power[(first_channel + row) * pitch + first + column] = tile[column][row];
    end_together();
}
