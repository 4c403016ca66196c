// Fits the beam to each bin's power over time. The host defines:
//   FIT_ITEMS, FIT_BINS        work-items and bins in a group
//   FIT_POINTS                 in a bin's profile
//   HALF_WIDTH, MARGIN, CORE_SUM, SCORE_OFFSET   as in the host's Beam
//   BEAM                       by distance from the centre, the beam's shape and its root
//   POWER_THRESH, PEAK_THRESH, CHI_THRESH, NULL_THRESH   the unit's thresholds
//   LOG_GAMMAS                 ln Gamma((FIT_POINTS - 1) / 2) - ln Gamma((FIT_POINTS - 2) / 2)

#define RUN (FRAMES / FIT_POINTS)

constant float2 beam[] = {BEAM};

typedef struct {
    float mean; // away from the beam
    float height;
} Fit;

// A profile's points are FIT_BINS apart.
INLINE Fit fit_at(local const float* profile, float total, int center) {
    float near = 0.0f;
    float core = 0.0f;
    float core_shape = 0.0f;
    int outside = FIT_POINTS;
#pragma unroll
    for (int d = -2 * HALF_WIDTH; d <= 2 * HALF_WIDTH; ++d) {
        if (center + d >= 0 && center + d < FIT_POINTS) {
            const float power = profile[(center + d) * FIT_BINS];
            near += power;
            --outside;
            if (d >= -HALF_WIDTH && d <= HALF_WIDTH) {
                core = multiply_add(power, beam[d < 0 ? -d : d].x, core);
                core_shape += beam[d < 0 ? -d : d].x;
            }
        }
    }
    const float mean = (total - near) * (1.0f / outside);
    const Fit fit = {mean, (core - mean * core_shape) * (1.0f / CORE_SUM)};
    return fit;
}

// ln Q(shape, x) + ln Gamma(shape), at the x that a reduced chi-square stands for.
INLINE float log_tail(const float shape, float misfit) {
    const float x = fmax(misfit * (FIT_POINTS / 2), shape + 1.0f);
    const float inverse = 1.0f / x;
    float series = 1.0f;
#pragma unroll
    for (int k = (int)shape; k > 0; --k)
        series = multiply_add(series * inverse, shape - k, 1.0f);
    return (shape - 1.0f) * log(x) - x + log(series);
}

// Returns the score. `roots` is the root of the beam's shape at each point.
INLINE float judge(local const float* profile, local const float* roots, Fit fit, bool* reported) {
    const float weight = 1.0f / fit.mean;
    const float root_height = sqrt(fit.height * weight);
    float2 misfits = 0.0f; // of the beam, and of a constant
#pragma unroll 16
    for (uint i = 0; i < FIT_POINTS; ++i) {
        const float root = root_height * roots[i];
        const float excess = multiply_add(profile[i * FIT_BINS], weight, -1.0f);
        const float2 residuals = (float2)(multiply_add(-root, root, excess), excess);
        misfits += residuals * residuals * native_recip(multiply_add(2.0f, root, 1.0f));
    }
    misfits *= (float)RUN / FIT_POINTS;
    if (!(misfits.x <= CHI_THRESH * (1.0f + SLACK)))
        return 0.0f;
    *reported |= fit.height * weight >= PEAK_THRESH * (1.0f - SLACK) && misfits.y >= NULL_THRESH * (1.0f - SLACK);
    return SCORE_OFFSET + LOG_GAMMAS + log_tail((FIT_POINTS - 2) / 2.0f, misfits.x) -
           log_tail((FIT_POINTS - 1) / 2.0f, misfits.y);
}

// Few centres are high enough to be judged, and those come in clumps. So they go into a list that all work-items share.
GROUP_KERNEL(FIT_ITEMS) void score_gaussians(global const float* powers, global float* scores, uint first_slot) {
    local float profiles[FIT_POINTS * FIT_BINS];
    local float totals[FIT_BINS];
    local float roots[2 * FIT_POINTS]; // centred on the middle
    local ushort list[FIT_POINTS * FIT_BINS];
    local uint listed;
    local uint best;

    const uint id = get_local_id(0);
    const uint pair = get_group_id(0) / (BINS / FIT_BINS);
    const uint first_bin = get_group_id(0) % (BINS / FIT_BINS) * FIT_BINS;
    powers += (size_t)pair * FRAMES * BINS + first_bin + id % FIT_BINS;

    if (id == 0)
        listed = best = 0;
    for (uint i = id; i < 2 * FIT_POINTS; i += FIT_ITEMS)
        roots[i] = beam[abs((int)i - FIT_POINTS)].y;
#pragma unroll 16
    for (uint point = id / FIT_BINS; point < FIT_POINTS; point += FIT_ITEMS / FIT_BINS) {
        float sum = 0.0f;
#pragma unroll 8
        for (uint frame = 0; frame < RUN; ++frame)
            sum += powers[(point * RUN + frame) * BINS];
        profiles[point * FIT_BINS + id % FIT_BINS] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    if (id < FIT_BINS && first_bin + id > 0) {
        float total = 0.0f;
        float top = 0.0f;
#pragma unroll
        for (uint point = 0; point < FIT_POINTS; ++point) {
            total += profiles[point * FIT_BINS + id];
            top = fmax(top, profiles[point * FIT_BINS + id]);
        }
        ulong high = 0;
        if (top > total * (POWER_THRESH * (1.0f - SLACK) / FIT_POINTS)) {
#pragma unroll
            for (int center = MARGIN; center < FIT_POINTS - MARGIN; ++center) {
                const Fit fit = fit_at(profiles + id, total, center);
                high |= (ulong)(fit.height > fit.mean * (PEAK_THRESH * (1.0f - SLACK) / 3.0f)) << center;
            }
        }
        totals[id] = total;
        for (uint at = high ? atomic_add(&listed, (uint)popcount(high)) : 0; high; high &= high - 1)
            list[at++] = (ushort)(popcount(~high & (high - 1)) * FIT_BINS + id);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    float score = 0.0f;
    bool reported = false;
    for (uint entry = id; entry < listed; entry += FIT_ITEMS) {
        const uint bin = list[entry] % FIT_BINS;
        const int center = list[entry] / FIT_BINS;
        const Fit fit = fit_at(profiles + bin, totals[bin], center);
        score = fmax(score, judge(profiles + bin, roots + FIT_POINTS - center, fit, &reported));
    }
    if (score > 0.0f)
        atomic_max(&best, as_uint(score));
    if (reported)
        raise_score(scores, GAUSSIAN_REPORTED_COLUMN, first_slot + pair, 1.0f);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id == 0)
        raise_score(scores, GAUSSIAN_COLUMN, first_slot + pair, as_float(best));
    end_together();
}
