// How a transform is cut up to fit a device. kernels/geometry.cl explains the terms.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace ozma::fft {

/// What the kernels may use.
struct Limits {
    std::size_t local_bytes = 0;
    std::size_t group_items = 0;
    bool ordered_groups = false; ///< work-groups start in the order of their ids
    bool ptx = false;            ///< NVIDIA's assembly language and compiler options
};

/// What the last pass does with the bins.
enum class Sink : std::uint8_t {
    store,  ///< writes them
    power,  ///< sums their powers over frames
    detect, ///< writes their powers
};

/// How work-items trade points, from the fewest barriers to the least memory. Each takes half the room of the last.
enum class Exchange : std::uint8_t {
    pairs,    ///< as complex numbers
    parts,    ///< real parts, then imaginary ones
    quarters, ///< each of those for half a block at a time
};

/// How two passes share a kernel.
enum class Join : std::uint8_t {
    none,
    ordered, ///< in one launch, whose later work-groups wait for earlier ones
    slabs,   ///< in many, each with the second pass of one slab of frames and the first pass of the next
};

/// A crew is the work-items that a GPU runs in lockstep, which NVIDIA calls a warp.
inline constexpr std::size_t crew_items = 32;

struct PassLayout {
    std::size_t line = 0;
    std::size_t block = 0;
    std::size_t points = 0;
    std::size_t group_blocks = 1;
    std::size_t span = 1;
    std::size_t stride = 1;
    std::size_t split = 1;
    std::size_t run = 1;
    bool parked = false;
    bool crews = false;
    bool mirrored = false;
    bool own_staging = false;
    Exchange exchange = Exchange::pairs;

    [[nodiscard]] std::size_t items() const { return block / points; }
    [[nodiscard]] std::size_t group_items() const { return items() * group_blocks; }
    [[nodiscard]] std::size_t columns() const { return line / (block * split); }
    [[nodiscard]] std::size_t teams(std::size_t frame_points) const { return parked ? 1 : frame_points / block; }
    [[nodiscard]] std::size_t slices() const { return exchange == Exchange::quarters ? 2 : 1; }
    [[nodiscard]] std::size_t team_cells() const;
    /// For exchanges and the loader; never zero, since a kernel cannot declare an empty array.
    [[nodiscard]] std::size_t working_bytes() const;
    [[nodiscard]] std::size_t local_bytes() const;

    bool operator==(const PassLayout&) const = default;
};

struct Layout {
    std::vector<PassLayout> passes; ///< in order
    Join join = Join::none;
    bool ptx = false;

    [[nodiscard]] std::size_t kernels() const { return join == Join::none ? passes.size() : 1; }
    /// Whether several work-groups read each sample and store bins, which rules out working in place.
    [[nodiscard]] bool rereads() const { return passes.front().run > 1; }

    bool operator==(const Layout&) const = default;
};

/// For people, such as "4 x 8192", "256, then 128", "256 and 128 joined" or "256 and 256 in slabs".
std::string describe(const Layout& layout);

/// Enough to tell apart any two layouts of one transform.
std::string describe_fully(const Layout& layout);

} // namespace ozma::fft
