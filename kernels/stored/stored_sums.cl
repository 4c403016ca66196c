// The spectra stage for spectra that are stored. The host defines PEAK_ITEMS and PEAK_BINS.
//
// spectra: [frame][bin]. frames: the `count` frames to work on.

// rows: [row][column], each the sum of `merged_bins` bins in `row_frames` frames. Range: at least rows * columns.
kernel void sum_stored_rows(global const float* spectra, global const uint* frames, uint count, uint bins,
                            uint row_frames, uint merged_bins, uint columns, global float* rows) {
    const uint id = get_global_id(0);
    if (id / columns > (count - 1) / row_frames)
        return;
    const uint first = id / columns * row_frames;
    const uint first_bin = id % columns * merged_bins;
    const uint end_bin = min(first_bin + merged_bins, bins);
    float sum = 0.0f;
    for (uint k = first_bin; k < end_bin; ++k) {
        float own = 0.0f;
#pragma unroll 8
        for (uint i = first; i < min(first + row_frames, count); ++i)
            own += spectra[(size_t)frames[i] * bins + k];
        sum += own;
    }
    rows[id] = sum;
}

// peaks: [listed frame][part], the largest weighted power in each part of PEAK_BINS. Range: count * parts groups.
kernel __attribute__((reqd_work_group_size(PEAK_ITEMS, 1, 1))) void
find_stored_peaks(global const float* spectra, global const uint* frames, uint bins, uint parts,
                  global const float* weights, global float* peaks) {
    local float largest[PEAK_ITEMS];
    const uint group = get_group_id(0);
    global const float* spectrum = spectra + (size_t)frames[group / parts] * bins;
    const uint first = group % parts * PEAK_BINS;
    float peak = 0.0f;
    for (uint k = first + get_local_id(0); k < min(first + PEAK_BINS, bins); k += PEAK_ITEMS)
        peak = fmax(peak, spectrum[k] * weights[k]);
    largest[get_local_id(0)] = peak;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        for (uint i = 1; i < PEAK_ITEMS; ++i)
            peak = fmax(peak, largest[i]);
        peaks[group] = peak;
    }
    end_together();
}
