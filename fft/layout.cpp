#include "fft/layout.hpp"

#include "fft/transform.hpp"

#include <algorithm>
#include <bit>
#include <optional>

namespace ozma::fft {
namespace {

constexpr std::size_t max_points = 32;         // 64 registers of data, which leaves as many to work with
constexpr std::size_t max_block = 16384;       // half of a multiprocessor's registers
constexpr std::size_t max_power_block = 8192;  // the power sink needs registers for its sums as well
constexpr std::size_t max_column_block = 1024; // leaves room in a work-group for several columns
constexpr std::size_t min_split_block = 1024;  // a split pays only for frames too large for one team
constexpr std::size_t min_columns = 8;         // 64 bytes side by side
constexpr std::size_t usual_group_items = 256;

// Few points a work-item keep small transforms' accesses side by side; three rounds must cover the block.
std::size_t usual_points(std::size_t block) {
    if (block <= 8)
        return 2;
    if (block <= 32)
        return 4;
    if (block <= 128)
        return 8;
    return block == 256 || block == 2048 || block == 4096 ? 16 : max_points;
}

// Gives the pass the first exchange that fits, from its own on.
std::optional<PassLayout> fitted(PassLayout pass, Limits limits) {
    while (pass.group_items() > limits.group_items && pass.points < std::min(pass.block, max_points))
        pass.points *= 2;
    if (pass.group_items() > limits.group_items)
        return std::nullopt;
    for (const Exchange exchange : {Exchange::pairs, Exchange::parts, Exchange::unpadded_parts}) {
        pass.exchange = std::max(pass.exchange, exchange);
        if (pass.local_bytes() <= limits.local_bytes)
            return pass;
    }
    return std::nullopt;
}

// Puts as many blocks in a work-group as fit, from `most` down to `least`.
std::optional<PassLayout> grouped(PassLayout pass, std::size_t most, std::size_t least, Limits limits) {
    for (pass.group_blocks = most; pass.group_blocks >= least; pass.group_blocks /= 2)
        if (const auto fit = fitted(pass, limits))
            return fit;
    return std::nullopt;
}

std::optional<PassLayout> single_pass(std::size_t size, Sink sink, Limits limits) {
    const std::size_t largest = sink == Sink::power ? max_power_block : max_block;
    if (size <= largest) {
        const PassLayout whole{.block = size, .points = usual_points(size)};
        const std::size_t items = std::min(usual_group_items, limits.group_items);
        if (const auto fit = grouped(whole, std::max<std::size_t>(1, items / whole.group_items()), 1, limits))
            return fit;
    }
    // Separate work-groups that store the bins of one frame would each write a fraction of every cache line, and
    // could not work in place. So only the power sink splits a frame among groups.
    for (const std::size_t split : {2U, 4U}) {
        const PassLayout part{
            .block = size / split,
            .points = max_points,
            .split = split,
            .parked = sink == Sink::store,
            // Beside the power sink's sums, pairs take too many registers for two groups to share a multiprocessor.
            .exchange = Exchange::parts};
        if (part.block > largest || part.block < min_split_block || (part.parked && split != 2))
            continue;
        if (const auto fit = fitted(part, limits))
            return fit;
    }
    return std::nullopt;
}

std::optional<Layout> column_passes(std::size_t size, std::size_t passes, Limits limits) {
    Layout layout;
    for (std::size_t span = 1; span < size; span *= layout.back().block) {
        const auto stages_left = static_cast<std::size_t>(std::countr_zero(size / span));
        const std::size_t block = std::size_t{1} << divide_up(stages_left, passes - layout.size());
        if (block > max_column_block)
            return std::nullopt;
        const PassLayout pass{.block = block, .points = std::min(block, block > 256 ? max_points : 16), .span = span};
        const std::size_t most = std::min(size / block, std::max(min_columns, usual_group_items / pass.group_items()));
        // A block that one work-item holds always fits, however small the work-group.
        const auto fit = grouped(pass, most, block <= max_points ? 1 : std::min(most, min_columns), limits);
        if (!fit)
            return std::nullopt;
        layout.push_back(*fit);
    }
    return layout;
}

} // namespace

std::size_t PassLayout::team_cells() const {
    if (block == points)
        return 0;
    // An odd distance between teams puts neighbouring columns in different banks.
    return exchange == Exchange::unpadded_parts ? block : (block + block / points) | 1U;
}

std::size_t PassLayout::local_bytes() const {
    const std::size_t cell_bytes = exchange == Exchange::pairs ? 8 : 4;
    return group_blocks * team_cells() * cell_bytes + (parked ? block * 8 : 0);
}

Layout choose_layout(std::size_t size, Sink sink, Limits limits) {
    limits.group_items = std::bit_floor(std::max<std::size_t>(limits.group_items, 1));
    if (const auto pass = single_pass(size, sink, limits))
        return {*pass};
    for (std::size_t passes = 2;; ++passes)
        if (const auto layout = column_passes(size, passes, limits))
            return *layout;
}

std::string describe(const Layout& layout) {
    std::string text;
    for (const PassLayout& pass : layout) {
        if (!text.empty())
            text += ", then ";
        if (pass.split > 1)
            text += std::to_string(pass.split) + " x ";
        text += std::to_string(pass.block);
    }
    return text;
}

} // namespace ozma::fft
