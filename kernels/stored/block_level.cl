// The level of one block of a stored spectrum.
//
// spectra: [frame][bins]. blanks: null, or [frame][(bins + 31) / 32] words with a bit for each missing value.

#define LEAST_LIVE_LEVEL 1e-35f
#define POWER_RULE float first_guess, float kept_below, float lost_above, float kept_to_all, float error
#define SPECTRA global const float *spectra, global const uint *blanks, uint bins

// Negative if it is missing.
INLINE float stored_power(SPECTRA, uint frame, uint bin) {
    const bool is_blank = blanks != 0 && (blanks[(size_t)frame * ((bins + 31) / 32) + bin / 32] >> bin % 32 & 1) != 0;
    return is_blank ? -1.0f : spectra[(size_t)frame * bins + bin];
}

// As log_sum() in pipeline/stages/noise/local_noise.cpp: the sum of some values' bits, and how many they are.
INLINE ulong2 log_sum(SPECTRA, uint frame, uint first, uint end) {
    ulong2 sum = 0;
    for (uint bin = first; bin + 1 < end; bin += 2) {
        const float higher =
            fmax(stored_power(spectra, blanks, bins, frame, bin), stored_power(spectra, blanks, bins, frame, bin + 1));
        if (higher > 0.0f && higher <= FLT_MAX)
            sum += (ulong2)(as_uint(higher), 1);
    }
    return sum;
}

INLINE float geometric_mean(ulong2 sum) {
    return as_float((uint)(sum.x / max(sum.y, (ulong)1)));
}

// As block_level() there: a logarithm.
INLINE float stored_block_level(SPECTRA, uint frame, uint first, uint end, POWER_RULE) {
    const ulong2 lower = log_sum(spectra, blanks, bins, frame, first, first + (end - first) / 2);
    const ulong2 upper = log_sum(spectra, blanks, bins, frame, first + (end - first) / 2, end);
    float level = first_guess * geometric_mean(lower + upper);
    float tilt = 1.0f;
    if (lower.y > 0 && upper.y > 0) {
        const float low = fmin(geometric_mean(lower), geometric_mean(upper));
        const float high = fmax(geometric_mean(lower), geometric_mean(upper));
        tilt += 1.5f * clamp(high / low - 1.0f - 6.0f * error, 0.0f, 100.0f);
    }

    const float top = lost_above / (lost_above - kept_below);
    float2 sums = 0.0f; // of the kept values, and how many they are
    for (uint round = 0; round < 3; ++round) {
        const float scale = 1.0f / (fmax(level, LEAST_LIVE_LEVEL) * tilt * (lost_above - kept_below));
        sums = 0.0f;
        for (uint bin = first; bin < end; ++bin) {
            const float power = stored_power(spectra, blanks, bins, frame, bin);
            const float share = fmin(top - power * scale, 1.0f);
            if (power >= 0.0f && share > 0.0f)
                sums += (float2)(share * power, share);
        }
        level = sums.y > 0.0f ? sums.x / sums.y * kept_to_all : 0.0f;
    }
    return 8.0f * sums.y < end - first || level < LEAST_LIVE_LEVEL ? NAN : log(level);
}
