#include "pipeline/output/report/share.hpp"

#include "pipeline/output/results_reader.hpp"

#include <fmt/core.h>

namespace ozma {

void add_share(H5::Group& group, const DataShare& share) {
    const auto fraction = [&](double amount) { return share.all > 0 ? amount / share.all : 0; };
    set_attribute(group, "searched_fraction", share.searched());
    set_attribute(group, "dead_fraction", fraction(share.dead));
    set_attribute(group, "masked_fraction", fraction(share.masked));
    set_attribute(group, "down_weighted_fraction", fraction(share.lowered));
}

DataShare read_share(const ResultsReader& file, const std::string& search) {
    if (!file.has(search))
        return {.all = 1};
    if (!file.has(search, "dead_fraction")) // release 0.1 stated only what the pulse search masked
        return {.all = 1, .masked = file.number_or(search, "masked_share", 0)};
    return {1, file.number(search, "dead_fraction"), file.number(search, "masked_fraction"),
            file.number(search, "down_weighted_fraction")};
}

void describe_share(const ResultsReader& file, const std::string& search, report::SearchFacts& searches) {
    if (const DataShare share = read_share(file, search); !share.losses().empty())
        searches.masked.emplace_back(
            fmt::format("By the {} search", search),
            fmt::format("{:.3g}% of the data were searched: {}", 100 * share.searched(), share.losses()));
}

} // namespace ozma
