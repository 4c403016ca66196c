#include "pipeline/stages/fold/ffa.hpp"

#include "pipeline/core/compiler.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

namespace ozma::dispersed {
namespace {

// Makes each profile from the profile of each half that is nearest to it in period.
OZMA_VECTORIZED void join(const std::int32_t* __restrict halves, std::size_t turns, std::size_t period,
                          std::int32_t* __restrict profiles) {
    const std::size_t early_turns = turns / 2;
    const auto shift_in = [&](std::size_t part_turns, std::size_t shift) {
        return (2 * shift * (part_turns - 1) + turns - 1) / (2 * (turns - 1));
    };
    for (std::size_t shift = 0; shift < turns; ++shift, profiles += period) {
        const std::size_t late_shift = shift_in(turns - early_turns, shift);
        const std::int32_t* const early = halves + shift_in(early_turns, shift) * period;
        const std::int32_t* const late = halves + (early_turns + late_shift) * period;
        const std::size_t turned = (shift - late_shift) % period;
        for (std::size_t j = 0; j < period - turned; ++j)
            profiles[j] = early[j] + late[j + turned];
        for (std::size_t j = 0; j < turned; ++j)
            profiles[period - turned + j] = early[period - turned + j] + late[j];
    }
}

OZMA_VECTORIZED void level_turn(const std::int32_t* __restrict sums, std::size_t period,
                                std::int32_t* __restrict levelled) {
    const std::int32_t first = sums[0];
    const float mean = static_cast<float>(sums[period] - first) * (1 / static_cast<float>(period));
    for (std::int32_t j = 0; j < static_cast<std::int32_t>(period); ++j)
        levelled[j] = sums[j] - first - static_cast<std::int32_t>(mean * static_cast<float>(j));
}

void fold_turns(const std::int32_t* series, std::size_t turns, std::size_t period, std::int32_t* profiles,
                std::int32_t* scratch) {
    if (turns == 1) {
        level_turn(series, period, profiles);
        return;
    }
    const std::size_t early = turns / 2 * period;
    fold_turns(series, turns / 2, period, scratch, profiles);
    fold_turns(series + early, turns - turns / 2, period, scratch + early, profiles + early);
    join(scratch, turns, period, profiles);
}

// The largest of running[j + width] - running[j], for j < count.
OZMA_VECTORIZED std::int32_t highest_sum(const std::int32_t* running, std::size_t width, std::size_t count) {
    std::int32_t highest = std::numeric_limits<std::int32_t>::min();
    for (std::size_t j = 0; j < count; ++j)
        highest = std::max(highest, running[j + width] - running[j]);
    return highest;
}

OZMA_VECTORIZED double sum_of_sizes(std::span<const float> values) {
    std::array<double, 16> sums{};
    std::size_t i = 0;
    for (; i + sums.size() <= values.size(); i += sums.size())
        for (std::size_t lane = 0; lane < sums.size(); ++lane)
            sums[lane] += std::abs(values[i + lane]);
    for (; i < values.size(); ++i)
        sums[0] += std::abs(values[i]);
    return std::accumulate(sums.begin(), sums.end(), 0.0);
}

// A double of this size has no fraction, so adding it rounds as lrint() does, and in a way that vectorises.
OZMA_VECTORIZED void round_scaled(std::span<const float> values, double scale, std::int32_t* __restrict rounded) {
    constexpr double whole = 0x1.8p52;
    for (std::size_t i = 0; i < values.size(); ++i)
        rounded[i] = static_cast<std::int32_t>(values[i] * scale + whole - whole);
}

} // namespace

IntegerSums integer_sums(std::span<const float> series) {
    IntegerSums sums{std::vector<std::int32_t>(series.size() + 1),
                     0x1p29 / std::max(sum_of_sizes(series), static_cast<double>(series.size()))};
    round_scaled(series, sums.scale, sums.values.data() + 1);
    std::partial_sum(sums.values.begin(), sums.values.end(), sums.values.begin());
    return sums;
}

std::span<const std::int32_t> FastFolder::fold(std::span<const std::int32_t> sums, std::size_t period) {
    const std::size_t turns = (sums.size() - 1) / period;
    profiles_.resize(sums.size());
    halves_.resize(sums.size());
    fold_turns(sums.data(), turns, period, profiles_.data(), halves_.data());
    return std::span(profiles_).first(turns * period);
}

std::vector<FoldPeak> FastFolder::peaks(std::span<const std::int32_t> sums, std::span<const FoldBoxcar> boxcars,
                                        const PeriodSearch& search) {
    const std::size_t period = search.period;
    const std::span<const std::int32_t> profiles = fold(sums, period);
    boxcars = boxcars.first(search.least_sums.size());
    std::vector<FoldPeak> found;
    std::vector<std::int32_t> running(2 * period);
    for (std::size_t shift = search.shifts.first; shift < search.shifts.end && !boxcars.empty(); ++shift) {
        std::copy_n(&profiles[shift * period], period, running.data());
        std::copy_n(running.data(), boxcars.back().width, &running[period]);
        for (std::uint32_t i = 0; i < boxcars.size() && ((shift - search.shifts.first) & (boxcars[i].step - 1)) == 0;
             ++i)
            if (const std::int32_t sum = highest_sum(running.data(), boxcars[i].width, period);
                sum >= search.least_sums[i])
                found.push_back({static_cast<std::uint32_t>(shift), i, sum});
    }
    return found;
}

} // namespace ozma::dispersed
