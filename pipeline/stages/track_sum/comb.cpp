#include "pipeline/stages/track_sum/comb.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/stages/noise/blocks.hpp"

#include <bit>
#include <numbers>
#include <numeric>

namespace ozma::drift {
namespace {

constexpr std::size_t taps_before = lanczos_taps / 2 - 1; // the column at or below a place
constexpr auto phases = static_cast<std::int64_t>(column_phases);

// `cells` starts at the first tap.
[[gnu::always_inline]] inline float interpolate(const float* cells, const std::array<float, lanczos_taps>& weights) {
    const auto pair = [&](std::size_t tap) { return weights[tap] * cells[tap] + weights[tap + 4] * cells[tap + 4]; };
    return (pair(0) + pair(1)) + (pair(2) + pair(3));
}

constexpr double interpolation_reach = lanczos_taps / 2.0 + 1;

std::size_t phases_of(double place) {
    return static_cast<std::size_t>(to_phases(place));
}

PowerSum interpolated(std::span<const float> cells, double place, float powers) {
    const float* const first = &cells[phases_of(place) / column_phases - taps_before];
    if (first[taps_before] == 0 && first[taps_before + 1] == 0)
        return {};
    return {interpolate(first, lanczos_weights[phases_of(place) % column_phases]), powers, powers};
}

// Each tap is summed over the rows, and the taps only at the end.
OZMA_VECTORIZED PowerSum interpolated_along(std::span<const float> cells, std::span<const Column> firsts, Track track,
                                            std::span<const RowNoise> noise) {
    const std::size_t row_cells = cells.size() / firsts.size();
    const double last_place = to_double(row_cells) - interpolation_reach;
    EightFloats taps{};
    PowerSum sum;
    for (std::size_t row = 0; row < firsts.size(); ++row) {
        const double place = track.at(to_double(static_cast<std::int64_t>(row))) - to_double(firsts[row]);
        if (place < interpolation_reach || place > last_place || noise[row].powers == 0)
            continue;
        const float* const first = &cells[row * row_cells + phases_of(place) / column_phases - taps_before];
        if (first[taps_before] == 0 && first[taps_before + 1] == 0)
            continue;
        EightFloats own;
        EightFloats weights;
        std::memcpy(&own, first, sizeof own);
        std::memcpy(&weights, &lanczos_weights[phases_of(place) % column_phases], sizeof weights);
        taps += own * weights * noise[row].weight;
        sum.mean += noise[row].powers * noise[row].weight;
        sum.variance += noise[row].powers * noise[row].weight * noise[row].weight;
    }
    for (std::size_t tap = 0; tap < lanczos_taps; ++tap)
        sum.excess += taps[tap];
    return sum;
}

PowerSum boxed(const Grid& grid, std::span<const float> cells, double place, double width, float powers) {
    // Cell i covers from i to i + 1 here.
    const double low = place + 0.5 - width / 2;
    const double high = low + width;
    double excess = 0;
    double shares = 0;
    double squares = 0;
    for (auto i = static_cast<std::size_t>(low); to_double(i) < high; ++i) {
        const double share = cells[i] == 0 ? 0 : std::min(high, to_double(i + 1)) - std::max(low, to_double(i));
        excess += share * cells[i];
        shares += share;
        squares += share * share;
    }
    return {excess, powers * shares, powers * std::min(squares * grid.bins_per_value, shares * shares)};
}

// The sums of teeth one column apart, in the form that vectorises.
struct ColumnSums {
    explicit ColumnSums(std::size_t count) : excess(count), mean(count), variance(count) {}

