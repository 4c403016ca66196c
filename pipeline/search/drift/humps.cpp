#include "pipeline/search/drift/humps.hpp"

#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/noise/blocks.hpp"

namespace ozma::drift {
namespace {

constexpr std::size_t hump_block_bins = 32;
constexpr std::size_t tile_blocks = 4;
// A transmitter is the same in both polarizations, so one that outweighs the noise scatters more than noise does.
constexpr float highest_hump = 3;

} // namespace

Humps::Humps(PowerWindow& power_window, const TrackPlan& plan)
    : power_window_(power_window), plan_(plan), block_columns_(hump_block_bins * plan.bin_columns),
      tile_columns_(tile_blocks * block_columns_) {}

void Humps::note(Track track) {
    const auto tile = static_cast<Column>(tile_columns_);
    const auto [low, high] = std::minmax({track.start, track.at(to_double(plan_.rows))});
    for (Column first = round_down(std::llround(low) - tile / 2, tile); to_double(first - tile / 2) <= high;
         first += tile)
        if (noted_.insert(first).second)
            waiting_.push_back(first);
}

std::vector<Columns> Humps::level() {
    std::vector<Columns> changed;
    for (const Column first : std::exchange(waiting_, {}))
        if (const std::vector<float> levels = levels_from(first); std::ranges::max(levels) > 1) {
            power_window_.divide(first, levels);
            changed.push_back({first, first + static_cast<Column>(tile_columns_)});
        }
    return changed;
}

// The median over a block's columns passes over lines, and the median of a few spans of time over tracks that cross.
float Humps::block_level(std::span<const float> cells, std::size_t block) const {
    const std::size_t spans = std::min<std::size_t>(plan_.rows, 5);
    const double shape = plan_.row_gamma_shape() * to_double(plan_.rows) / to_double(spans);
    const MedianLevel by_median(shape);
    std::vector<float> levels;
    for (std::size_t span = 0; span < spans; ++span) {
        std::vector<float> ratios;
        for (std::size_t column = block * block_columns_; column < (block + 1) * block_columns_; ++column) {
            double sum = 0;
            double count = 0;
            for (std::size_t row = plan_.rows * span / spans; row < plan_.rows * (span + 1) / spans; ++row) {
                sum += cells[row * tile_columns_ + column];
                count += cells[row * tile_columns_ + column] != 0 ? plan_.row_gamma_shape() : 0;
            }
            if (count > 0)
                ratios.push_back(static_cast<float>(1 + sum / count));
        }
        levels.push_back(2 * ratios.size() > block_columns_ ? static_cast<float>(by_median.level(ratios)) : 1);
    }
    const Estimate level{
        short_median(levels),
        static_cast<float>(1 / std::sqrt(by_median.level_shape(hump_block_bins * to_double(spans) / 2)))};
    return 1 + level.belief(1) * std::max(level.value - 1, 0.0F);
}

// Straight between the blocks' middles, and on to the tile's ends. A tile that is too high is left as it is.
std::vector<float> Humps::levels_from(Column first) const {
    const std::vector<float> cells =
        power_window_.cut(plan_.chirps.size() / 2, 0, std::vector(plan_.rows, first), tile_columns_);
    std::array<float, tile_blocks> nodes{};
    for (std::size_t block = 0; block < tile_blocks; ++block)
        nodes[block] = block_level(cells, block);
    std::vector<float> levels(tile_columns_, 1);
    for (std::size_t i = 0; i < tile_columns_ && std::ranges::max(nodes) < highest_hump; ++i) {
        const double place = (to_double(i) + 0.5) / to_double(block_columns_) - 0.5;
        const std::size_t left = std::min(static_cast<std::size_t>(std::max(place, 0.0)), tile_blocks - 2);
        levels[i] =
            std::max(std::lerp(nodes[left], nodes[left + 1], static_cast<float>(place - to_double(left))), 1.0F);
    }
    return levels;
}

} // namespace ozma::drift
