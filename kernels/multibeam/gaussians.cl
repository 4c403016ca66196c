// Fits the beam to each bin's profile, its power over time, as pipeline/setiathome/gaussians.cpp does. The host
// defines:
//   FIT_ITEMS   work-items in a group; a group takes as many bins, or all bins if there are fewer
//   POINTS      points in a profile
//   HALF_WIDTH  half the beam's width, in points

typedef struct {
    ulong centers;   // a bit for each centre that is tried
    float sharpness; // the beam's shape is exp(-sharpness distance^2)
    float power_thresh;
    float peak_thresh;
    float chi_thresh;
    float null_thresh;
    float score_offset;
} Fitting;

typedef struct {
    float mean; // away from the beam
    float height;
} Fit;

// A profile's points are FIT_ITEMS apart. `core` is the beam's shape by distance, scaled to add up to 1.
INLINE Fit fit_at(local const float* profile, float total, const float* core, int center) {
    float near = 0.0f;
    float weighted = 0.0f;
    float weights = 1.0f;
    int outside = POINTS;
#pragma unroll
    for (int d = -2 * HALF_WIDTH; d <= 2 * HALF_WIDTH; ++d) {
        const int distance = d < 0 ? -d : d;
        if (center + d >= 0 && center + d < POINTS) {
            const float power = profile[(center + d) * FIT_ITEMS];
            near += power;
            --outside;
            if (distance <= HALF_WIDTH)
                weighted = multiply_add(power, core[distance], weighted);
        } else if (distance <= HALF_WIDTH) {
            weights -= core[distance];
        }
    }
    const float mean = (total - near) * (1.0f / outside);
    const Fit fit = {mean, multiply_add(-mean, weights, weighted)};
    return fit;
}

// ln Q(shape, x) + ln Gamma(shape), at the x that a reduced chi-square stands for.
INLINE float log_tail(const float shape, float chi_square) {
    const float x = fmax(chi_square * (POINTS / 2), shape + 1.0f);
    const float inverse = 1.0f / x;
    float series = 1.0f;
#pragma unroll
    for (int k = (int)shape; k > 0; --k)
        series = multiply_add(series * inverse, shape - k, 1.0f);
    return (shape - 1.0f) * log(x) - x + log(series);
}

// The reduced chi-squares of the beam and of a constant. `roots` is the root of the beam's shape at each point.
INLINE float2 chi_squares_of(local const float* profile, local const float* roots, Fit fit) {
    const float weight = 1.0f / fit.mean;
    const float root_height = sqrt(fit.height * weight);
    float2 chi_squares = 0.0f;
#pragma unroll 16
    for (uint i = 0; i < POINTS; ++i) {
        const float root = root_height * roots[i];
        const float excess = multiply_add(profile[i * FIT_ITEMS], weight, -1.0f);
        const float2 residuals = (float2)(multiply_add(-root, root, excess), excess);
        chi_squares += residuals * residuals * quick_inverse(multiply_add(2.0f, root, 1.0f));
    }
    return chi_squares * (1.0f / POINTS);
}

// Sums the frames of `bins` bins into their profiles. Each work-item has many reads under way at once.
INLINE void make_profiles(Batch batch, global const float* powers, uint bins, local float* profiles) {
    const uint bin = get_local_id(0) % bins;
    const uint sharers = FIT_ITEMS / bins;
    const uint run = batch.frames / POINTS;
    const uint step = sharers * run * batch.bins;
    for (uint first = get_local_id(0) / bins; first < POINTS; first += 16 * sharers) {
        float sums[16] = {0.0f};
        for (uint frame = first * run; frame < (first + 1) * run; ++frame) {
#pragma unroll
            for (uint j = 0; j < 16; ++j)
                sums[j] += first + j * sharers < POINTS ? powers[frame * batch.bins + bin + j * step] : 0.0f;
        }
#pragma unroll
        for (uint j = 0; j < 16; ++j)
            if (first + j * sharers < POINTS)
                profiles[(first + j * sharers) * FIT_ITEMS + bin] = sums[j];
    }
}

