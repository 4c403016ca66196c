#include "pipeline/search/peaks/wide_lines.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/search/peaks/profile.hpp"

#include <utility>

namespace ozma::peaks {
namespace {

// The means of every `Factor` values, without those that are left out.
template <std::size_t Factor>
OZMA_VECTORIZED std::vector<float> coarser(std::span<const float> values) {
    std::vector<float> means(values.size() / Factor);
    for (std::size_t i = 0; i < means.size(); ++i) {
        float quarters = 0; // which cannot overflow
        float count = 0;
        for (std::size_t j = 0; j < Factor; ++j) {
            const float quarter = values[i * Factor + j] / 4;
            quarters += std::isnan(quarter) ? 0 : quarter;
            count += std::isnan(quarter) ? 0.0F : 0.25F;
        }
        means[i] = quarters / count;
    }
    return means;
}

// Few boxcars pass this quick test against the nearest two cells of each flank.
[[gnu::always_inline]] inline bool may_hold_line(std::span<const float> cells, std::size_t first, float least_ratio) {
    const float mean = cells[first] / 2 + cells[first + 1] / 2;
    const auto mean_of = [](float a, float b) { return (std::isnan(a) ? b : a) / 2 + (std::isnan(b) ? a : b) / 2; };
    return mean / mean_of(cells[first - 3], cells[first - 2]) * (mean / mean_of(cells[first + 3], cells[first + 4])) >
           least_ratio * least_ratio;
}

// The first cells of those that do.
OZMA_VECTORIZED std::vector<std::size_t> promising_boxcars(std::span<const float> cells, float least_ratio) {
    constexpr std::size_t stretch = 128;
    std::vector<std::size_t> firsts;
    for (std::size_t start = 3; start + 5 <= cells.size(); start += stretch) {
        const std::size_t end = std::min(start + stretch, cells.size() - 4);
        std::uint32_t count = 0;
        for (std::size_t first = start; first < end; ++first)
            count += may_hold_line(cells, first, least_ratio) ? 1U : 0U;
        for (std::size_t first = start; first < end && count > 0; ++first)
            if (may_hold_line(cells, first, least_ratio))
                firsts.push_back(first);
    }
    return firsts;
}

// Cells are 2, 3, 4, 6, 8, 12 ... bins wide. Each width has an equal share of the false alarms.
std::vector<WideLine> lines_of_all_widths(std::span<const float> power, const WideSearch& search) {
    const std::size_t widest_cell = power.size() / (2 * band_over_widest);
    const double widths = std::max(1.0, 2 * std::log2(to_double(widest_cell)) - 1);
    std::vector<WideLine> lines;
    for (const std::size_t narrowest : {2U, 3U}) {
        Cells cells{power, narrowest, narrowest == 2 ? coarser<2>(power) : coarser<3>(power)};
        for (std::vector<float> halves; cells.bins <= widest_cell; cells.bins *= 2) {
            const double most_log_chance =
                std::min(search.log_false_alarms - std::log(2 * widths * to_double(cells.means.size())), -5.0);
            const double sigma = sigma_of(most_log_chance);
            const double values = std::max(1.0, to_double(cells.bins) / search.bins_per_value);
            const auto least_ratio = [&](double shape) {
                const double root = 1 + sigma / std::sqrt(2 * shape) / 4; // three quarters of the way, in cube roots
                return static_cast<float>(root * root * root);
            };
            for (const std::size_t first : promising_boxcars(cells.means, least_ratio(values * search.most_shape))) {
                const double shape = values * search.gamma_shape((first + 1) * cells.bins, cells.bins);
                if (!may_hold_line(cells.means, first, least_ratio(shape)))
                    continue;
                if (const std::optional<WideLine> line = line_in_boxcar(cells, first, shape, most_log_chance);
                    line && !search.is_explained(*line))
                    lines.push_back(*line);
            }
            cells.quarters = std::exchange(halves, std::exchange(cells.means, coarser<2>(cells.means)));
        }
    }
    return lines;
}

// Wings reach half a width beyond the half-power points.
bool overlap(const WideLine& a, const WideLine& b) {
    const std::size_t wings = std::max(a.bins.size(), b.bins.size()) / 2;
    return a.bins.first < b.bins.end + wings && b.bins.first < a.bins.end + wings;
}

// Whether a much wider line may be only the far wings of a narrower one.
bool may_be_wings(const WideLine& wider, const WideLine& narrower) {
    return overlap(wider, narrower) && wider.bins.size() >= far_narrower * narrower.bins.size() &&
           wider.excess < 2 * narrower.excess;
}

bool are_alike(const WideLine& a, const WideLine& b) {
    const auto [narrow, wide] = std::minmax({a.bins.size(), b.bins.size()});
    return overlap(a, b) && wide < far_narrower * narrow;
}

} // namespace

// A line spoils its neighbours' flanks, so the search is repeated without the lines that it has found.
std::vector<WideLine> find_wide_lines(std::span<const float> whole, const WideSearch& search) {
    constexpr int rounds = 3;
    std::vector<float> power; // without them
    std::vector<WideLine> lines;
    for (int round = 0; round < rounds; ++round) {
        std::vector<WideLine> found = lines_of_all_widths(round == 0 ? whole : power, search);
        std::ranges::stable_sort(found, {}, &WideLine::log_chance);
        const std::size_t known = lines.size();
        for (const WideLine& line : found)
            if (std::ranges::none_of(lines, [&](const WideLine& other) { return are_alike(line, other); }))
                lines.push_back(line);
        found = lines;
        lines.erase(std::remove_if(lines.begin() + static_cast<std::ptrdiff_t>(known), lines.end(),
                                   [&](const WideLine& line) {
                                       return std::ranges::any_of(found, std::bind_front(may_be_wings, line));
                                   }),
                    lines.end());
        if (lines.size() == known)
            break;
        if (round == 0)
            power.assign(whole.begin(), whole.end());
        for (const WideLine& line : std::span(lines).subspan(known))
            for (std::size_t k = line.bins.first - std::min(line.bins.first, line.bins.size());
                 k < std::min(line.bins.end + line.bins.size(), power.size()); ++k)
                power[k] = left_out;
    }
    return lines;
}

} // namespace ozma::peaks
