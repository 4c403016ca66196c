// Folds one segment at a family of periods, as pipeline/setiathome/table.hpp describes. A fold's score is its height
// over its threshold's height, both measured from the mean; `scales` has 1 / the threshold's height for each level. The
// work-items of a team take every `step`th point. The host defines:
//   DEPTH         halvings that are done in registers
//   GLOBAL_TILES  1 if the segment is in global memory

#if GLOBAL_TILES
#define TILE_SPACE global
#else
#define TILE_SPACE local
#endif

#define MOST_PERIODS 4

typedef struct {
    uint ways;
    uint points;
    uint first_rest;
    uint end_rest;
} Family;

INLINE bool has_period(Family family, const uint rest) {
    return rest >= family.first_rest && rest < family.end_rest;
}

// Does the first fold and DEPTH halvings. Each point after the last halving is the root of a binary tree of sums, whose
// leaves are points of the first fold. A work-item sums one tree at a time. The family's periods read nearly the same
// values, so they go through each tree together.
//
// Halving an odd number of points leaves out the middle one. All such points lie in one extra tree, past the last root,
// along with sums that belong to no fold. Each of those sums includes the leaf past the last point, so setting that
// leaf to minus infinity keeps them out of the maximum.
//
// folds: [rest][root], where the roots are kept for further halvings.
INLINE float2 fold_in_registers(TILE_SPACE const Pack* segment, const uint ways, Family family, uint row, uint step,
                                global const float* scales, bool keep_roots, local Pack* folds) {
    const uint periods = ways - 1;
    const uint roots = family.points >> DEPTH;
    Pack tops[DEPTH + 1][MOST_PERIODS];
#pragma unroll
    for (uint i = 0; i < (DEPTH + 1) * MOST_PERIODS; ++i)
        tops[i / MOST_PERIODS][i % MOST_PERIODS] = LOWEST_PACK;

#pragma unroll 1
    for (uint first = 0; first << DEPTH < family.points; first += step) {
        const uint root = min(first + row, roots);
        TILE_SPACE const Pack* const values = segment + root;
        Pack waiting[DEPTH + 1][MOST_PERIODS]; // sums that wait for their siblings in the tree
#pragma unroll
        for (uint leaf = 0; leaf < 1 << DEPTH; ++leaf) {
            uint offset = 0;
#pragma unroll
            for (uint level = 0; level < DEPTH; ++level)
                offset += leaf >> level & 1 ? ((family.points >> level) + 1) / 2 : 0;
            const Pack start = leaf % 2 && root >= family.points - offset ? LOWEST_PACK : values[offset];
#pragma unroll
            for (uint rest = 0; rest < MOST_PERIODS; ++rest) {
                Pack sum = start;
#pragma unroll
                for (uint way = 1; way <= MOST_PERIODS; ++way)
                    if (rest < periods && way < ways)
                        sum = sum_of(sum, (segment + root +
                                           (offset + way * family.points))[(2 * way * rest + periods) / (2 * periods)]);
#pragma unroll
                for (uint level = 0; level <= DEPTH; ++level) {
                    if (rest < periods && (leaf + 1) % (1 << level) == 0) {
                        tops[level][rest] = higher_of(tops[level][rest], sum);
                        if (leaf >> level & 1)
                            sum = sum_of(sum, waiting[level][rest]);
                        else
                            waiting[level][rest] = sum;
                    }
                }
            }
        }
#pragma unroll
        for (uint rest = 0; rest < MOST_PERIODS; ++rest)
            if (rest < periods && keep_roots && root < roots)
                folds[rest * roots + root] = waiting[DEPTH][rest];
    }

    float2 score = 0.0f;
#pragma unroll
    for (uint level = 0; level <= DEPTH; ++level) {
        Pack top = LOWEST_PACK;
#pragma unroll
        for (uint rest = 0; rest < MOST_PERIODS; ++rest)
            if (rest < periods && has_period(family, rest))
                top = higher_of(top, tops[level][rest]);
        score = fmax(score, unpacked(top) * scales[level]);
    }
    return score;
}

// One of the later halvings, in place. Returns its highest point.
INLINE Pack halve(local Pack* folds, Family family, uint level, uint first_point, uint step) {
    const uint roots = family.points >> DEPTH;
    const uint points = family.points >> level;
    const uint gap = (family.points >> (level - 1)) - points;
    Pack top = LOWEST_PACK;
#pragma unroll 1
    for (uint point = first_point; point < points; point += step) {
        Pack sums[MOST_PERIODS];
#pragma unroll
        for (uint rest = 0; rest < MOST_PERIODS; ++rest) {
            local const Pack* const at = folds + rest * roots + point;
            sums[rest] = has_period(family, rest) ? sum_of(at[0], at[gap]) : LOWEST_PACK;
            top = higher_of(top, sums[rest]);
        }
#pragma unroll
        for (uint rest = 0; rest < MOST_PERIODS; ++rest)
            if (has_period(family, rest))
                folds[rest * roots + point] = sums[rest];
    }
    return top;
}
