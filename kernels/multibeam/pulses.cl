// Folds every segment at every period, as pipeline/search/multibeam/folds.hpp describes. A fold's score is its height
// over its threshold's, both from the mean. The host defines:
//   FAMILIES, LEVELS  the sizes of its tables
//   LEAST_SCORE       under which none is kept
//   PARTS             of the bins, each with its own score
//   TILE_PACKS        side by side in a tile, which is one segment of some bins: [TILE_ROWS][TILE_PACKS]
//   TILE_ROWS         a few more than the segment has
//   LOCAL_TILE        1 if a tile fits in local memory
//   FOLD_TEAMS        teams in a group; a team folds a tile at one family of periods after another
//   TEAM_ROWS         a team has this many work-items for each pack in a row
//   SLICES            groups that share a tile's families
//   DEPTH             halvings that are done in registers
//   FOLD_ROWS         the most points that a family's folds have, together, after those

#define STRIPS (BINS / PACK_BINS / TILE_PACKS) // tiles in a segment
#define TILE_SIZE (TILE_ROWS * TILE_PACKS)
#define TEAM_ITEMS (TEAM_ROWS * TILE_PACKS)

#if LOCAL_TILE
typedef local const Pack* Tile;
#else
typedef global const Pack* Tile;
#endif

typedef struct {
    uint ways;
    uint points;
    uint first_rest;
    uint end_rest;
} Family;

INLINE float over_mean(float power, float mean) {
    return mean > 0.0f ? native_divide(power, mean) - 1.0f : 0.0f;
}

// tiles: [pair][SEGMENTS][STRIPS][TILE_SIZE]. A group makes a slice of one.
GROUP_KERNEL(FOLD_TEAMS* TEAM_ITEMS)
void make_tiles(global const float* powers, global const float* means, global Pack* tiles) {
    const uint tile = get_group_id(0) / SLICES;
    const uint segment = tile / STRIPS;
    const uint pack = get_local_id(0) % TILE_PACKS;
    const uint bin = (tile % STRIPS * TILE_PACKS + pack) * PACK_BINS;
    powers += ((size_t)segment / SEGMENTS * FRAMES + segment_start(segment % SEGMENTS)) * BINS + bin;
    means += (size_t)segment * BINS + bin;
    const float2 mean = (float2)(bin > 0 ? means[0] : 0.0f, means[PACK_BINS - 1]);

    const uint first = get_group_id(0) % SLICES * FOLD_TEAMS * TEAM_ROWS + get_local_id(0) / TILE_PACKS;
#pragma unroll 8
    for (uint row = first; row < TILE_ROWS; row += SLICES * FOLD_TEAMS * TEAM_ROWS) {
        global const float* const at = powers + min(row, (uint)WIDTH - 1) * BINS;
        tiles[(size_t)tile * TILE_SIZE + row * TILE_PACKS + pack] =
            packed((float2)(over_mean(at[0], mean.x), over_mean(at[PACK_BINS - 1], mean.y)));
    }
}

// The first fold and DEPTH halvings. A point of the last of those is the root of a tree, whose leaves are points of the
// first fold. The family's periods read nearly the same rows, so they go through each tree together.
//
// Halving an odd number of points leaves out the middle one. All such points lie in the tree one past the last, where
// only the way from its last leaf to its root is no part of any fold.
INLINE float2 fold_in_registers(Tile tile, const uint ways, Family family, uint first_root, global const float* scales,
                                local Pack* folds) {
    const uint periods = ways - 1;
    const uint roots = family.points >> DEPTH;
    Pack tops[DEPTH + 1][4];
#pragma unroll
    for (uint i = 0; i < 4 * (DEPTH + 1); ++i)
        tops[i / 4][i % 4] = LOWEST_PACK;

    for (uint root = first_root; root << DEPTH < family.points; root += TEAM_ROWS) {
        Pack waiting[DEPTH + 1][4]; // for their other halves
#pragma unroll
        for (uint leaf = 0; leaf < 1 << DEPTH; ++leaf) {
            uint row = root;
#pragma unroll
            for (uint level = 0; level < DEPTH; ++level)
                row += leaf >> level & 1 ? ((family.points >> level) + 1) / 2 : 0;
#pragma unroll
            for (uint rest = 0; rest < 4; ++rest) {
                if (rest < periods) {
                    Pack sum = leaf + 1 == 1 << DEPTH && root == roots ? LOWEST_PACK : tile[row * TILE_PACKS];
#pragma unroll
                    for (uint way = 1; way < 5; ++way) {
                        const uint shift = (2 * way * rest + periods) / (2 * periods);
                        if (way < ways)
                            sum = sum_of(sum, (tile + (row + way * family.points) * TILE_PACKS)[shift * TILE_PACKS]);
                    }
#pragma unroll
                    for (uint level = 0; level <= DEPTH; ++level) {
                        if ((leaf + 1) % (1 << level) == 0) {
                            tops[level][rest] = higher_of(tops[level][rest], sum);
                            if (leaf >> level & 1)
                                sum = sum_of(sum, waiting[level][rest]);
                            else
                                waiting[level][rest] = sum;
                        }
                    }
                }
            }
        }
#pragma unroll
        for (uint rest = 0; rest < 4; ++rest)
            if (LEVELS > DEPTH + 1 && rest < periods && root < roots)
                folds[(rest * roots + root) * TILE_PACKS] = waiting[DEPTH][rest];
    }

    float2 score = 0.0f;
#pragma unroll
    for (uint level = 0; level <= DEPTH; ++level) {
        Pack top = LOWEST_PACK;
#pragma unroll
        for (uint rest = 0; rest < 4; ++rest)
            if (rest < periods && rest >= family.first_rest && rest < family.end_rest)
                top = higher_of(top, tops[level][rest]);
        score = fmax(score, unpacked(top) * scales[level]);
    }
    return score;
}

