// Finishes the cosine transform of a power spectrum, and scores its highest square. The host defines:
//   COSINE_ITEMS  work-items in a group, a power of two
//
// The spectrum was put in cosine order and read as DELAYS complex numbers, whose FFT is z. Bins d and DELAYS - d of z
// hold bin d of the even and of the odd values' FFTs, and those give the cosine transform at both delays.

#define DELAYS (BINS / 2)

// A group takes one frame.
GROUP_KERNEL(COSINE_ITEMS) void score_autocorrelations(global const float2* z, global float* scores, uint first_slot) {
    local float2 shares[COSINE_ITEMS]; // the sum of the squares, and the highest
    const uint id = get_local_id(0);
    z += get_group_id(0) * DELAYS;

    float2 share = 0.0f;
#pragma unroll 4
    for (uint d = 1 + id; d <= DELAYS / 2; d += COSINE_ITEMS) {
        const float2 a = z[d];
        const float2 b = z[DELAYS - d] * (float2)(1.0f, -1.0f);
        const float2 turn = phasor(0 - d * (0x40000000u / BINS));
        const float2 twice = product(turn, turn);
        const float2 even = product(turn, a + b);
        const float2 odd = product(product(turn, product(twice, twice)), times_minus_i(a - b));
        const float low = 0.5f * (even.x + odd.x);
        const float high = d < DELAYS / 2 ? 0.5f * M_SQRT1_2_F * (even.x - odd.x - even.y + odd.y) : 0.0f;
        share = (float2)(share.x + low * low + high * high, fmax(share.y, fmax(low * low, high * high)));
    }

    shares[id] = share;
    for (uint others = COSINE_ITEMS / 2; others > 0; others /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < others)
            shares[id] = (float2)(shares[id].x + shares[id + others].x, fmax(shares[id].y, shares[id + others].y));
    }
    if (id == 0) {
        const float undelayed = z[0].x + z[0].y;
        raise_score(scores, AUTOCORR_COLUMN, first_slot + get_group_id(0) / FRAMES,
                    shares[0].y * BINS / (shares[0].x + undelayed * undelayed));
    }
    end_together();
}
