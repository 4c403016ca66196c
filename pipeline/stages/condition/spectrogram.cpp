#include "pipeline/stages/condition/spectrogram.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/condition/channel_noise.hpp"
#include "pipeline/stages/dm_plan/series_noise.hpp"
#include "pipeline/stages/noise/blocks.hpp"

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

float median_of_cells(std::span<const float> cells) {
    std::vector<float> live;
    std::ranges::copy_if(cells, std::back_inserter(live), [](float cell) { return !std::isnan(cell); });
    return median(live);
}

// The mean of the cells within `near` of `middle`.
OZMA_VECTORIZED float mean_near(std::span<const float> cells, float middle, float near) {
    const auto [count, sum] = sums_of<2>(
        cells, [=](const EightFloats& values, std::array<EightFloats, 2>& terms) __attribute__((always_inline)) {
            const EightFloats distance = values - middle;
            const auto is_near = distance * distance < near * near;
            terms[0] = is_near ? EightFloats{} + 1 : EightFloats{};
            terms[1] = is_near ? distance : EightFloats{};
        });
    return middle + sum / std::max(count, 1.0F);
}

// Missing cells become 0. `quiet` gets a copy in which those beyond `near` are 0 too.
OZMA_VECTORIZED void subtract_from_cells(std::span<float> cells, float mean, float near, float* __restrict quiet) {
    for (std::size_t i = 0; i < cells.size(); ++i) {
        const float cell = if_finite(cells[i], cells[i] - mean);
        cells[i] = cell;
        quiet[i] = std::abs(cell) > near ? 0 : cell;
    }
}

[[gnu::always_inline]] inline Signs sign_beyond(float value, float limit) {
    return (value > limit ? upwards : 0) | (value < -limit ? downwards : 0);
}

OZMA_VECTORIZED Signs signs_beyond(std::span<const float> values, float limit) {
    Signs signs = 0;
    for (const float value : values)
        signs |= sign_beyond(value, limit);
    return signs;
}

// Tests the sum of every two neighbours, and keeps those of the pairs that do not overlap.
OZMA_VECTORIZED Signs add_pairs(std::span<const float> halves, float limit, float* __restrict pairs) {
    Signs signs = 0;
    for (std::size_t i = 0; i + 1 < halves.size(); ++i)
        signs |= sign_beyond(halves[i] + halves[i + 1], limit);
    for (std::size_t i = 0; i < halves.size() / 2; ++i)
        pairs[i] = halves[2 * i] + halves[2 * i + 1];
    return signs;
}

} // namespace

void Strip::centre() {
    const ClippedMoments moments = clipped_moments(cells);
    if (gamma_shape == 0 || std::ranges::all_of(cells, [](float cell) { return std::isnan(cell); })) {
        gamma_shape = 0;
        return std::fill(cells.begin(), cells.end(), 0.0F);
    }
    // Those moments clip the long tail of a small gamma shape, and so are only a first guess. They have none if nearly
    // all cells are missing.
    const float middle = moments.count > 0 ? moments.mean : median_of_cells(cells);
    const auto near = static_cast<float>(5 * std::sqrt(gamma_shape) + 10);
    const float mean = mean_near(cells, middle, near);
    std::vector<float> quiet(cells.size());
    subtract_from_cells(cells, mean, near, quiet.data());
    // A wide pulse need not have outliers to lift that mean.
    const float level = block_levels(quiet, quiet.size()).front();
    for (float& cell : cells)
        cell -= cell != 0 ? level : 0;
}

double Strip::sum_in(IndexRange columns) const {
    return std::reduce(cells.data() + columns.first, cells.data() + columns.end, 0.0);
}

// Most strips hold no burst, and repeated sums of pairs show that far sooner than running sums do.
Signs Strip::may_exceed(double sigma) const {
    if (gamma_shape == 0)
        return 0;
    const auto limit_at = [&](double width) { return static_cast<float>(least_excess(gamma_shape * width, sigma)); };
    std::vector<float> sums(cells.size()); // each width's, after the one before
    Signs signs = signs_beyond(cells, limit_at(1));
    float* next = sums.data();
    double width = 2;
    for (std::span<const float> halves = cells; halves.size() >= 2; width *= 2) {
        signs |= add_pairs(halves, limit_at(width), next);
        halves = {next, halves.size() / 2};
        next += halves.size();
    }
    return signs;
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
