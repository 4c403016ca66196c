#include "fft/layout.hpp"

#include "fft/transform.hpp"

#include <algorithm>
#include <array>

namespace ozma::fft {
namespace {

std::size_t cell_bytes(Exchange exchange) {
    return exchange == Exchange::pairs ? 8 : 4;
}

template <typename DescribePass>
std::string list_passes(const Layout& layout, DescribePass describe_pass) {
    std::string text;
    for (const PassLayout& pass : layout.passes) {
        if (!text.empty())
            text += layout.join == Join::none ? ", then " : " and ";
        if (pass.split > 1)
            text += std::to_string(pass.split) + " x ";
        text += std::to_string(pass.block) + (pass.run > 1 ? " in runs" : "") + describe_pass(pass);
    }
    constexpr std::array joins{"", " joined", " in slabs"};
    return text + joins.at(static_cast<std::size_t>(layout.join));
}

} // namespace

std::size_t PassLayout::team_cells() const {
    if (block == points)
        return 0;
    const std::size_t banks = 128 / cell_bytes(exchange);
    const std::size_t padded = (block + block / (crews ? points : std::min(banks, points))) / slices();
    if (group_blocks == 1)
        return padded;
    // Teams whose work-items run together start in different banks.
    const std::size_t team_banks = columns() > 1 ? divide_up(banks, group_blocks) : items() % banks;
    return round_up(padded, banks) + team_banks;
}

std::size_t PassLayout::working_bytes() const {
    const std::size_t cells_bytes = round_up(group_blocks * team_cells() * cell_bytes(exchange), 16);
    return std::max<std::size_t>(cells_bytes + (own_staging ? block : 0),
                                 std::max<std::size_t>(mirrored ? 8 * group_items() : 0, 16));
}

std::size_t PassLayout::local_bytes() const {
    return block == points && !mirrored ? 0 : working_bytes() + (parked ? block * 8 : 0);
}

std::string describe(const Layout& layout) {
    return list_passes(layout, [](const PassLayout&) { return ""; });
}

std::string describe_fully(const Layout& layout) {
    const std::string text = list_passes(layout, [](const PassLayout& pass) {
        constexpr std::array exchanges{"pairs", "parts", "quarters"};
        return " (" + std::to_string(pass.group_items()) + " items of " + std::to_string(pass.points) + ", " +
               exchanges.at(static_cast<std::size_t>(pass.exchange)) + (pass.own_staging ? ", staged)" : ")");
    });
    return layout.ptx ? text + ", PTX" : text;
}

} // namespace ozma::fft
