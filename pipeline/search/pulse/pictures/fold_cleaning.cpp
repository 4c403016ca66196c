// Interference and red noise are dealt with after folding, where that costs next to nothing. Whatever is too weak to
// stand out in one profile of the cube does its picture no harm either. Nothing is blanked, so a burst, or a pulsar
// that strays from its phase, still shows where it is.
#include "pipeline/search/pulse/pictures/fold_cleaning.hpp"

#include "pipeline/core/statistics.hpp"

namespace ozma::pictures {
namespace {

bool is_off_pulse(const FoldGrid& grid, std::size_t column) {
    return column < grid.on_pulse.first || column >= grid.on_pulse.end;
}

// The deviation of one value, from sums of cells at these `offsets` from each other, with alternating signs. None if
// too few of the cells have data.
std::optional<double> deviation_between(std::span<const Canvas> canvases, std::initializer_list<std::size_t> offsets) {
    constexpr std::size_t too_few = 16;
    constexpr std::size_t enough = 1 << 14;
    const std::size_t cells = canvases.front().cells.size();
    const std::size_t step = canvases.size() * cells / enough | 1;
    std::vector<float> distances;
    for (const Canvas& canvas : canvases)
        for (std::size_t i = 0; i + std::max(offsets) < cells; i += step) {
            double difference = 0;
            double variance = 0;
            for (const std::size_t offset : offsets) {
                difference = canvas.cells[i + offset].mean() - difference;
                variance += 1 / canvas.cells[i + offset].count;
            }
            if (std::isfinite(difference))
                distances.push_back(static_cast<float>(std::abs(difference) / std::sqrt(variance)));
        }
    const double deviation = distances.size() < too_few ? 0 : median(distances) / median_distance_sigmas;
    if (deviation == 0)
        return std::nullopt;
    // The values were scaled to 1 before, from far more of them. Three errors of this estimate may be chance.
    return std::abs(std::log(deviation)) < 5 / std::sqrt(to_double(distances.size())) ? 1 : deviation;
}

// Red noise drops out of the difference between neighbouring bins, and a steady source out of how that changes from
// part to part. A period of a whole number of samples may leave neighbouring bins empty.
double white_deviation(std::span<const Canvas> canvases) {
    const std::size_t bins = canvases.front().x.cells;
    if (const std::optional<double> deviation = deviation_between(canvases, {0, 1, bins + 1, bins}))
        return *deviation;
    return deviation_between(canvases, {0, bins}).value_or(1);
}

void divide(std::span<Canvas> canvases, double deviation) {
    for (Canvas& canvas : canvases)
        for (Cell& cell : canvas.cells)
            cell.sum /= deviation;
}

// The median of some cells' means, at the mean of their columns. None if all are empty.
std::optional<Point> knot_in(std::span<const Cell> row, IndexRange columns, std::vector<float>& means) {
    means.clear();
    double column_sum = 0;
    for (std::size_t column = columns.first; column < columns.end; ++column)
        if (row[column].count > 0) {
            means.push_back(static_cast<float>(row[column].mean()));
            column_sum += to_double(column);
        }
    return means.empty() ? std::nullopt : std::optional(Point{column_sum / to_double(means.size()), median(means)});
}

// Each row's baseline runs straight between the medians of so many `pieces` on either side of the pulse. With no pieces
// it is level, at the mean of the two sides' medians.
void subtract_baselines(Canvas& canvas, const FoldGrid& grid, std::size_t pieces) {
    const std::size_t count = std::max<std::size_t>(pieces, 1);
    std::vector<IndexRange> ranges;
    for (const IndexRange side : {IndexRange{0, grid.on_pulse.first}, IndexRange{grid.on_pulse.end, canvas.x.cells}})
        for (std::size_t piece = 0; piece < count; ++piece)
            ranges.push_back(
                {side.first + side.size() * piece / count, side.first + side.size() * (piece + 1) / count});
    std::vector<float> means;
    std::vector<Point> knots;
    for (std::size_t index = 0; index < canvas.y.cells; ++index) {
        const std::span<Cell> row = canvas.row(index);
        knots.clear();
        for (const IndexRange& columns : ranges)
            if (const std::optional<Point> knot = knot_in(row, columns, means))
                knots.push_back(*knot);
        if (knots.empty())
            knots.push_back(knot_in(row, {0, row.size()}, means).value_or(Point{0, 0}));
        if (knots.size() == 1 || pieces == 0) {
            const double level = (knots.front().y + knots.back().y) / 2;
            knots = {{0, level}, {1, level}};
        }
        for (std::size_t column = 0, next = 1; column < row.size(); ++column) {
            if (next + 1 < knots.size() && to_double(column) > knots[next].x)
                ++next;
            const Point left = knots[next - 1];
            const double slope = (knots[next].y - left.y) / (knots[next].x - left.x);
            row[column].sum -= row[column].count * (left.y + slope * (to_double(column) - left.x));
        }
    }
}

// Whether the rows scatter more beside the pulse than white noise of this deviation would.
bool is_red(const Canvas& canvas, const FoldGrid& grid, double deviation) {
    std::vector<float> distances;
    for (std::size_t index = 0; index < canvas.y.cells; ++index) {
        std::vector<float> snrs;
        for (std::size_t column = 0; column < canvas.x.cells; ++column)
            if (const Cell& cell = canvas.row(index)[column]; cell.count > 0 && is_off_pulse(grid, column))
                snrs.push_back(static_cast<float>(cell.snr()));
        if (!snrs.empty())
            subtract_median(snrs);
        distances.insert(distances.end(), snrs.begin(), snrs.end());
    }
    // The median distance of n values is uncertain by 1.17 / sqrt(n) of itself.
    return !distances.empty() &&
           median(distances) / median_distance_sigmas > deviation * (1.05 + 4 / std::sqrt(to_double(distances.size())));
}

// The fewest pieces that leave the band's sum white, both in each part and over all of them. A piece spans at least a
// pulse's width, and enough bins that it takes little of the white noise.
std::size_t baseline_pieces(const FoldCube& cube) {
    const FoldGrid& grid = cube.grid;
    const Canvas sum = cube.by_time();
    const double min_bins = std::max(4.0 * to_double(grid.sample_bins), grid.width_turns * to_double(sum.x.cells));
    const auto most = static_cast<std::size_t>(to_double(sum.x.cells - grid.on_pulse.end) / min_bins);
    for (std::size_t pieces = 0; pieces < most; pieces = std::max<std::size_t>(2 * pieces, 1)) {
        Canvas rest = sum;
        subtract_baselines(rest, grid, pieces);
        const double deviation = white_deviation({&rest, 1});
        if (!is_red(rest, grid, deviation) && !is_red(rest.with_rows(1), grid, deviation))
            return pieces;
    }
    return most;
}

// Limits how far each cell lies from the median of its column. The limit grows with what a seventh of the parts reach,
// so a pulsar that nulls or scintillates is spared. Returns each part's mean squared distance beside the pulse, which
// is 0 for a part without data.
std::vector<float> clip_bursts(Canvas& canvas, const FoldGrid& grid) {
    constexpr double min_limit = 4;
    std::vector<Cell> squares(canvas.y.cells);
    std::vector<float> values;
    for (std::size_t column = 0; column < canvas.x.cells; ++column) {
        std::vector<std::pair<std::size_t, Cell*>> cells;
        values.clear();
        for (std::size_t part = 0; part < canvas.y.cells; ++part)
            if (Cell& cell = canvas.row(part)[column]; cell.count > 0) {
                cells.emplace_back(part, &cell);
                values.push_back(static_cast<float>(cell.mean()));
            }
        if (cells.size() < 3)
            continue;
        const double usual = median(values);
        const auto distance = [&](const Cell& cell) { return Cell{cell.sum - usual * cell.count, cell.count}.snr(); };
        for (std::size_t i = 0; i < cells.size(); ++i)
            values[i] = static_cast<float>(std::abs(distance(*cells[i].second)));
        const double limit = std::max(min_limit, 2.5 * value_at_rank(values, (values.size() - 1) * 6 / 7));
        for (const auto& [part, cell] : cells) {
            const double kept = std::clamp(distance(*cell), -limit, limit);
            cell->sum = usual * cell->count + kept * std::sqrt(cell->count);
            if (is_off_pulse(grid, column))
                squares[part] += {kept * kept, 1};
        }
    }
    std::vector<float> variances;
    for (const Cell& own : squares)
        variances.push_back(own.count > 0 ? static_cast<float>(own.mean()) : 0);
    return variances;
}

// A profile that scatters far more than the others gets the weight of its inverse variance.
void weight_parts(Canvas& canvas, std::span<const float> variances, double usual) {
    constexpr double noisy_ratio = 2.5;
    for (std::size_t part = 0; part < variances.size(); ++part)
        if (const double ratio = variances[part] / usual; ratio > noisy_ratio)
            for (Cell& cell : canvas.row(part))
                cell = {cell.sum / ratio, cell.count / ratio};
}

double usual_variance(std::span<const std::vector<float>> variances) {
    std::vector<float> all;
    for (const std::vector<float>& own : variances)
        std::ranges::copy_if(own, std::back_inserter(all), [](float variance) { return variance > 0; });
    return all.empty() ? 1 : std::max(median(all), 1.0F);
}

void clean_strips(FoldCube& cube) {
    divide(cube.strips, white_deviation(cube.strips));
    std::vector<std::vector<float>> variances;
    for (Canvas& strip : cube.strips)
        variances.push_back(clip_bursts(strip, cube.grid));
    const double usual = usual_variance(variances);
    for (std::size_t strip = 0; strip < variances.size(); ++strip)
        weight_parts(cube.strips[strip], variances[strip], usual);
}

// Clips what stands out only in the band's sum, which the strips then lose in equal shares. Returns as clip_bursts().
std::vector<float> clip_band(FoldCube& cube) {
    const Canvas before = cube.by_time();
    Canvas after = before;
    std::vector<float> variances = clip_bursts(after, cube.grid);
    for (Canvas& strip : cube.strips)
        for (std::size_t i = 0; i < strip.cells.size(); ++i)
            if (Cell& cell = strip.cells[i]; cell.count > 0)
                cell.sum += cell.count * (after.cells[i].mean() - before.cells[i].mean());
    return variances;
}

// Most bursts are not dispersed, so they stand out best while the strips have their delays back.
void clip_undispersed_bursts(FoldCube& cube) {
    const auto delay = [&](std::int64_t sign) {
        for (std::size_t strip = 0; strip < cube.strips.size(); ++strip)
            for (std::size_t part = 0; part < cube.grid.parts.cells; ++part) {
                const std::span<Cell> row = cube.strips[strip].row(part);
                std::rotate(row.data(), &row[cube.grid.column_of(-sign * cube.grid.strip_delays[strip])],
                            row.data() + row.size());
            }
    };
    delay(1);
    clip_band(cube);
    delay(-1);
}

void clean_band(FoldCube& cube) {
    const Canvas unscaled = cube.by_time();
    divide(cube.strips, white_deviation({&unscaled, 1}));
    const std::vector<float> variances = clip_band(cube);
    const double usual = usual_variance({&variances, 1});
    for (Canvas& strip : cube.strips)
        weight_parts(strip, variances, usual);
}

} // namespace

bool clean(FoldCube& cube) {
    const std::size_t pieces = baseline_pieces(cube);
    for (Canvas& strip : cube.strips)
        subtract_baselines(strip, cube.grid, pieces);
    if (cube.strips.size() > 1) {
        clean_strips(cube);
        clip_undispersed_bursts(cube);
    }
    clean_band(cube);
    return pieces > 0;
}

} // namespace ozma::pictures
