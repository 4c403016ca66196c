#include "pipeline/result/ranking.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

namespace ozma {

bool is_interference(const Candidate& candidate) {
    return std::ranges::any_of(
        candidate.flags, [](Flag flag) { return flag == Flag::rfi || flag == Flag::zero_drift || flag == Flag::dc; });
}

std::string interference_text(std::span<const Candidate> candidates, std::span<const std::size_t> among) {
    const auto count = std::ranges::count_if(among, [&](std::size_t row) { return is_interference(candidates[row]); });
    if (count == 0)
        return {};
    const bool is_all = std::cmp_equal(count, among.size());
    return fmt::format("{} of {} {} flagged as interference (rfi, zero_drift or dc){}", count, among.size(),
                       count == 1 ? "is" : "are", is_all ? "" : ", and listed last");
}

std::vector<std::size_t> leading_rows(std::span<const Candidate> candidates, std::span<const std::size_t> among,
                                      std::size_t count) {
    std::map<std::pair<bool, Kind>, std::size_t> turns;
    std::vector<std::tuple<bool, std::size_t, std::size_t>> queue; // interference, turn, row
    for (const std::size_t row : among) {
        const bool suspect = is_interference(candidates[row]);
        if (const std::size_t turn = turns[{suspect, candidates[row].kind}]++; turn < count)
            queue.emplace_back(suspect, turn, row);
    }
    std::ranges::sort(queue);
    std::vector<std::size_t> rows(std::min(count, queue.size()));
    for (std::size_t i = 0; i < rows.size(); ++i)
        rows[i] = std::get<2>(queue[i]);
    return rows;
}

std::vector<std::size_t> rows_to_list(std::span<const Candidate> candidates, std::span<const std::size_t> among,
                                      std::size_t first_page) {
    std::vector<bool> leads(candidates.size());
    for (const std::size_t row : leading_rows(candidates, among, first_page))
        leads[row] = true;
    std::vector<std::size_t> rows(among.begin(), among.end());
    std::ranges::stable_sort(rows, {},
                             [&](std::size_t row) { return std::pair(is_interference(candidates[row]), !leads[row]); });
    return rows;
}

} // namespace ozma
