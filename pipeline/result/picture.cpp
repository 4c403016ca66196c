#include "pipeline/result/picture.hpp"

#include "pipeline/result/ranking.hpp"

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
    return leading_rows(candidates, among, count);
}

std::vector<std::size_t> all_rows(std::span<const Candidate> candidates) {
    std::vector<std::size_t> rows(candidates.size());
    std::iota(rows.begin(), rows.end(), 0);
    return rows;
}

} // namespace ozma
