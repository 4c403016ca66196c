// Two passes in one launch. The second follows the first a few frames behind, and finds its input still in the cache.
// A group waits only for groups with lower ids, so this needs a device that starts them in order.
//
// The second pass's functions have names that end in _2. The host defines:
//   LAG           frames by which the second pass follows
//   JOINED_BYTES  the larger of the passes' LOCAL_BYTES

#define FRAME_GROUPS (TEAMS * STREAMS / GROUP_BLOCKS) // in either pass

#ifndef SINK_PARAMETERS // the second pass's, if they differ from the first's
#define SINK_PARAMETERS OUTPUT_PARAMETERS
#define SINK_ARGUMENTS OUTPUT_ARGUMENTS
#endif

// scratch: [frame][stream][SIZE] for the first pass's results, or null to put them in the output.
// progress: [frame], zero before and after the launch.
TEAM_KERNEL void transform(INPUT_PARAMETERS, global const float2* twiddles, uint frames, SINK_PARAMETERS,
                           global float* scratch, volatile global uint* progress) {
    DECLARE_CELLS(JOINED_BYTES);
    if (frames == 0)
        return;

    // With a lag of two, the turns go to frames 0 1 0' 2 1' 3 2' ... where ' marks the second pass.
    const uint turn = get_group_id(0) / FRAME_GROUPS;
    const uint lag = min((uint)LAG, frames);
    const bool opening = turn < lag;
    const bool closing = turn >= 2 * frames - lag;
    const bool second = closing || (!opening && (turn - lag) % 2 == 0);
    const uint frame = opening ? turn : closing ? turn - frames : second ? (turn - lag) / 2 : (turn + lag) / 2;
    const uint group = frame * FRAME_GROUPS + get_group_id(0) % FRAME_GROUPS;
    global float* const between = scratch ? scratch : output;
    const uint first_between_frame = scratch ? 0 : first_output_frame;
    const bool leader = get_local_id(0) == 0;

    if (leader && second)
        while (announced(progress + frame) < FRAME_GROUPS)
            continue;
    barrier(CLK_GLOBAL_MEM_FENCE);

    if (second)
        store_pass_2(group, (local Cell_2*)cells, between, 0, 0, 0, first_between_frame, 1.0f, twiddles, frames,
                     SINK_ARGUMENTS);
    else
        store_pass(group, cells, INPUT_ARGUMENTS, twiddles, frames, between, 0, first_between_frame, 1.0f, 1.0f);

    barrier(CLK_GLOBAL_MEM_FENCE);
    if (leader && !second)
        announce(progress + frame);
    else if (leader && atomic_inc(progress + frame) == 2 * FRAME_GROUPS - 1)
        progress[frame] = 0;
    end_together();
}