// A bit for each centre at which the beam is high enough to be judged.
INLINE ulong high_centers(local const float* profile, Fitting fitting, const float* core, local float* total) {
    float sum = 0.0f;
    float top = 0.0f;
#pragma unroll
    for (uint point = 0; point < POINTS; ++point) {
        sum += profile[point * FIT_ITEMS];
        top = fmax(top, profile[point * FIT_ITEMS]);
    }
    ulong high = 0;
    if (top > sum * fitting.power_thresh * ((1.0f - SLACK) / POINTS)) {
#pragma unroll
        for (int center = 0; center < POINTS; ++center) {
            const Fit fit = fit_at(profile, sum, core, center);
            high |= (ulong)(fit.height > fit.mean * (fitting.peak_thresh * ((1.0f - SLACK) / 3.0f))) << center;
        }
    }
    *total = sum;
    return high & fitting.centers;
}

// Few centres are high enough to judge, and they cluster in a few bins. So they go into a list that the whole
// work-group works through, which keeps all work-items busy.
GROUP_KERNEL(FIT_ITEMS)
void score_gaussians(Batch batch, global float* scores, global const float* powers, Fitting fitting) {
    local float profiles[POINTS * FIT_ITEMS];
    local float totals[FIT_ITEMS];
    local float roots[2 * POINTS]; // centred on the middle
    local ushort list[POINTS * FIT_ITEMS];
    local uint listed;
    local uint best;

    const uint id = get_local_id(0);
    const uint bins = min(batch.bins, (uint)FIT_ITEMS);
    const uint pair = (uint)get_group_id(0) * bins / batch.bins;
    const uint first_bin = (uint)get_group_id(0) * bins % batch.bins;
    if (id == 0)
        listed = best = 0;
    for (int i = id; i < 2 * POINTS; i += FIT_ITEMS)
        roots[i] = exp(fmax(-0.5f * fitting.sharpness * ((i - POINTS) * (i - POINTS)), -20.0f));
    make_profiles(batch, powers + (size_t)pair * batch.frames * batch.bins + first_bin, bins, profiles);
    barrier(CLK_LOCAL_MEM_FENCE);

    float core[HALF_WIDTH + 1];
    float core_sum = -1.0f;
#pragma unroll
    for (uint d = 0; d <= HALF_WIDTH; ++d)
        core_sum += 2.0f * (core[d] = roots[POINTS - d] * roots[POINTS - d]);
#pragma unroll
    for (uint d = 0; d <= HALF_WIDTH; ++d)
        core[d] *= 1.0f / core_sum;

    ulong high = id < bins && first_bin + id > 0 ? high_centers(profiles + id, fitting, core, totals + id) : 0;
    for (uint at = high ? atomic_add(&listed, (uint)popcount(high)) : 0; high; high &= high - 1)
        list[at++] = (ushort)(popcount(~high & (high - 1)) * FIT_ITEMS + id);
    barrier(CLK_LOCAL_MEM_FENCE);

    float score = 0.0f;
    for (uint entry = id; entry < listed; entry += FIT_ITEMS) {
        const uint bin = list[entry] % FIT_ITEMS;
        const int center = list[entry] / FIT_ITEMS;
        const Fit fit = fit_at(profiles + bin, totals[bin], core, center);
        const float2 chi_squares =
            chi_squares_of(profiles + bin, roots + POINTS - center, fit) * (batch.frames / POINTS);
        if (chi_squares.x <= fitting.chi_thresh * (1.0f + SLACK)) {
            score = fmax(score, fitting.score_offset + log_tail((POINTS - 2) / 2.0f, chi_squares.x) -
                                    log_tail((POINTS - 1) / 2.0f, chi_squares.y));
            if (fit.height >= fit.mean * fitting.peak_thresh * (1.0f - SLACK) &&
                chi_squares.y >= fitting.null_thresh * (1.0f - SLACK))
                raise_score(scores, GAUSSIAN_REPORTED_COLUMN, batch.first_slot + pair, 1.0f);
        }
    }
    if (score > 0.0f)
        atomic_max(&best, as_uint(score));
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id == 0)
        raise_score(scores, GAUSSIAN_COLUMN, batch.first_slot + pair, as_float(best));
    end_together();
}
