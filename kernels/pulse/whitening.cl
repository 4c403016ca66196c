// Transforms and whitens a long series. whitening.hpp, in pipeline/stages/fold, describes the method. The host defines:
//   GROUP        work-items in a group
//   SAMPLED      powers of a window whose median is the first guess at its level
//   LINE_RATIO   over the level, beyond which a power is a line
//   KEPT_MEAN    of the noise's powers under that

#define AT_ONCE 16 // loads of one work-item, since a single group reads the widest window

typedef struct {
    uint first;
    uint end;
} Window;

typedef struct {
    uint first;
    uint end;
    float gain;
    float slope;
} GainRamp;

// The last step of a transform by decimation in time, whose radix is `streams`.
//   parts  [stream][length / 2 + 1], the transforms of every `streams`th sample
//   turn   2^64 / (streams length)
kernel void join_streams(global const float2* parts, uint streams, uint length, ulong turn, float scale,
                         global float2* spectrum) {
    const uint bin = get_global_id(0);
    if (bin >= streams * (length / 2))
        return;
    const uint alias = bin & (length - 1);
    const bool is_mirrored = alias > length / 2;
    const float2 mirror = (float2)(1.0f, is_mirrored ? -1.0f : 1.0f);
    parts += is_mirrored ? length - alias : alias;
    float2 sum = 0.0f;
    for (uint stream = 0; stream < streams; ++stream)
        sum = add_product(sum, phasor((uint)(-turn * stream * bin >> 32)), parts[stream * (length / 2 + 1)] * mirror);
    spectrum[bin] = bin == 0 ? (float2)(0.0f) : sum * scale;
}

// A work-group measures the mean power of one window, without its lines.
kernel void measure_windows(global const float2* spectrum, global const Window* windows, global float* levels) {
    local float sample[SAMPLED];
    local float middle[2];
    local float totals[GROUP];
    local uint counts[GROUP];
    const uint item = get_local_id(0);
    const Window window = windows[get_group_id(0)];
    const uint width = window.end - window.first;
    const uint sampled = min(width, (uint)SAMPLED);
    spectrum += window.first;

    for (uint i = item; i < sampled; i += GROUP)
        sample[i] = power_of(spectrum[(ulong)i * width / sampled]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = item; i < sampled; i += GROUP) {
        uint rank = 0;
        for (uint other = 0; other < sampled; ++other)
            rank += sample[other] < sample[i] || (sample[other] == sample[i] && other < i) ? 1 : 0;
        if (rank == (sampled - 1) / 2)
            middle[0] = sample[i];
        if (rank == sampled / 2)
            middle[1] = sample[i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    float level = (middle[0] / 2 + middle[1] / 2) / M_LN2_F;
    for (uint round = 0; round < 2; ++round) {
        float total = 0.0f;
        uint count = 0;
        for (uint first = item; first < width; first += AT_ONCE * GROUP) {
            float2 bins[AT_ONCE];
#pragma unroll
            for (uint j = 0; j < AT_ONCE; ++j)
                bins[j] = spectrum[min(first + j * GROUP, width - 1)];
#pragma unroll
            for (uint j = 0; j < AT_ONCE; ++j) {
                const bool counts_too = (first + j * GROUP < width) & (power_of(bins[j]) <= LINE_RATIO * level);
                total += counts_too ? power_of(bins[j]) : 0.0f;
                count += counts_too ? 1 : 0;
            }
        }
        totals[item] = total;
        counts[item] = count;
        barrier(CLK_LOCAL_MEM_FENCE);
        total = 0.0f;
        count = 0;
        for (uint other = 0; other < GROUP; ++other) {
            total += totals[other];
            count += counts[other];
        }
        level = total / max(count, 1u) / KEPT_MEAN;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (item == 0)
        levels[get_group_id(0)] = level;
}

// A work-group applies one ramp.
kernel void apply_ramps(global const GainRamp* ramps, global float2* spectrum) {
    const GainRamp ramp = ramps[get_group_id(0)];
    for (uint i = get_local_id(0); i < ramp.end - ramp.first; i += GROUP)
        spectrum[ramp.first + i] *= multiply_add(ramp.slope, i, ramp.gain);
}
