#include "pipeline/result/picture.hpp"

#include <map>
#include <numeric>

namespace ozma {

std::vector<Point> flanking(std::span<const Point> path, double gap) {
    std::vector<Point> lines;
    for (const double shift : {-gap, gap}) {
        for (const Point& point : path)
            lines.push_back({point.x + shift, point.y});
        lines.emplace_back();
    }
    return lines;
}

std::vector<std::size_t> rows_to_picture(std::span<const Candidate> candidates, std::span<const std::size_t> among,
                                         std::size_t count) {
    constexpr std::size_t leaders = 10;
    std::map<std::pair<Kind, bool>, std::size_t> seen;
    std::vector<std::pair<std::size_t, std::size_t>> turns_and_rows;
    for (const std::size_t row : among)
        if (const std::size_t turn = ++seen[{candidates[row].kind, candidates[row].flags.empty()}]; turn <= count)
            turns_and_rows.emplace_back(turns_and_rows.size() < leaders ? 0 : turn, row);
    std::ranges::sort(turns_and_rows);
    std::vector<std::size_t> rows(std::min(count, turns_and_rows.size()));
    for (std::size_t i = 0; i < rows.size(); ++i)
        rows[i] = turns_and_rows[i].second;
    return rows;
}

std::vector<std::size_t> all_rows(std::span<const Candidate> candidates) {
    std::vector<std::size_t> rows(candidates.size());
    std::iota(rows.begin(), rows.end(), 0);
    return rows;
}

} // namespace ozma
