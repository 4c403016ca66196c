#include "pipeline/search/drift/dips.hpp"

#include "pipeline/core/timings.hpp"
#include "pipeline/search/drift/lasting_level.hpp"

namespace ozma::drift {
namespace {

constexpr auto bin_width = static_cast<Column>(voltage_bin_columns);
constexpr Column dip_tile = 64 * bin_width;
constexpr Column sampled_every = 4 * bin_width; // in looking for tiles with a dip
constexpr Column sampled_at_once = 128 * dip_tile;
constexpr Column median_reach = 31 * bin_width; // to each side
constexpr Column middle_reach = 5 * bin_width;
// A column takes the highest level within this reach, since one that is too low on an edge would make a false line.
constexpr Column edge_reach = bin_width;
// A dip costs a track about one of S/N for each standard deviation of a column's mean. It is believed from one of those
// on, and fully from 1.6. The sample of a tile errs by a quarter of one, and so shows nearly all of that depth.
constexpr float dip_margin = 1.75F;
constexpr double sampled_dip_snr = -3.4;
constexpr float lowest_level = 1e-5F; // a cell's rounding is then a hundredth of its noise

// Some neighbouring columns of one piece.
struct PiecePart {
    Columns columns;
    Columns bounds; // that may be looked at
    std::span<const RowNoise> noise;
};

// The part's tiles whose mean is significantly low, by their first columns.
std::vector<Column> low_tiles(PowerWindow& power_window, const TrackPlan& plan, const PiecePart& part) {
    const Columns sampled = part.columns.within(part.bounds);
    const Column first = round_up(sampled.first, sampled_every);
    if (first >= sampled.end)
        return {};
    const Comb comb{plan.chirps.size() / 2,
                    0,
                    part.noise,
                    {to_double(first), 0},
                    fft::divide_up(Columns{first, sampled.end}.size(), sampled_every),
                    sampled_every};
    const std::vector<PowerSum> teeth = std::move(power_window.sum({&comb, 1}).front());
    std::vector<PowerSum> tiles(part.columns.size() / dip_tile);
    for (std::size_t i = 0; i < teeth.size(); ++i)
        tiles[(static_cast<std::size_t>(first - part.columns.first) + i * sampled_every) / dip_tile] += teeth[i];
    std::vector<Column> low;
    for (std::size_t i = 0; i < tiles.size(); ++i)
        if (tiles[i].snr() < sampled_dip_snr)
            low.push_back(part.columns.first + static_cast<Column>(i) * dip_tile);
    return low;
}

// A running median, which narrows near an end of the bounds so that it stays centred. Beside a step it would be drawn
// towards the other side, so there it gives way to the median of three: of the bins below, those above, and the middle
// few.
float level_at(const LastingLevel& lasting, Columns bounds, Column column) {
    column = std::clamp(column, bounds.first, round_down(bounds.end - 1, bin_width));
    const Column reach =
        std::min({median_reach, column - bounds.first, round_down(bounds.end - 1 - column, bin_width)});
    const Columns below{column - reach, column + 1};
    const Columns above{column, column + reach + 1};
    const Columns middle = Columns{below.first, above.end}.within({column - middle_reach, column + middle_reach + 1});
    const double bins = to_double(reach) * 2 / bin_width + 1;
    Estimate level = lasting.level({below.first, above.end}, bins);
    std::array three{lasting.level(below, bins).value, lasting.level(above, bins).value,
                     lasting.level(middle, bins).value};
    const float is_step = Estimate{three[0], 2 * level.error * level.value}.belief(three[1]);
    level = {std::lerp(level.value, short_median(three), is_step), dip_margin * level.error};
    if (level.value < 1 && level.belief(1) > 0)
        level.error *= std::min(lasting.ripple_factor(below), lasting.ripple_factor(above));
    return std::clamp(std::lerp(1.0F, level.value, level.belief(1)), lowest_level, 1.0F);
}

// [column of the tile], or nothing if a few of its bins show that it has no dip.
std::vector<float> dip_levels(const LastingLevel& lasting, const PiecePart& tile) {
    constexpr Column tried_every = 16 * bin_width;
    bool has_dip = false;
    for (Column column = tile.columns.first; column < tile.columns.end + tried_every && !has_dip; column += tried_every)
        has_dip = level_at(lasting, tile.bounds, std::min(column, round_up(tile.columns.end, bin_width))) < 1;
    if (!has_dip)
        return {};
    std::vector<float> of_bins;
    for (Column column = tile.columns.first - edge_reach; column < tile.columns.end + edge_reach; column += bin_width)
        of_bins.push_back(level_at(lasting, tile.bounds, column));
    std::vector<float> levels;
    for (std::size_t i = 0; i < tile.columns.size(); ++i)
        levels.push_back(std::ranges::max(std::span(of_bins).subspan(i / bin_width, 2 * edge_reach / bin_width + 1)));
    return levels;
}

// Some rows lack the dip, and must not be raised with it: those of a burst that came in after the filter, and those
// whose own level happened to follow the edge. Their dips may have another shape, so a fill errs high.
std::vector<float> fills_of(PowerWindow& power_window, const TrackPlan& plan, const Division& dip) {
    constexpr double error_margin = 1.5; // one in a million rows of noise is then taken to be filled
    const std::size_t width = dip.levels.size();
    const std::vector<float> cells =
        power_window.cut_one({plan.chirps.size() / 2, 0, std::vector(plan.rows, dip.first), width});
    std::vector<float> fills(plan.rows);
    std::map<float, MedianLevel> by_median; // by the row's powers
    std::vector<float> over_dip;
    std::vector<float> of_depth;
    for (std::size_t row = 0; row < plan.rows; ++row) {
        const float powers = dip.noise[row].powers;
        over_dip.clear();
        of_depth.clear();
        for (std::size_t i = 0; i < width; i += bin_width)
            if (const float cell = cells[row * width + i]; cell != 0 && dip.levels[i] < 1 && powers > 0) {
                over_dip.push_back((1 + cell / powers) / dip.levels[i]);
                of_depth.push_back((1 + cell / powers - dip.levels[i]) / (1 - dip.levels[i]));
            }
        if (over_dip.empty())
            continue;
        const MedianLevel& own = by_median.try_emplace(powers, powers).first->second;
        const Estimate excess{
            static_cast<float>(std::log(std::max(own.level(over_dip), 1.0))),
            static_cast<float>(error_margin / std::sqrt(own.level_shape(to_double(over_dip.size()))))};
        if (const float belief = excess.belief(0); belief > 0)
            fills[row] = belief * std::clamp(value_at_rank(of_depth, 3 * of_depth.size() / 4), 0.0F, 1.0F);
    }
    return std::ranges::max(fills) > 0 ? fills : std::vector<float>();
}

std::vector<PiecePart> parts_of(const TrackPlan& plan, const Coverage& coverage, Columns columns) {
    std::vector<PiecePart> parts;
    const IndexRange pieces = plan.layout.pieces_in(columns);
    for (std::size_t piece = pieces.first; piece < pieces.end; ++piece) {
        const Columns bounds = columns.within(plan.layout.pieces()[piece].columns);
        const Column origin = plan.layout.pieces()[piece].origin;
        const Columns tiles{origin + round_down(bounds.first - origin, dip_tile),
                            origin + round_up(bounds.end - origin, dip_tile)};
        for (Column first = tiles.first; first < tiles.end && coverage.total(piece) > 0; first += sampled_at_once)
            parts.push_back({tiles.within({first, first + sampled_at_once}), bounds, coverage.rows_of(piece)});
    }
    return parts;
}

} // namespace

void level_dips(PowerWindow& power_window, const TrackPlan& plan, const Coverage& coverage, Columns columns,
                ThreadTeam& team) {
    const Timed timed("drift: levelling");
    const std::vector<PiecePart> parts = parts_of(plan, coverage, columns);
    std::vector<std::vector<Column>> low(parts.size());
    team.run_all(parts.size(), [&](std::size_t i, std::size_t) { low[i] = low_tiles(power_window, plan, parts[i]); });

    // A dip may reach some way into the tiles beside a low one.
    std::vector<PiecePart> tiles;
    for (std::size_t i = 0; i < parts.size(); ++i)
        for (const Column first : low[i])
            for (const Column near : {first - dip_tile, first, first + dip_tile})
                if (const Columns own = parts[i].bounds.within({near, near + dip_tile});
                    !own.empty() && (tiles.empty() || own.first >= tiles.back().columns.end))
                    tiles.push_back({own, parts[i].bounds, parts[i].noise});

    std::vector<Division> dips(tiles.size());
    const std::vector<IndexRange> runs = runs_of_neighbours(tiles.size(), [&](std::size_t i) {
        return tiles[i].columns.first == tiles[i - 1].columns.end && tiles[i].bounds.first == tiles[i - 1].bounds.first;
    });
    team.run_all(runs.size(), [&](std::size_t run, std::size_t) {
        const auto [first, end] = runs[run];
        const Columns seen{tiles[first].columns.first - median_reach - edge_reach,
                           tiles[end - 1].columns.end + median_reach + edge_reach + bin_width};
        const LastingLevel lasting(power_window, plan, tiles[first].noise, seen.within(tiles[first].bounds), bin_width);
        for (std::size_t i = first; i < end; ++i)
            if (Division dip{tiles[i].columns.first, dip_levels(lasting, tiles[i]), tiles[i].noise};
                !dip.levels.empty()) {
                dip.fills = fills_of(power_window, plan, dip);
                dips[i] = std::move(dip);
            }
    });
    std::erase_if(dips, [](const Division& dip) { return dip.levels.empty(); });
    power_window.divide(dips);
}

} // namespace ozma::drift
