// Finds each segment's mean, and whether it may hold a triplet. The host defines:
//   WIDTH, ADVANCE, SEGMENTS   the frames in a segment, those from one to the next, and their number
//   SCAN_BINS, SCAN_TEAM       bins in a group, and work-items that share each
//   TRIPLETS, TRIPLET_THRESH   1 to look for triplets, and how far above the mean a hot point is

#define MOST_RUNS (8 * SCAN_TEAM) // a segment with more is left to the host

INLINE uint segment_start(uint segment) {
    return min(segment * ADVANCE, (uint)(FRAMES - WIDTH));
}

// Hot points with no cold one between them form a run, from x to y. A triplet has its points in three different runs.
INLINE bool spaced_evenly(uint2 first, uint2 middle, uint2 last) {
    return first.y < middle.x && middle.y < last.x && (first.x + last.x) / 2 <= middle.y &&
           (first.y + last.y + 1) / 2 >= middle.x;
}

// means: [pair][SEGMENTS][BINS]
GROUP_KERNEL(SCAN_BINS* SCAN_TEAM)
void scan_segments(global const float* powers, global float* scores, uint first_slot, global float* means) {
    local float sums[SCAN_TEAM][SCAN_BINS];
    local uint2 runs[MOST_RUNS][SCAN_BINS];
    local uint run_counts[SCAN_BINS];

    const uint lane = get_local_id(0) % SCAN_BINS;
    const uint member = get_local_id(0) / SCAN_BINS;
    const uint bin = get_group_id(0) % (BINS / SCAN_BINS) * SCAN_BINS + lane;
    const uint segment = get_group_id(0) / (BINS / SCAN_BINS);
    const uint pair = segment / SEGMENTS;
    powers += ((size_t)pair * FRAMES + segment_start(segment % SEGMENTS)) * BINS + bin;

    float sum = 0.0f;
    float top = 0.0f;
#pragma unroll 16
    for (uint i = member; i < WIDTH; i += SCAN_TEAM) {
        sum += powers[i * BINS];
        top = fmax(top, powers[i * BINS]);
    }
    sums[member][lane] = sum;
    if (member == 0)
        run_counts[lane] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    float mean = 0.0f;
    for (uint other = 0; other < SCAN_TEAM; ++other)
        mean += sums[other][lane] * (1.0f / WIDTH);
    if (member == 0)
        means[(size_t)segment * BINS + bin] = mean;

#if TRIPLETS
    // A point that rounding could put on either side is a run by itself.
    const float maybe_hot = mean * (TRIPLET_THRESH * (1.0f - SLACK));
    const float hot = mean * (TRIPLET_THRESH * (1.0f + SLACK));
    for (uint first = member; top > maybe_hot && bin > 0 && first < WIDTH; first += 32 * SCAN_TEAM) {
        uint marks = 0; // all are read before any is looked at, so that the reads overlap
#pragma unroll
        for (uint j = 0; j < 32; ++j)
            marks |= (uint)(first + j * SCAN_TEAM < WIDTH && powers[(first + j * SCAN_TEAM) * BINS] > maybe_hot) << j;
        for (; marks; marks &= marks - 1) {
            uint2 run = first + popcount(~marks & (marks - 1)) * SCAN_TEAM;
            const bool joins = powers[run.x * BINS] > hot;
            if (joins && run.x > 0 && powers[(run.x - 1) * BINS] > hot)
                continue;
            while (joins && run.y + 1 < WIDTH && powers[(run.y + 1) * BINS] > hot)
                ++run.y;
            const uint index = atomic_inc(run_counts + lane);
            if (index < MOST_RUNS)
                runs[index][lane] = run;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    const uint count = run_counts[lane];
    bool found = count > MOST_RUNS;
    for (uint ends = member; count >= 3 && ends < count * count && !found; ends += SCAN_TEAM)
        for (uint middle = 0; middle < count; ++middle)
            found |= spaced_evenly(runs[ends / count][lane], runs[middle][lane], runs[ends % count][lane]);
    if (found)
        raise_score(scores, TRIPLET_REPORTED_COLUMN, first_slot + pair, 1.0f);
#endif
    end_together();
}
