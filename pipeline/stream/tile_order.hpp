#pragma once

#include "pipeline/stream/part.hpp"
#include "pipeline/stream/tiling.hpp"

#include <functional>
#include <mutex>

namespace ozma {

/// Deals tiles to a job's parts in the order of some key. They are ranked once, when a part first asks.
class TileOrder {
public:
    using Key = std::pair<std::size_t, std::size_t>;

    /// Keeps a reference to the tiling.
    TileOrder(const Tiling& tiling, std::function<Key(const Tile&)> key_of)
        : tiling_(tiling), key_of_(std::move(key_of)) {}

    /// The indices of a part's tiles, rising. Threads may call it at once.
    [[nodiscard]] std::vector<std::uint64_t> tiles_of(Part part) const;

private:
    const Tiling& tiling_;
    std::function<Key(const Tile&)> key_of_;
    mutable std::once_flag once_;
    mutable std::vector<std::uint64_t> ranked_;
};

} // namespace ozma
