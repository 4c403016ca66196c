#include "pipeline/stages/condition/spectrogram.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/dm_plan/series_noise.hpp"

#include <bit>
#include <numeric>

namespace ozma::dispersed {
namespace {

Strip sum_of(std::span<const Strip> strips) {
    Strip sum;
    for (const Strip& strip : strips) {
        sum.gamma_shape += strip.gamma_shape;
        sum.delay += strip.gamma_shape * strip.delay;
        add_to(sum.cells, strip.cells);
    }
    sum.delay = sum.gamma_shape > 0 ? sum.delay / sum.gamma_shape : 0;
    return sum;
}

} // namespace

void Strip::centre() {
    std::vector<float> some = sample_of_cells(cells);
    if (some.empty() || gamma_shape == 0) {
        gamma_shape = 0;
        return std::fill(cells.begin(), cells.end(), 0.0F);
    }
    const float middle = median(some);
    const auto near = static_cast<float>(5 * std::sqrt(gamma_shape) + 10);
    double sum = 0;
    double count = 0;
    for (const float cell : cells)
        if (std::abs(cell - middle) < near) {
            sum += cell;
            ++count;
        }
    const auto mean = count > 0 ? static_cast<float>(sum / count) : middle;
    for (float& cell : cells)
        cell = std::isnan(cell) ? 0 : cell - mean;
    // A wide pulse need not have outliers to lift that mean.
    std::vector<float> quiet = cells;
    std::ranges::replace_if(
        quiet, [=](float cell) { return std::abs(cell) > near; }, 0.0F);
    const float level = block_levels(quiet, quiet.size()).front();
    for (float& cell : cells)
        cell -= cell != 0 ? level : 0;
}

double Strip::sum_in(IndexRange columns) const {
    return std::reduce(cells.data() + columns.first, cells.data() + columns.end, 0.0);
}

// Most strips hold no burst, and repeated sums of pairs show that far sooner than running sums do.
bool Strip::may_exceed(double sigma) const {
    std::vector<float> blocks = cells; // sums of half a boxcar each
    if (gamma_shape == 0 || std::ranges::max(blocks) > least_excess(gamma_shape, sigma))
        return gamma_shape > 0;
    for (double width = 2; blocks.size() >= 2; width *= 2) {
        const auto limit = static_cast<float>(least_excess(gamma_shape * width, sigma));
        unsigned crossed = 0;
        for (std::size_t i = 0; i + 1 < blocks.size(); ++i)
            crossed |= blocks[i] + blocks[i + 1] > limit ? 1U : 0U;
        if (crossed != 0)
            return true;
        std::vector<float> pairs(blocks.size() / 2);
        for (std::size_t i = 0; i < pairs.size(); ++i)
            pairs[i] = blocks[2 * i] + blocks[2 * i + 1];
        blocks = std::move(pairs);
    }
    return false;
}

IndexRange Spectrogram::padded(IndexRange stretch, std::size_t parts) const {
    const std::size_t margin = 1 + stretch.size() / parts;
    return {stretch.first - std::min(stretch.first, margin), std::min(stretch.end + margin, columns())};
}

void Spectrogram::arrange() {
    std::ranges::for_each(strips, &Strip::centre);
    std::ranges::stable_sort(strips, {}, &Strip::delay);
}

Strip Spectrogram::sum() const {
    return sum_of(strips);
}

std::vector<std::vector<Strip>> Spectrogram::halvings(std::size_t fewest_strips) const {
    constexpr std::size_t most_parts = 16;
    std::vector<std::vector<Strip>> levels;
    for (std::size_t parts = std::bit_floor(std::min(strips.size() / fewest_strips, most_parts)); parts > 1;
         parts /= 2) {
        const std::span<const Strip> finer = levels.empty() ? strips : levels.back();
        std::vector<Strip> level;
        for (std::size_t part = 0; part < parts; ++part)
            level.push_back(
                sum_of(finer.first(finer.size() * (part + 1) / parts).subspan(finer.size() * part / parts)));
        levels.push_back(std::move(level));
    }
    std::ranges::reverse(levels);
    return levels;
}

std::vector<float> sample_of_cells(std::span<const float> cells) {
    constexpr std::size_t enough = 2048;
    std::vector<float> some;
    for (std::size_t i = 0; i < cells.size(); i += cells.size() / enough | 1)
        if (!std::isnan(cells[i]))
            some.push_back(cells[i]);
    return some;
}

double least_sought_dm(const DmPlan& plan, double sky_dm) {
    return std::max({plan.dm.low, -plan.dm.high, std::min(sky_dm, plan.largest_dm() / 10)});
}

} // namespace ozma::dispersed
