// The mean root of the powers in equal parts of some spectra. The host defines PART_ITEMS.
//
// spectra: [spectrum][bin]. list: which of those to take, or null for the first ones.
// amplitudes: [first + listed spectrum][part]. Range: a group for each part of each spectrum.
kernel __attribute__((reqd_work_group_size(PART_ITEMS, 1, 1))) void part_amplitudes(global const float* spectra,
                                                                                    global const uint* list, uint bins,
                                                                                    uint parts, uint first,
                                                                                    global float* amplitudes) {
    local float sums[PART_ITEMS];
    const uint group = get_group_id(0);
    const uint index = group / parts;
    global const float* spectrum = spectra + (size_t)(list ? list[index] : index) * bins;
    const uint begin = (ulong)(group % parts) * bins / parts;
    const uint end = (ulong)(group % parts + 1) * bins / parts;
    float sum = 0.0f;
    for (uint k = begin + get_local_id(0); k < end; k += PART_ITEMS)
        sum += spectrum[k] > 0.0f ? sqrt(spectrum[k]) : 0.0f;
    sums[get_local_id(0)] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        for (uint i = 1; i < PART_ITEMS; ++i)
            sum += sums[i];
        amplitudes[first * parts + group] = sum / (end - begin);
    }
    end_together();
}