INLINE void team_barrier(void) {
#if TEAM_ROWS > 1 && TEAM_ITEMS <= CREW_ITEMS
    crew_barrier();
#elif TEAM_ROWS > 1
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
}

// The other halvings, in place. Every work-item of the group must call it.
INLINE float2 fold_in_memory(local Pack* folds, Family family, uint first_point, global const float* scales) {
    const uint roots = family.points >> DEPTH;
    float2 score = 0.0f;
#pragma unroll 1
    for (uint level = DEPTH + 1; level < LEVELS; ++level) {
        const uint points = family.points >> level;
        const uint gap = (family.points >> (level - 1)) - points;
        Pack top = LOWEST_PACK;
        team_barrier();
#pragma unroll 1
        for (uint point = first_point; point < points; point += TEAM_ROWS) {
            Pack sums[4];
#pragma unroll
            for (uint rest = 0; rest < 4; ++rest) {
                local const Pack* const at = folds + (rest * roots + point) * TILE_PACKS;
                const bool wanted = rest >= family.first_rest && rest < family.end_rest;
                sums[rest] = wanted ? sum_of(at[0], at[gap * TILE_PACKS]) : LOWEST_PACK;
                top = higher_of(top, sums[rest]);
            }
#pragma unroll
            for (uint rest = 0; rest < 4; ++rest)
                if (rest < family.end_rest)
                    folds[(rest * roots + point) * TILE_PACKS] = sums[rest];
        }
        score = fmax(score, unpacked(top) * scales[level]);
    }
    if (LEVELS > DEPTH + 1)
        team_barrier();
    return score;
}

// scales: [FAMILIES][LEVELS], one over each threshold's height.
GROUP_KERNEL(FOLD_TEAMS* TEAM_ITEMS)
void score_pulses(global const Pack* tiles, global float* scores, uint first_slot, global const Family* families,
                  global const float* scales, uint first_group) {
    local Pack folds[FOLD_TEAMS][FOLD_ROWS * TILE_PACKS];
    const uint id = get_local_id(0);
    const uint team = id / TEAM_ITEMS;
    const uint row = id % TEAM_ITEMS / TILE_PACKS;
    const uint pack = id % TILE_PACKS;
    const uint slice = (first_group + get_group_id(0)) % SLICES;
    const uint tile_number = (first_group + get_group_id(0)) / SLICES;
    tiles += (size_t)tile_number * TILE_SIZE;

#if LOCAL_TILE
    local Pack copy[TILE_SIZE];
#pragma unroll 8
    for (uint i = id; i < TILE_SIZE; i += FOLD_TEAMS * TEAM_ITEMS)
        copy[i] = tiles[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    const Tile tile = copy + pack;
#else
    const Tile tile = tiles + pack;
#endif

    float2 score = 0.0f;
    local Pack* const own_folds = folds[team] + pack;
    for (uint first = slice * FOLD_TEAMS; first < FAMILIES; first += SLICES * FOLD_TEAMS) {
        // Teams beyond the last family have nothing to fold, but must reach the barriers.
        const uint index = min(first + team, (uint)FAMILIES - 1);
        Family family = families[index];
        family.points = first + team < FAMILIES ? family.points : 0;
        global const float* const own_scales = scales + index * LEVELS;
        if (family.ways == 3)
            score = fmax(score, fold_in_registers(tile, 3, family, row, own_scales, own_folds));
        else if (family.ways == 4)
            score = fmax(score, fold_in_registers(tile, 4, family, row, own_scales, own_folds));
        else
            score = fmax(score, fold_in_registers(tile, 5, family, row, own_scales, own_folds));
        score = fmax(score, fold_in_memory(own_folds, family, row, own_scales));
    }

    const uint slot = first_slot + tile_number / (SEGMENTS * STRIPS);
    const uint bin = (tile_number % STRIPS * TILE_PACKS + pack) * PACK_BINS;
    if (score.x > LEAST_SCORE)
        raise_score(scores, PULSE_COLUMN + bin * PARTS / BINS, slot, score.x);
    if (PACK_BINS == 2 && score.y > LEAST_SCORE)
        raise_score(scores, PULSE_COLUMN + (bin + 1) * PARTS / BINS, slot, score.y);
    end_together();
}
