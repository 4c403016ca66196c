// The spectra stage for spectra that are stored. The host defines SLAB_FRAMES, PEAK_ITEMS and PEAK_BINS.
//
// spectra: [frame][bin]. frames: the `count` frames to work on.

// A row of `row_frames` frames is summed in `slabs` of SLAB_FRAMES, so that narrow spectra too fill the device.
// sums: [row][slab][column], where a column is `merged_bins` bins. Range: at least `size`, the number of those.
kernel void sum_stored_rows(global const float* spectra, global const uint* frames, uint count, uint bins,
                            uint row_frames, uint slabs, uint merged_bins, uint columns, uint size,
                            global float* sums) {
    const uint id = get_global_id(0);
    if (id >= size)
        return;
    const uint row = id / columns / slabs;
    const uint first = row * row_frames + id / columns % slabs * SLAB_FRAMES;
    const uint end = min(min(first + SLAB_FRAMES, (row + 1) * row_frames), count);
    const uint first_bin = id % columns * merged_bins;
    float sum = 0.0f;
    for (uint k = first_bin; k < min(first_bin + merged_bins, bins); ++k) {
        float own = 0.0f;
        for (uint i = first; i < end; ++i)
            own += spectra[(size_t)frames[i] * bins + k];
        sum += own;
    }
    sums[id] = sum;
}

// rows: [row][column]. Range: at least `size`, the number of those.
kernel void add_slabs(global const float* sums, uint slabs, uint columns, uint size, global float* rows) {
    const uint id = get_global_id(0);
    if (id >= size)
        return;
    float sum = 0.0f;
    for (uint slab = 0; slab < slabs; ++slab)
        sum += sums[(id / columns * slabs + slab) * columns + id % columns];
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
