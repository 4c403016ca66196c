// Scores the folds of every segment at every period. The host defines:
//   PARTS         how many equal parts the bins are split into, each with its own score
//   GLOBAL_TILES  1 if local memory is too small for a tile; make_tiles then makes the tiles beforehand
//   ROOM_PACKS    the local memory to declare, in packs; 0 if the launch passes it

// A tile is one segment of some neighbouring packs of bins: [pack][tile_pitch]. A team is `rows` work-items for each
// pack, and folds the whole tile at one family of periods after another. The pitches are padded so that a team's
// work-items read from different memory banks.
typedef struct {
    uint families;
    uint levels; // more than DEPTH
    uint packs;
    uint rows;
    uint slices; // groups that share a tile's families
    uint tile_pitch;
    uint fold_pitch;
    float least_score; // lower scores are not written
} FoldTiling;

INLINE uint first_bin_of(Batch batch, FoldTiling tiling, uint tile) {
    return (tile * tiling.packs + (uint)get_local_id(0) % tiling.packs) * PACK_BINS % batch.bins;
}

INLINE uint segment_of(Batch batch, FoldTiling tiling, uint tile) {
    return tile / (batch.bins / PACK_BINS / tiling.packs);
}

// Periods just outside the range are folded too, and then ignored. They read a little beyond the segment.
INLINE void fill_tile(Batch batch, FoldTiling tiling, uint tile, global const float* powers, global const float* means,
                      TILE_SPACE Pack* packs) {
    const uint bin = first_bin_of(batch, tiling, tile);
    powers += segment_offset(batch, segment_of(batch, tiling, tile)) + bin;
    means += (size_t)segment_of(batch, tiling, tile) * batch.bins + bin;
    const float2 mean = (float2)(bin > 0 ? means[0] : 0.0f, means[PACK_BINS - 1]);
    const float2 weight = mean > 0.0f ? 1.0f / mean : 0.0f;

    packs += (uint)get_local_id(0) % tiling.packs * tiling.tile_pitch;
    const uint step = (uint)get_local_size(0) / tiling.packs;
    for (uint first = (uint)get_local_id(0) / tiling.packs; first < tiling.tile_pitch; first += 16 * step) {
        float2 values[16];
#pragma unroll
        for (uint j = 0; j < 16; ++j)
            values[j] = pack_powers(powers + min(first + j * step, batch.width - 1) * batch.bins);
#pragma unroll
        for (uint j = 0; j < 16; ++j)
            if (first + j * step < tiling.tile_pitch)
                packs[first + j * step] = packed(values[j] * weight - 1.0f);
    }
}

#if GLOBAL_TILES
kernel void make_tiles(Batch batch, global const float* powers, global const float* means, global Pack* tiles,
                       FoldTiling tiling) {
    fill_tile(batch, tiling, get_group_id(0), powers, means,
              tiles + get_group_id(0) * tiling.packs * tiling.tile_pitch);
}
#endif

INLINE void team_barrier(uint team_items) {
    if (PTX && team_items == CREW_ITEMS)
        crew_barrier();
    else
        barrier(CLK_LOCAL_MEM_FENCE);
}

// scales: [family][level]
kernel void score_pulses(Batch batch, global float* scores, global const float* powers, global const float* means,
                         global const Pack* tiles, FoldTiling tiling, global const Family* families,
                         global const float* scales, uint first_group, local Pack* given_room) {
#if ROOM_PACKS
    local Pack room[ROOM_PACKS];
#else
    local Pack* const room = given_room;
#endif
    const uint id = get_local_id(0);
    const uint team_items = tiling.packs * tiling.rows;
    const uint teams = (uint)get_local_size(0) / team_items;
    // With a tile in global memory, a group is one team on one pack. A compiler that knows so keeps the folds' many
    // addresses once for the group, and not in every work-item's registers.
    const uint team = GLOBAL_TILES ? 0 : id / team_items;
    const uint pack = GLOBAL_TILES ? 0 : id % tiling.packs;
    const uint row = id % team_items / tiling.packs;
    const uint slice = (first_group + (uint)get_group_id(0)) % tiling.slices;
    const uint tile = (first_group + (uint)get_group_id(0)) / tiling.slices;
    local Pack* const folds = room + (team * tiling.packs + pack) * tiling.fold_pitch;

#if GLOBAL_TILES
    global const Pack* const segment = tiles + ((size_t)tile * tiling.packs + pack) * tiling.tile_pitch;
#else
    local Pack* const packs = room + teams * tiling.packs * tiling.fold_pitch;
    fill_tile(batch, tiling, tile, powers, means, packs);
    barrier(CLK_LOCAL_MEM_FENCE);
    local const Pack* const segment = packs + pack * tiling.tile_pitch;
#endif

    float2 score = 0.0f;
    const bool deep = tiling.levels > DEPTH + 1;
    for (uint first = slice * teams; first < tiling.families; first += tiling.slices * teams) {
        // Teams beyond the last family have nothing to fold, but must reach the barriers.
        const uint index = min(first + team, tiling.families - 1);
        Family family = families[index];
        family.points = first + team < tiling.families ? family.points : 0;
        global const float* const own_scales = scales + index * tiling.levels;
        if (family.ways == 3)
            score = fmax(score, fold_in_registers(segment, 3, family, row, tiling.rows, own_scales, deep, folds));
        else if (family.ways == 4)
            score = fmax(score, fold_in_registers(segment, 4, family, row, tiling.rows, own_scales, deep, folds));
        else
            score = fmax(score, fold_in_registers(segment, 5, family, row, tiling.rows, own_scales, deep, folds));
#pragma unroll 1
        for (uint level = DEPTH + 1; level < tiling.levels; ++level) {
            const float scale = own_scales[level];
            team_barrier(team_items);
            score = fmax(score, unpacked(halve(folds, family, level, row, tiling.rows)) * scale);
        }
        team_barrier(team_items);
    }

    const uint slot = batch.first_slot + segment_of(batch, tiling, tile) / batch.segments;
    const uint bin = first_bin_of(batch, tiling, tile);
    if (score.x > tiling.least_score)
        raise_score(scores, PULSE_COLUMN + bin * PARTS / batch.bins, slot, score.x);
    if (PACK_BINS == 2 && score.y > tiling.least_score)
        raise_score(scores, PULSE_COLUMN + (bin + 1) * PARTS / batch.bins, slot, score.y);
    end_together();
}
