#include "pipeline/stages/dm_plan/mask_map.hpp"

#include "pipeline/storage/state.hpp"

namespace ozma::dispersed {
namespace {

constexpr std::size_t map_times = 128;
constexpr std::size_t map_frequencies = 256;
constexpr std::uint32_t whole_cell = 1U << 24;

Scale map_time(const Axes& axes) {
    const Axes::Run& last = axes.runs().back();
    const double end_s = last.start_s + to_double(last.samples) / axes.recording().sample_rate_hz;
    return {"Time", "s", axes.start_s(), (end_s - axes.start_s()) / map_times, map_times};
}

Scale map_frequency(const Axes& axes) {
    double low_hz = std::numeric_limits<double>::infinity();
    double high_hz = -low_hz;
    for (std::size_t subband = 0; subband < axes.subbands(); ++subband)
        for (const std::size_t bin : {std::size_t{0}, axes.bins()}) {
            const double edge_hz = axes.frequency_hz(subband, bin) - axes.bin_step_hz(subband) / 2;
            low_hz = std::min(low_hz, edge_hz);
            high_hz = std::max(high_hz, edge_hz);
        }
    return {"Frequency", "Hz", low_hz, (high_hz - low_hz) / map_frequencies, map_frequencies};
}

// Calls `take(cell, fraction)` for each cell that the interval overlaps, with the fraction of the cell that it covers.
template <typename Take>
void for_covered_cells(const Scale& scale, Interval interval, Take take) {
    constexpr double rounding = 1e-9;
    const double low = (interval.low - scale.first) / scale.step;
    const double high = (interval.high - scale.first) / scale.step;
    for (std::size_t cell = scale.nearest_cell(interval.low); cell <= scale.nearest_cell(interval.high); ++cell)
        if (const double fraction = std::min(high, to_double(cell + 1)) - std::max(low, to_double(cell));
            fraction > rounding)
            take(cell, fraction);
}

void fill_up(std::uint32_t& cell, std::uint32_t more) {
    cell = static_cast<std::uint32_t>(std::min<std::uint64_t>(std::uint64_t{cell} + more, whole_cell));
}

} // namespace

void MaskMap::add(std::span<const MaskPatch> patches, double start_s, double sample_s, const Axes& axes) {
    if (patches.empty())
        return;
    cells.resize(map_times * map_frequencies);
    const Scale time = map_time(axes);
    const Scale frequency = map_frequency(axes);
    for (const MaskPatch& patch : patches)
        for_covered_cells(
            time,
            {start_s + to_double(patch.samples.first) * sample_s, start_s + to_double(patch.samples.end) * sample_s},
            [&](std::size_t row, double row_fraction) {
                for_covered_cells(frequency, patch.hz, [&](std::size_t column, double fraction) {
                    fill_up(
                        cells[row * map_frequencies + column],
                        static_cast<std::uint32_t>(whole_up(whole_cell * patch.fraction * row_fraction * fraction)));
                });
            });
}

void MaskMap::add(const MaskMap& other) {
    require_valid(other.cells.empty() || other.cells.size() == map_times * map_frequencies);
    cells.resize(std::max(cells.size(), other.cells.size()));
    for (std::size_t i = 0; i < other.cells.size(); ++i)
        fill_up(cells[i], other.cells[i]);
}

std::optional<Panel> MaskMap::panel(const Axes& axes) const {
    if (cells.size() != map_times * map_frequencies)
        return std::nullopt;
    Panel fractions{"Masked by the pulse search", map_frequency(axes), map_time(axes), "Masked share", {}};
    for (const std::uint32_t cell : cells)
        fractions.values.push_back(static_cast<float>(cell) / whole_cell);
    return fractions;
}

} // namespace ozma::dispersed
