// The second pass of one slab of frames, then the first pass of the next, in one launch. The launch before left the
// second pass's input in the cache. No group needs another's results, so this suits any device.
//
// The second pass's functions have names that end in _2. The host defines:
//   JOINED_BYTES  the larger of the passes' LOCAL_BYTES

#define FRAME_GROUPS (TEAMS * STREAMS / GROUP_BLOCKS) // in either pass

// scratch: [frame][stream][SIZE] for the first pass's results, or null to put them in the output.
// The second pass takes the frames from `behind` up to `ahead`. The first takes as many from there on as groups are
// left.
TEAM_KERNEL void transform(INPUT_PARAMETERS, global const float2* twiddles, uint frames, OUTPUT_PARAMETERS,
                           global float* scratch, uint behind, uint ahead) {
    DECLARE_CELLS(JOINED_BYTES);
    if (frames == 0)
        return;

    const uint group = behind * FRAME_GROUPS + get_group_id(0);
    global float* const between = scratch ? scratch : output;
    const uint first_between_frame = scratch ? 0 : first_output_frame;
    if (group < ahead * FRAME_GROUPS)
        store_pass_2(group, (local Cell_2*)cells, between, 0, 0, 0, first_between_frame, 1.0f, twiddles, frames,
                     OUTPUT_ARGUMENTS);
    else
        store_pass(group, cells, INPUT_ARGUMENTS, twiddles, frames, between, 0, first_between_frame, 1.0f, 1.0f);
    end_together();
}
