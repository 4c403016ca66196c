// How a transform is cut up to fit a device. kernels/geometry.cl explains the terms.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace ozma::fft {

/// What one work-group may use.
struct Limits {
    std::size_t local_bytes = 0;
    std::size_t group_items = 0;
};

/// What the last pass does with the bins.
enum class Sink : std::uint8_t { store, power };

/// How work-items trade points, from the fewest instructions to the least memory.
enum class Exchange : std::uint8_t { pairs, parts, unpadded_parts };

struct PassLayout {
    std::size_t block = 0;
    std::size_t points = 0;
    std::size_t group_blocks = 1;
    std::size_t span = 1;
    std::size_t split = 1;
    bool parked = false;
    Exchange exchange = Exchange::pairs;

    [[nodiscard]] std::size_t group_items() const { return block / points * group_blocks; }
    [[nodiscard]] std::size_t teams(std::size_t size) const { return parked ? 1 : size / block; }
    [[nodiscard]] std::size_t team_cells() const;
    [[nodiscard]] std::size_t local_bytes() const;
};

/// The passes of one transform, in order. Each is one launch and one trip through memory.
using Layout = std::vector<PassLayout>;

/// The layout expected to be fastest within `limits`. One exists for any limits.
Layout choose_layout(std::size_t size, Sink sink, Limits limits);

/// For people, such as "4 x 8192" or "256, then 128".
std::string describe(const Layout& layout);

} // namespace ozma::fft
