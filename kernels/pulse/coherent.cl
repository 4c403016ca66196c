// Coherent dedispersion: the steps before and after the inverse FFT. pipeline/stages/dedisperse/filters.hpp explains
// the method. Tasks are numbered as [coherent DM][channel][frame].

// spectra: [channel][polarization][frame][spectrum_bins]. phases: [channel][size]. filtered:
// [task][polarization][size]. Range: (size, polarizations, tasks).
kernel void apply_filter(global const float2* spectra, uint spectrum_bins, uint first_bin, global const float* weights,
                         uint weight_bins, global const ulong* phases, global const ulong* dms, uint channels,
                         uint frames, uint first_task, global float2* filtered) {
    const uint k = get_global_id(0);
    const uint size = get_global_size(0);
    const uint polarizations = get_global_size(1);
    const uint task = first_task + get_global_id(2);
    const uint channel = task / frames % channels;
    const size_t stream = channel * polarizations + get_global_id(1);

    const uint bin = (first_bin + k) & (size - 1);
    const uint weight_span = size >> (31 - clz(weight_bins));
    const uint nearest = (bin + weight_span / 2) >> (31 - clz(weight_span)) & (weight_bins - 1);
    const ulong phase = phases[(size_t)channel * size + k] * dms[task / frames / channels];
    filtered[(get_global_id(2) * polarizations + get_global_id(1)) * size + k] =
        weights[stream * weight_bins + nearest] *
        product(spectra[(stream * frames + task % frames) * spectrum_bins + bin], phasor(phase >> 32));
}

// Sums the kept samples' powers into the intake, as Level describes. Range: (a frame's bins, tasks).
kernel void bin_powers(global const float2* filtered, uint size, uint polarizations, uint lead, uint bin,
                       uint frame_bins, global const float* gamma_shapes, uint channels, uint frames, uint first_task,
                       global float* intake, uint row_bins) {
    const uint i = get_global_id(0);
    const uint task = first_task + get_global_id(1);
    if (i >= frame_bins)
        return;
    float sum = 0.0f;
    for (uint polarization = 0; polarization < polarizations; ++polarization) {
        global const float2* const samples =
            filtered + (get_global_id(1) * polarizations + polarization) * size + lead + i * bin;
        if (bin == 1)
            sum += power_of(*samples);
        for (uint pair = 0; pair < bin / 2; ++pair) {
            const float4 both = ((global const float4*)samples)[pair];
            sum += power_of(both.xy) + power_of(both.zw);
        }
    }
    intake[task / frames * row_bins + task % frames * frame_bins + i] =
        gamma_shapes[task / frames % channels] * (sum - bin);
}
