#include "pipeline/stream/tile_order.hpp"

namespace ozma {

std::vector<std::uint64_t> TileOrder::tiles_of(Part part) const {
    std::call_once(once_, [this] {
        std::vector<std::pair<Key, std::uint64_t>> keyed;
        for (std::uint64_t index = 0; index < tiling_.tiles(); ++index)
            keyed.emplace_back(key_of_(tiling_.tile_at(index)), index);
        std::ranges::sort(keyed);
        ranked_.resize(keyed.size());
        std::ranges::transform(keyed, ranked_.begin(), [](const auto& entry) { return entry.second; });
    });
    const IndexRange own = part.of(ranked_.size());
    std::vector<std::uint64_t> tiles(ranked_.data() + own.first, ranked_.data() + own.end);
    std::ranges::sort(tiles);
    return tiles;
}

} // namespace ozma
