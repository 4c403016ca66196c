// What the MultiBeam kernels share. They find no signals: for each pair of chirp rate and FFT length, they give the
// scores that the host goes by to choose the few pairs that it examines. docs/multibeam.md has the searches.
//
// A launch takes some pairs of one length, whose powers are [pair][FRAMES][BINS]. The host defines those, and:
//   SLOTS   pairs in `scores`, which is [column][SLOTS]; the columns are named ..._COLUMN
//   SLACK   the share by which every test is loosened, so that rounding loses nothing that the host would report

#define GROUP_KERNEL(items) kernel __attribute__((reqd_work_group_size(items, 1, 1)))

// Scores start at 0. Positive floats order as their bits do, so an integer maximum serves.
INLINE void raise_score(global float* scores, uint column, uint slot, float score) {
    global float* const known = scores + column * SLOTS + slot;
    if (score > *known)
        atomic_max((global uint*)known, as_uint(score));
}
