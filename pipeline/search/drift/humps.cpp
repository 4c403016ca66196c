#include "pipeline/search/drift/humps.hpp"

#include "pipeline/core/timings.hpp"

#include <utility>

namespace ozma::drift {
namespace {

constexpr std::size_t hump_block_bins = 32;
constexpr std::size_t tile_blocks = 4;
// A transmitter is the same in both polarizations, so one that outweighs the noise scatters more than noise does.
constexpr float highest_hump = 3;

} // namespace

Humps::Humps(PowerWindow& power_window, const TrackPlan& plan, const Coverage& coverage, ThreadTeam& team)
    : power_window_(power_window), plan_(plan), coverage_(coverage), team_(team),
      block_columns_(hump_block_bins * plan.bin_columns), tile_columns_(tile_blocks * block_columns_) {}

void Humps::note(Track track) {
    const auto tile = static_cast<Column>(tile_columns_);
    const auto [low, high] = std::minmax({track.start, track.at(to_double(plan_.rows))});
    for (Column first = round_down(std::llround(low) - tile / 2, tile); to_double(first - tile / 2) <= high;
         first += tile)
        if (noted_.insert(first).second)
            waiting_.push_back(first);
}

std::vector<Columns> Humps::level() {
    const Timed timed("drift: levelling");
    std::vector<Column> tiles = std::exchange(waiting_, {});
    std::ranges::sort(tiles);
    const auto width = static_cast<Column>(tile_columns_);
    const std::vector<IndexRange> runs = runs_of_neighbours(tiles.size(), [&](std::size_t i) {
        return tiles[i] == tiles[i - 1] + width && piece_of(tiles[i]) == piece_of(tiles[i - 1]);
    });
    std::vector<Division> humps(tiles.size());
    team_.run_all(runs.size(), [&](std::size_t run, std::size_t) {
        const auto [first, end] = runs[run];
        const std::span<const RowNoise> noise = coverage_.rows_of(piece_of(tiles[first]));
        const LastingLevel lasting(power_window_, plan_, noise, {tiles[first], tiles[end - 1] + width}, 1);
        for (std::size_t i = first; i < end; ++i)
            humps[i] = {tiles[i], levels_of(tiles[i], lasting), noise};
    });
    std::erase_if(humps, [](const Division& hump) { return hump.levels.empty(); });
    power_window_.divide(humps);
    std::vector<Columns> changed;
    std::ranges::transform(humps, std::back_inserter(changed), &Division::columns);
    return changed;
}

std::size_t Humps::piece_of(Column tile) const {
    return plan_.layout.nearest_piece(to_double(tile) + to_double(tile_columns_) / 2);
}

// Straight between the blocks' middles, and on to the tile's ends. A tile that is flat, or too high, gets none.
std::vector<float> Humps::levels_of(Column tile, const LastingLevel& lasting) const {
    std::array<float, tile_blocks> nodes{};
    for (std::size_t block = 0; block < tile_blocks; ++block) {
        const Column first = tile + static_cast<Column>(block * block_columns_);
        const Columns columns{first, first + static_cast<Column>(block_columns_)};
        Estimate level = lasting.level(columns, hump_block_bins);
        level.error *= lasting.ripple_factor(columns);
        nodes[block] = 1 + level.belief(1) * std::max(level.value - 1, 0.0F);
    }
    std::vector<float> levels;
    const float highest = std::ranges::max(nodes);
    for (std::size_t i = 0; i < tile_columns_ && highest > 1 && highest < highest_hump; ++i) {
        const double place = (to_double(i) + 0.5) / to_double(block_columns_) - 0.5;
        const std::size_t left = std::min(static_cast<std::size_t>(std::max(place, 0.0)), tile_blocks - 2);
        levels.push_back(
            std::max(std::lerp(nodes[left], nodes[left + 1], static_cast<float>(place - to_double(left))), 1.0F));
    }
    return levels;
}

} // namespace ozma::drift
