// Finishes the cosine transform of a power spectrum, and scores its highest square.
//
// The spectrum was put in cosine order (even bins rising, then odd bins falling) and read as half as many complex
// numbers, whose FFT is z. Bins d and -d of z give bin d of the FFTs of the even and of the odd values. Those give the
// cosine transform at two delays, d and delays - d.

// A group takes one frame.
GROUP_KERNEL(GROUP_ITEMS) void score_autocorrelations(Batch batch, global float* scores, global const float2* z) {
    local float2 partials[GROUP_ITEMS]; // the sum of the squares, and the highest
    const uint id = get_local_id(0);
    const uint delays = batch.bins / 2;
    const uint phase_step = 0x40000000u / batch.bins;
    z += get_group_id(0) * delays;

    float2 partial = 0.0f;
#pragma unroll 8
    for (uint d = 1 + id; d <= delays / 2; d += GROUP_ITEMS) {
        const float2 a = z[d];
        const float2 b = z[delays - d] * (float2)(1.0f, -1.0f);
        const float2 turn = phasor(0 - d * phase_step);
        const float2 twice = product(turn, turn);
        const float2 even = product(turn, a + b);
        const float2 odd = product(product(turn, product(twice, twice)), times_minus_i(a - b));
        const float low = 0.5f * (even.x + odd.x);
        const float high = d < delays / 2 ? 0.5f * M_SQRT1_2_F * (even.x - odd.x - even.y + odd.y) : 0.0f;
        partial = (float2)(partial.x + low * low + high * high, fmax(partial.y, fmax(low * low, high * high)));
    }

    partials[id] = partial;
    for (uint others = GROUP_ITEMS / 2; others > 0; others /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < others)
            partials[id] =
                (float2)(partials[id].x + partials[id + others].x, fmax(partials[id].y, partials[id + others].y));
    }
    if (id == 0) {
        const float undelayed = z[0].x + z[0].y;
        raise_score(scores, AUTOCORR_COLUMN, batch.first_slot + get_group_id(0) / batch.frames,
                    partials[0].y * batch.bins / (partials[0].x + undelayed * undelayed));
    }
    end_together();
}
