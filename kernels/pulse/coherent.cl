// Coherent dedispersion: the steps before and after the FFTs. pipeline/stages/dedisperse/filters.hpp explains the
// method. They work on a bank of `channels` channels from `first_channel` on, whose tasks are numbered as
// [filter][channel][frame]. It follows voltages.cl. The host defines the macros of device_arena.hpp, and:
//   BIN_CELLS   cells in a bin, where channels are split into subbands
//   REAL_PADDING  floats after a frame of real values

typedef struct {
    uint run;
    float parts[RUN_VALUES * (COMPLEX ? 2 : 1)];
} RunPatch;

// `place` counts the values of all frames.
INLINE void put_value(global float2* frames, size_t frame, size_t place, float2 value) {
    if (COMPLEX)
        frames[place] = value;
    else
        ((global float*)frames)[place + frame * REAL_PADDING] = value.x;
}

// A stream has `values` values, and its first frame starts at `start`, which may be negative.
// frames: [stream][frame][value]. Range: (a frame's values, frames, streams).
kernel void unpack_frames(global const Stored* samples, global const Stream* streams, global const float* factors,
                          uint value_step, int values, int start, int frame_step, global float2* frames) {
    const Frame all = {samples};
    const Stream stream = streams[get_global_id(2)];
    const int index = start + (int)get_global_id(1) * frame_step + (int)get_global_id(0);
    float2 value = 0.0f;
    if (index >= 0 && index < values / RUN_VALUES * RUN_VALUES) {
        value = decode(all, stream.first_value + (size_t)index * value_step);
        value = stream.first_factor >= 0 ? with_factor(value, stream, factors, index) : value;
    }
    const size_t frame = get_global_id(2) * get_global_size(1) + get_global_id(1);
    put_value(frames, frame, frame * get_global_size(0) + get_global_id(0), value);
}

// `frames` starts with run `first_run`. Range: at least count * RUN_VALUES.
kernel void patch_frames(global const RunPatch* patches, uint count, uint first_run, uint frame_values,
                         global float2* frames) {
    const uint i = get_global_id(0) % RUN_VALUES;
    global const RunPatch* const patch = patches + get_global_id(0) / RUN_VALUES;
    if (get_global_id(0) / RUN_VALUES >= count)
        return;
    const size_t place = (size_t)(patch->run - first_run) * RUN_VALUES + i;
    put_value(frames, place / frame_values, place, COMPLEX ? vload2(i, patch->parts) : (float2)(patch->parts[i], 0.0f));
}

// spectra: [channel][polarization][frame][spectrum_bins]. phases: [channel][size]. filtered:
// [task][polarization][size]. Range: (size, polarizations, tasks).
kernel void apply_filter(global const float2* spectra, uint spectrum_bins, uint first_bin, global const float* weights,
                         uint weight_bins, global const ulong* phases, global const ulong* dms, uint first_channel,
                         uint channels, uint frames, uint first_task, global float2* filtered) {
    const uint k = get_global_id(0);
    const uint size = get_global_size(0);
    const uint polarizations = get_global_size(1);
    const uint task = first_task + get_global_id(2);
    const uint channel = task / frames % channels;
    const size_t stream = channel * polarizations + get_global_id(1);

    const uint bin = (first_bin + k) & (size - 1);
    const uint weight_span = size >> (31 - clz(weight_bins));
    const uint nearest = (bin + weight_span / 2) >> (31 - clz(weight_span)) & (weight_bins - 1);
    const ulong phase = phases[(size_t)channel * size + k] * dms[task / frames / channels];
    const float weight = weights[(first_channel * polarizations + stream) * weight_bins + nearest];
    const float2 value = product(spectra[(stream * frames + task % frames) * spectrum_bins + bin], phasor(phase >> 32));
    filtered[(get_global_id(2) * polarizations + get_global_id(1)) * size + k] =
        weight > 0.0f ? weight * value : (float2)(0.0f);
}

// Of one sample, or of an even number.
INLINE float power_sum(global const float2* samples, uint count) {
    float sum = count == 1 ? power_of(*samples) : 0.0f;
    for (uint pair = 0; pair < count / 2; ++pair) {
        const float4 both = ((global const float4*)samples)[pair];
        sum += power_of(both.xy) + power_of(both.zw);
    }
    return sum;
}

// Sums the kept samples' powers into the intake, as Level describes. Range: (a frame's bins, tasks).
kernel void bin_powers(global const float2* filtered, uint size, uint polarizations, uint lead, uint bin,
                       uint frame_bins, global const float* gamma_shapes, uint all_channels, uint first_channel,
                       uint channels, uint frames, uint first_task, uint row_bins, ARENA) {
    const uint i = get_global_id(0);
    const uint task = first_task + get_global_id(1);
    if (i >= frame_bins)
        return;
    float sum = 0.0f;
    for (uint polarization = 0; polarization < polarizations; ++polarization)
        sum += power_sum(filtered + (get_global_id(1) * polarizations + polarization) * size + lead + i * bin, bin);
    const uint channel = first_channel + task / frames % channels;
    const uint row = task / frames / channels * all_channels + channel;
    AT(row * row_bins + task % frames * frame_bins, i) = gamma_shapes[channel] * (sum - bin);
}

// The same in two steps, for subbands. A subband has `cells` cells of `cell` filtered samples each, and they are stored
// as [task][subband][cell of a bin][bin], so that neighbouring work-items of the second step read neighbouring values.
INLINE uint cell_place(uint index, uint cells) {
    return index % BIN_CELLS * (cells / BIN_CELLS) + (index & (cells - 1)) / BIN_CELLS;
}

// Range: (subbands * cells, tasks).
kernel void cell_powers(global const float2* filtered, uint size, uint polarizations, uint cell, uint cells,
                        global float* powers) {
    const uint i = get_global_id(0);
    if (i >= size / cell)
        return;
    float sum = 0.0f;
    for (uint polarization = 0; polarization < polarizations; ++polarization)
        sum += power_sum(filtered + (get_global_id(1) * polarizations + polarization) * size + i * cell, cell);
    powers[get_global_id(1) * (size / cell) + (i & -cells) + cell_place(i, cells)] = sum;
}

// starts: [coherent DM][channel][subband]. Range: (a frame's bins, DMs that share a filter, tasks).
kernel void add_subbands(global const float* powers, uint subbands, uint cells, global const uint* starts, uint dms,
                         uint bin, uint frame_bins, global const float* gamma_shapes, uint all_channels,
                         uint first_channel, uint channels, uint frames, uint first_task, uint row_bins, ARENA) {
    const uint i = get_global_id(0);
    const uint task = first_task + get_global_id(2);
    const uint dm = task / frames / channels * get_global_size(1) + get_global_id(1);
    const uint channel = first_channel + task / frames % channels;
    if (i >= frame_bins || dm >= dms)
        return;
    const uint row = dm * all_channels + channel;
    float sum = 0.0f;
    for (uint subband = 0; subband < subbands; ++subband) {
        global const float* const own = powers + (get_global_id(2) * subbands + subband) * cells;
        const uint first = starts[row * subbands + subband] + i * BIN_CELLS;
        float part = 0.0f;
#pragma unroll
        for (uint j = 0; j < BIN_CELLS; ++j)
            part += own[cell_place(first + j, cells)];
        sum += part;
    }
    AT(row * row_bins + task % frames * frame_bins, i) = gamma_shapes[channel] * (sum * subbands - bin);
}
