// Finds each segment's mean, and whether it may hold a triplet.

#define RUNS_PER_ITEM 8 // a segment with more runs is flagged, for the host to search

// A point is hot if it is over the threshold. Consecutive hot points form a run, from frame x to frame y. A triplet has
// its points in three different runs.
INLINE bool spaced_evenly(uint2 first, uint2 middle, uint2 last) {
    return first.y < middle.x && middle.y < last.x && (first.x + last.x) / 2 <= middle.y &&
           (first.y + last.y + 1) / 2 >= middle.x;
}

// A group takes `lanes` bins of a segment, and the work-items of a team share a bin.
// means: [pair][segment][bin]. threshold: over the mean, or infinite to look for no triplets.
GROUP_KERNEL(GROUP_ITEMS)
void scan_segments(Batch batch, global float* scores, global const float* powers, global float* means, uint lanes,
                   float threshold) {
    local float sums[GROUP_ITEMS];
    local uint2 all_runs[RUNS_PER_ITEM * GROUP_ITEMS];
    local uint run_counts[GROUP_ITEMS];

    const uint id = get_local_id(0);
    const uint team = GROUP_ITEMS / lanes;
    const uint lane = id % lanes;
    const uint member = id / lanes;
    const uint segment = (uint)get_group_id(0) / (batch.bins / lanes);
    const uint bin = (uint)get_group_id(0) % (batch.bins / lanes) * lanes + lane;
    powers += segment_offset(batch, segment) + bin;

    float sum = 0.0f;
    float top = 0.0f;
    for (uint first = member; first < batch.width; first += 16 * team) {
#pragma unroll
        for (uint j = 0; j < 16; ++j) {
            const float power = first + j * team < batch.width ? powers[(first + j * team) * batch.bins] : 0.0f;
            sum += power;
            top = fmax(top, power);
        }
    }
    sums[id] = sum;
    run_counts[id] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    float mean = 0.0f;
    for (uint other = lane; other < GROUP_ITEMS; other += lanes)
        mean += sums[other];
    mean /= batch.width;
    if (member == 0)
        means[(size_t)segment * batch.bins + bin] = mean;

    // A point so near the threshold that rounding could make it hot or cold counts as a run by itself.
    const float maybe_hot = mean * threshold * (1.0f - SLACK);
    const float hot = mean * threshold * (1.0f + SLACK);
    local uint2* const runs = all_runs + lane * RUNS_PER_ITEM * team;
    for (uint first = member; top > maybe_hot && bin > 0 && first < batch.width; first += 32 * team) {
        uint marks = 0; // all are read before any is looked at, so that the reads overlap
#pragma unroll
        for (uint j = 0; j < 32; ++j)
            marks |= (uint)(first + j * team < batch.width && powers[(first + j * team) * batch.bins] > maybe_hot) << j;
        for (; marks; marks &= marks - 1) {
            uint2 run = first + popcount(~marks & (marks - 1)) * team;
            const bool joins = powers[run.x * batch.bins] > hot;
            if (joins && run.x > 0 && powers[(run.x - 1) * batch.bins] > hot)
                continue;
            while (joins && run.y + 1 < batch.width && powers[(run.y + 1) * batch.bins] > hot)
                ++run.y;
            const uint index = atomic_inc(run_counts + lane);
            if (index < RUNS_PER_ITEM * team)
                runs[index] = run;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    const uint count = run_counts[lane];
    bool found = count > RUNS_PER_ITEM * team;
    for (uint ends = member; count >= 3 && ends < count * count && !found; ends += team)
        for (uint middle = 0; middle < count; ++middle)
            found |= spaced_evenly(runs[ends / count], runs[middle], runs[ends % count]);
    if (found)
        raise_score(scores, TRIPLET_REPORTED_COLUMN, batch.first_slot + segment / batch.segments, 1.0f);
    end_together();
}
