// Unpacks stored spectra and fills in their blanks, as fill_blanks() does in pipeline/stages/noise/blanks.cpp.
// It follows stored_value.cl. The host defines SLAB_FRAMES, SHORTEST_RUN, SIDE_VALUES and FRAMES_TO_SHOW_CHANGE.
//
// spectra: [frame][bin]. blank_bits: [frame][word], where bit k % 32 of word k / 32 is set if bin k is blank.
// frames: the `count` frames to work on. A slab is SLAB_FRAMES of those in a row.

INLINE uint words_for(uint bins) {
    return (bins + 31) / 32;
}

// Makes NaN of the values that are blank by themselves. `stored` may be `spectra`.
// ranges: [slab][bin], the lowest and highest of the other values. Range: at least bins * slabs.
kernel void add_offset(global const uchar* stored, uint first_byte, global const uint* frames, uint count, uint bins,
                       float offset, uint zero_is_blank, global float* spectra, global float2* ranges,
                       global uint* any_blank) {
    const uint id = get_global_id(0);
    const uint first = id / bins * SLAB_FRAMES;
    if (id == 0)
        *any_blank = 0;
    if (first >= count)
        return;
    float2 range = (float2)(INFINITY, -1.0f);
    for (uint i = first; i < min(first + SLAB_FRAMES, count); ++i) {
        const size_t index = (size_t)frames[i] * bins + id % bins;
        const float raw = stored_value(stored + first_byte, index);
        const float value = !isfinite(raw) || (zero_is_blank && raw == 0.0f) ? NAN : clamp(raw + offset, 0.0f, 1e30f);
        spectra[index] = value;
        range = (float2)(fmin(range.x, value), fmax(range.y, value));
    }
    ranges[id] = range;
}

// Range: at least `bins`.
kernel void find_dead_bins(global const float2* ranges, uint count, uint bins, float least_steady_signal,
                           float faintest_level, global uchar* is_dead) {
    const uint bin = get_global_id(0);
    if (bin >= bins)
        return;
    float2 range = ranges[bin];
    for (uint slab = 1; slab * SLAB_FRAMES < count; ++slab)
        range = (float2)(fmin(range.x, ranges[slab * bins + bin].x), fmax(range.y, ranges[slab * bins + bin].y));
    is_dead[bin] = (count >= FRAMES_TO_SHOW_CHANGE && range.x == range.y && range.y < least_steady_signal) ||
                   (range.x + range.y) / 2 < faintest_level;
}

// Range: at least count * words.
kernel void find_blanks(global const float* spectra, global const uint* frames, uint count, uint bins,
                        global const uchar* is_dead, float least_steady_signal, global uint* blank_bits,
                        global uint* any_blank) {
    const uint words = words_for(bins);
    const uint word = get_global_id(0) % words;
    if (get_global_id(0) / words >= count)
        return;
    const size_t frame = frames[get_global_id(0) / words];
    global const float* spectrum = spectra + frame * bins;
    const uint word_end = min(32 * word + 32, bins);
    uint bits = 0;
    for (uint k = 32 * word; k < word_end;) { // a run of equal values at a time
        const float value = spectrum[k];
        uint first = k;
        uint end = k + 1;
        while (k % 32 == 0 && first > 0 && k - first < SHORTEST_RUN && spectrum[first - 1] == value)
            --first;
        while (end < bins && end - k < SHORTEST_RUN && spectrum[end] == value)
            ++end;
        const bool may_be_saturated = value >= least_steady_signal && value < 65536.0f && value == floor(value);
        const bool is_blank = isnan(value) || (end - first >= SHORTEST_RUN && !may_be_saturated);
        for (; k < min(end, word_end); ++k)
            bits |= (is_blank || is_dead[k] ? 1u : 0u) << k % 32;
    }
    blank_bits[frame * words + word] = bits;
    if (bits != 0)
        atomic_or(any_blank, 1);
}

// Going from `bin` by `step`, which is 1 or -1, the first bin that is blank or live as wanted. If there is none in
// `within`, the result lies outside that.
INLINE int seek(global const uint* bits, int bin, int step, int2 within, bool wants_blank) {
    while (bin >= within.x && bin < within.y) {
        const uint wanted = wants_blank ? bits[bin / 32] : ~bits[bin / 32];
        if (wanted >> bin % 32 & 1)
            break;
        bin = (wanted != 0 ? bin : (step > 0 ? bin | 31 : bin & ~31)) + step;
    }
    return bin;
}

// The nearest live values on one side of a run of blanks.
typedef struct {
    int nearest; // bin; -1 if there is none
    float shift; // from there to their mean position
    float level;
} Side;

INLINE Side side_of(global const float* spectrum, global const uint* bits, int bins, int from, int step,
                    float outlier_ratio) {
    int places[SIDE_VALUES];
    float sorted[SIDE_VALUES];
    int count = 0;
    for (int bin = from; count < SIDE_VALUES; bin += step) {
        bin = seek(bits, bin, step, (int2)(0, bins), false);
        if (bin < 0 || bin >= bins)
            break;
        places[count] = bin;
        float value = spectrum[bin];
        for (int i = 0; i < count; ++i) {
            const float low = fmin(sorted[i], value);
            value = fmax(sorted[i], value);
            sorted[i] = low;
        }
        sorted[count++] = value;
    }
    Side side = {-1, 0.0f, 0.0f};
    if (count == 0)
        return side;
    const float most = outlier_ratio * (sorted[count / 2] / 2 + sorted[(count - 1) / 2] / 2);
    float3 sums = 0.0f;
    for (int i = 0; i < count; ++i)
        if (spectrum[places[i]] <= most || most == 0.0f)
            sums += (float3)((float)(places[i] - places[0]), spectrum[places[i]], 1.0f);
    side.nearest = places[0];
    side.shift = sums.x / sums.z;
    side.level = sums.y / sums.z;
    return side;
}

// Each work-item fills the blanks in one of a spectrum's `spans` of `span_bins`. Range: at least count * spans.
kernel void interpolate_blanks(global float* spectra, global const uint* frames, uint count, int bins,
                               global const uint* blank_bits, uint spans, int span_bins, float outlier_ratio) {
    if (get_global_id(0) / spans >= count)
        return;
    const size_t frame = frames[get_global_id(0) / spans];
    global float* spectrum = spectra + frame * bins;
    global const uint* bits = blank_bits + frame * words_for(bins);
    const int first = get_global_id(0) % spans * span_bins;
    const int2 own = (int2)(first, min(first + span_bins, bins));
    for (int k = seek(bits, first, 1, own, true); k < own.y; k = seek(bits, k, 1, own, true)) {
        const Side left = side_of(spectrum, bits, bins, k, -1, outlier_ratio);
        const Side right = side_of(spectrum, bits, bins, k, 1, outlier_ratio);
        for (const int end = right.nearest < 0 ? own.y : min(right.nearest, own.y); k < end; ++k) {
            const float behind = (k - left.nearest) - left.shift;
            const float ahead = (right.nearest - k) + right.shift;
            spectrum[k] = left.nearest < 0 || right.nearest < 0
                              ? left.level + right.level
                              : left.level * (ahead / (behind + ahead)) + right.level * (behind / (behind + ahead));
        }
    }
}