    std::vector<float> excess;
    std::vector<float> mean;
    std::vector<float> variance;
};

// Adds one row, from the first tooth's column on. Without `weights` its cells are taken as they are.
OZMA_VECTORIZED void add_row(const float* __restrict cells, const std::array<float, lanczos_taps>* weights,
                             RowNoise noise, std::size_t count, float* __restrict excess, float* __restrict mean,
                             float* __restrict variance) {
    const auto add = [=](std::size_t i, float power, std::uint32_t bits) __attribute__((always_inline)) {
        const auto is_live =
            static_cast<float>(static_cast<std::int32_t>(std::min(bits << 1, 1U))); // a branch is not vectorised
        excess[i] += is_live * noise.weight * power;
        mean[i] += is_live * (noise.weight * noise.powers);
        variance[i] += is_live * (noise.weight * noise.weight * noise.powers);
    };
    const auto bits_at = [=](std::size_t i) { return std::bit_cast<std::uint32_t>(cells[i]); };
    if (weights == nullptr) {
        for (std::size_t i = 0; i < count; ++i)
            add(i, cells[i], bits_at(i));
        return;
    }
    const std::array<float, lanczos_taps> own = *weights;
    for (std::size_t i = 0; i < count; ++i)
        add(i, interpolate(cells + i - taps_before, own), bits_at(i) | bits_at(i + 1));
}

} // namespace

const std::array<std::array<float, lanczos_taps>, column_phases> lanczos_weights = [] {
    const auto sinc = [](double x) { return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x); };
    std::array<std::array<float, lanczos_taps>, column_phases> all{};
    for (std::size_t phase = 0; phase < column_phases; ++phase) {
        for (std::size_t tap = 0; tap < lanczos_taps; ++tap) {
            const double x = to_double(tap) - to_double(taps_before) - to_double(phase) / column_phases;
            all[phase][tap] = static_cast<float>(sinc(x) * sinc(2 * x / lanczos_taps));
        }
        const float total = std::reduce(all[phase].begin(), all[phase].end());
        for (float& weight : all[phase])
            weight /= total;
    }
    return all;
}();

PowerSum power_at(const Grid& grid, std::span<const float> cells, double place, double width, RowNoise noise) {
    const bool is_stored = grid.stored();
    const double reach = is_stored ? width / 2 + 1 : interpolation_reach;
    if (noise.powers == 0 || place < reach || place + reach > to_double(cells.size()))
        return {};
    const PowerSum sum = width == 0  ? boxed(grid, cells, to_double(nearest_whole(place)), 1, noise.powers)
                         : is_stored ? boxed(grid, cells, place, width, noise.powers)
                                     : interpolated(cells, place, noise.powers);
    const double weight = noise.weight;
    return {sum.excess * weight, sum.mean * weight, sum.variance * weight * weight};
}

PowerSum power_along(const Grid& grid, std::span<const float> cells, std::span<const Column> firsts, Track track,
                     double width, std::span<const RowNoise> noise) {
    if (!grid.stored() && width > 0)
        return interpolated_along(cells, firsts, track, noise);
    const std::size_t row_cells = cells.size() / firsts.size();
    PowerSum sum;
    for (std::size_t row = 0; row < firsts.size(); ++row)
        sum += power_at(grid, cells.subspan(row * row_cells, row_cells),
                        track.at(to_double(row)) - to_double(firsts[row]), width, noise[row]);
    return sum;
}

std::int64_t Comb::phases_at(std::size_t index) const {
    const FixedTrack tooth = first_tooth();
    return tooth.origin * phases + tooth.at(first_row + index) / to_fixed(1.0 / column_phases);
}

Columns Comb::columns(std::size_t index) const {
    const auto reach = static_cast<Column>(whole_up(width / 2) + lanczos_taps);
    const Column first = round_down(phases_at(index), phases) / phases;
    return {first - reach, first + static_cast<Column>(teeth - 1) * to_phases(spacing) / phases + reach};
}

std::vector<PowerSum> sum_comb(const Grid& grid, const Comb& comb,
                               const std::function<std::span<const float>(std::size_t)>& cells_of) {
    std::vector<PowerSum> sums(comb.teeth);
    const auto spacing = static_cast<std::size_t>(to_phases(comb.spacing));
    const bool is_boxed = grid.stored() && comb.width > 0;
    const double width = to_whole_phases(comb.width);
    ColumnSums of_columns(is_boxed ? 0 : (comb.teeth - 1) * spacing / column_phases + 1);
    for (std::size_t index = 0; index < comb.noise.size(); ++index) {
        if (comb.noise[index].powers == 0)
            continue;
        const std::span<const float> cells = cells_of(index);
        const auto place = static_cast<std::size_t>(comb.phases_at(index) - comb.columns(index).first * phases);
        if (!is_boxed)
            add_row(&cells[place / column_phases], comb.width > 0 ? &lanczos_weights[place % column_phases] : nullptr,
                    comb.noise[index], of_columns.mean.size(), of_columns.excess.data(), of_columns.mean.data(),
                    of_columns.variance.data());
        for (std::size_t tooth = 0; tooth < comb.teeth && is_boxed; ++tooth)
            sums[tooth] +=
                power_at(grid, cells, to_double(place + tooth * spacing) / column_phases, width, comb.noise[index]);
    }
    for (std::size_t tooth = 0; tooth < comb.teeth && !is_boxed; ++tooth) {
        const std::size_t i = tooth * spacing / column_phases;
        sums[tooth] = {of_columns.excess[i], of_columns.mean[i], of_columns.variance[i]};
    }
    return sums;
}

} // namespace ozma::drift
