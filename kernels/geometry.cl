// Which part of which transform a work-item holds. docs/fft.md derives the scheme.
//
// A launch is one pass of a Stockham decimation-in-time FFT. It computes blocks: short transforms that a team of
// work-items holds in registers. The host defines:
//   SIZE          points in a frame, the whole transform
//   BLOCK         points in a block
//   POINTS        points that one work-item holds
//   GROUP_BLOCKS  blocks in a work-group
//   SPAN          length of the transforms that earlier passes completed; 1 in the first pass
//   SPLIT         1, 2 or 4: block r reads the whole frame and yields the bins r, r + SPLIT, ...
//   PARKED        1 if one team computes both blocks of a frame split in two, in turn
//   STREAMS       interleaved streams in the input, each transformed separately

#define INLINE static inline __attribute__((always_inline))

#define ITEMS (BLOCK / POINTS) // work-items in a team
#define GROUP_ITEMS (ITEMS * GROUP_BLOCKS)
#define COLUMNS (SIZE / (BLOCK * SPLIT))  // distance between a block's inputs
#define BIN_STEP (SPAN * SPLIT)           // distance between a block's outputs
#define TEAMS (PARKED ? 1 : SIZE / BLOCK) // teams at work on one frame

#define TEAM_KERNEL kernel __attribute__((reqd_work_group_size(GROUP_ITEMS, 1, 1)))

// A work-item holds the points item, item + ITEMS, ... of its block, both before and after the transform.
typedef struct {
    uint item;   // within the team
    uint team;   // within the work-group
    uint block;  // within the frame
    uint stream; // within the interleaved input
    uint task;   // which frame, or run of frames, of this launch
} Place;

INLINE Place place(bool across_blocks) {
    const uint id = get_local_id(0);
    Place at;
    at.item = across_blocks ? id / GROUP_BLOCKS : id % ITEMS;
    at.team = across_blocks ? id % GROUP_BLOCKS : id / ITEMS % GROUP_BLOCKS;
    const uint team = get_group_id(0) * GROUP_BLOCKS + at.team;
    at.block = team % TEAMS;
    at.stream = team / TEAMS % STREAMS;
    at.task = team / TEAMS / STREAMS;
    return at;
}

// Neighbouring work-items should touch neighbouring addresses. In a transform of several passes those belong to
// neighbouring blocks, except in the first pass's output. Work-items change place at the first exchange.
#define OUTPUT_ACROSS_BLOCKS (COLUMNS > 1 && (SPAN > 1 || ITEMS == 1))

INLINE Place input_place(void) {
    return place(COLUMNS > 1);
}

INLINE Place output_place(void) {
    return place(OUTPUT_ACROSS_BLOCKS);
}

// Where in the frame a work-item's first output belongs. The others follow at steps of ITEMS * BIN_STEP.
INLINE uint first_output(Place at) {
    const uint low = at.block % BIN_STEP;
    return (at.block - low) * BLOCK + low + at.item * BIN_STEP;
}
