// Sums of short power spectra, straight from packed voltages, as pipeline/stages/condition/voltage_meter.hpp describes.
// A team of work-items takes one slab of one stream, and keeps its sums in registers. It follows voltages.cl.
// The host defines:
//   BINS        of a segment of BLOCK values, or 1 for the sum of its squares
//   FOR_NOISE   1 to apply the window, and to write each segment's total

#define OWN_BINS (BINS == 1 ? 1 : BINS / ITEMS) // of a work-item

// sums: [stream][BINS][slab]. totals: [stream][segment].
TEAM_KERNEL void sum_spectra(global const Stored* samples, uint value_step, global const Stream* streams,
                             global const float* factors, global const float* window, global const float2* twiddles,
                             uint segments, uint slab_segments, uint slabs, uint teams, global float* sums,
                             global float* totals) {
    DECLARE_CELLS(LOCAL_BYTES);
    local float item_totals[GROUP_ITEMS];
    const Place at = input_place(get_group_id(0));
    // Teams and segments beyond the last repeat it, because they must reach the barriers.
    const uint team = min(at.task, teams - 1);
    const uint index = team / slabs;
    const Stream stream = streams[index];
    const Frame all = {samples};

    float own[OWN_BINS];
#pragma unroll
    for (uint j = 0; j < OWN_BINS; ++j)
        own[j] = 0.0f;
    for (uint i = 0; i < slab_segments; ++i) {
        const uint segment = team % slabs * slab_segments + i;
        const uint first = min(segment, segments - 1) * BLOCK + at.item;
        float2 v[POINTS];
#pragma unroll
        for (uint j = 0; j < POINTS; ++j)
            v[j] = decode(all, stream.first_value + (size_t)(first + j * ITEMS) * value_step) *
                   (FOR_NOISE ? window[at.item + j * ITEMS] : 1.0f);
        if (stream.first_factor >= 0) {
#pragma unroll
            for (uint j = 0; j < POINTS; ++j)
                v[j] = with_factor(v[j], stream, factors, first + j * ITEMS);
        }
#if BINS > 1
        block_fft(v, cells, twiddles, at, at);
#endif
        float total = 0.0f;
#pragma unroll
        for (uint j = 0; j < (BINS == 1 ? POINTS : OWN_BINS); ++j) {
            const float power = segment < segments ? power_of(v[j]) : 0.0f;
            own[j % OWN_BINS] += power;
            total += power;
        }
#if FOR_NOISE
        item_totals[get_local_id(0)] = total;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (at.item == 0 && segment < segments && at.task < teams) {
            for (uint item = 1; item < ITEMS; ++item)
                total += item_totals[get_local_id(0) + item];
            totals[(size_t)index * segments + segment] = total;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
    }
    if (at.task < teams) {
#pragma unroll
        for (uint j = 0; j < OWN_BINS; ++j)
            sums[((size_t)index * BINS + at.item + j * ITEMS) * slabs + team % slabs] = own[j];
    }
    end_together();
}
