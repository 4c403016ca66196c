#include "pipeline/cadence/strip.hpp"

#include "pipeline/pictures/narrowband.hpp"
#include "pipeline/result/places.hpp"
#include "pipeline/search/drift/drift_search.hpp"
#include "pipeline/stages/noise/local_noise.hpp"
#include "pipeline/stages/noise/stored_noise.hpp"

#include <map>
#include <numeric>

namespace ozma::cadence {
namespace {

constexpr std::size_t most_levelled_rows = 1024; // up to this many, each spectrum has a level of its own
constexpr std::size_t most_strip_rows = 32;
constexpr double block_cells = 64;
constexpr double least_half_cells = 2.5 * block_cells; // for a median of five blocks
constexpr float no_power = std::numeric_limits<float>::quiet_NaN();

pictures::Zoom zoom_for(const Axes& axes, const StripRequest& request) {
    const double bin_hz = std::abs(axes.bin_step_hz());
    const std::size_t row_spectra = fft::divide_up(axes.end_spectrum(), most_levelled_rows);
    const Scale time{"", "s", axes.start_s(), to_double(row_spectra) * axes.spectrum_s(),
                     fft::divide_up(axes.end_spectrum(), row_spectra)};
    const double duration_s = time.end() - time.first;
    const double column_hz = (2 * std::floor(request.cell_hz / bin_hz / 6) + 1) * bin_hz; // odd, so it has a middle bin
    const Scale across = Scale::around_zero(
        "", "Hz", column_hz, whole_up(std::max(request.half_cells, least_half_cells) * request.cell_hz / column_hz));
    const std::size_t subband = pictures::subband_for(axes, {.channel = request.channel,
                                                             .frequency_hz = request.line.at(time.first),
                                                             .drift_hz_per_s = request.line.drift_hz_per_s,
                                                             .width_s = duration_s});
    // The still view only tells the painter which frequencies are needed.
    const double swept_hz = std::abs(request.line.drift_hz_per_s) * duration_s + across.end() - across.first;
    return {subband, pictures::frames_in(axes, subband, time, row_spectra),
            pictures::View{{0, request.line.at(time.first + duration_s / 2)},
                           {Scale::around_zero("", "Hz", swept_hz, 0), {"", "s", time.first, duration_s, 1}}},
            pictures::View{request.line, {across, time}}};
}

// Each row of the canvas over its own level, so that neither a loud spectrum nor a change of gain shows.
pictures::Canvas levelled(const pictures::Canvas& canvas, const BlockRule& blocks, double gamma_shape) {
    pictures::Canvas ratios = canvas;
    std::map<double, PowerRule> rules; // by the values in a cell
    std::vector<float> powers(canvas.x.cells);
    std::vector<float> level(canvas.x.cells);
    for (std::size_t row = 0; row < canvas.y.cells; ++row) {
        const std::span<pictures::Cell> cells = ratios.row(row);
        const double count = std::ranges::max(cells, {}, &pictures::Cell::count).count;
        if (count == 0)
            continue;
        std::ranges::transform(cells, powers.begin(), [](const auto& cell) { return static_cast<float>(cell.mean()); });
        measure_level(powers, rules.try_emplace(count, blocks, count * gamma_shape, true).first->second, level);
        for (std::size_t i = 0; i < cells.size(); ++i)
            cells[i] = level[i] >= least_live_level && powers[i] != 0
                           ? pictures::Cell{cells[i].sum / level[i], cells[i].count}
                           : pictures::Cell{};
    }
    return ratios;
}

// How far the line is from the middle of its bin, on average over the spectra in some stretch of time.
double mean_offset_hz(const Axes& axes, const pictures::Zoom& zoom, Interval time_s) {
    pictures::Cell offsets;
    for (const pictures::Frame& frame : zoom.frames)
        if (frame.middle_s >= time_s.low && frame.middle_s < time_s.high) {
            const double bin = bin_at(axes, zoom.subband, zoom.following->line.at(frame.middle_s));
            offsets += {(bin - std::round(bin)) * axes.bin_step_hz(zoom.subband), 1};
        }
    return offsets.count > 0 ? offsets.mean() : 0;
}

Strip strip_of(const PictureContext& context, const Axes& axes, const pictures::Zoom& zoom, double cell_hz) {
    const pictures::Canvas& canvas = zoom.following->canvas;
    const double column_bins = canvas.x.step / std::abs(axes.bin_step_hz());
    const double bins_correlation =
        context.noise ? context.noise->bins_per_value : bins_per_value(make_window(context.settings.window, 1024));
    const double value_shape =
        (context.noise ? context.noise->gamma_shape : to_double(axes.recording().polarizations)) /
        std::min(bins_correlation, column_bins);
    const std::size_t together = fft::divide_up(canvas.y.cells, most_strip_rows);
    Strip strip{.column_hz = canvas.x.step,
                .row_s = to_double(together) * canvas.y.step,
                .correlation = std::max(bins_correlation / column_bins, 1.0)};
    const BlockRule blocks{.size = static_cast<std::size_t>(block_cells * cell_hz / strip.column_hz),
                           .correlation = static_cast<float>(strip.correlation)};
    const pictures::Canvas ratios = levelled(canvas, blocks, value_shape);
    for (std::size_t first = 0; first < canvas.y.cells; first += together) {
        const std::size_t end = std::min(first + together, canvas.y.cells);
        std::vector<pictures::Cell> sums(canvas.x.cells);
        for (std::size_t row = first; row < end; ++row)
            for (std::size_t i = 0; i < sums.size(); ++i)
                sums[i] += ratios.row(row)[i];
        const double count = std::ranges::max(sums, {}, &pictures::Cell::count).count;
        const Interval time_s{canvas.y.first + to_double(first) * canvas.y.step,
                              canvas.y.first + to_double(end) * canvas.y.step};
        Strip::Row& row = strip.rows.emplace_back(Strip::Row{
            (time_s.low + time_s.high) / 2,
            ((context.noise ? mean_offset_hz(axes, zoom, time_s) : 0) - canvas.x.middle(0)) / strip.column_hz});
        for (const pictures::Cell& cell : sums)
            row.values.push_back(2 * cell.count > count ? static_cast<float>(cell.mean()) : no_power);
        if (count == 0)
            continue;
        strip.gamma_shape = std::max(strip.gamma_shape, count * value_shape);
        const auto expected = static_cast<float>(1 / std::sqrt(count * value_shape));
        const LocalNoise noise = measure_noise(row.values, blocks, expected);
        // Clipping lowers the level and the scatter of a sum of few powers, whose distribution is known anyway.
        const bool is_skewed = count * value_shape < 10;
        for (std::size_t i = 0; i < sums.size(); ++i)
            row.values[i] = noise.scatter[i] == 0 ? no_power
                            : is_skewed           ? (row.values[i] - 1) / std::max(noise.scatter[i], expected)
                                                  : (row.values[i] - noise.level[i]) / noise.scatter[i];
    }
    return strip;
}

} // namespace

void read_strips(const Recording& recording, const SearchSettings& settings, std::span<const StripRequest> requests,
                 const std::function<void(std::size_t, const Strip&)>& use) {
    constexpr std::size_t most_cells = std::size_t{1} << 22; // 64 MB
    const Axes axes = drift::fine_axes(recording.info, settings);
    const PictureContext context{
        recording, settings, recording.info.spectra ? std::optional(estimate_noise(recording, axes)) : std::nullopt};
    // Stored spectra are read once for all the strips of a batch, which share a subband.
    std::vector<std::pair<std::size_t, pictures::Zoom>> batch;
    std::size_t cells = 0;
    const auto finish_batch = [&] {
        std::vector<pictures::Zoom*> zooms(batch.size());
        std::ranges::transform(batch, zooms.begin(), [](auto& entry) { return &entry.second; });
        paint(context, axes, zooms);
        for (const auto& [index, zoom] : batch)
            use(index, strip_of(context, axes, zoom, requests[index].cell_hz));
        batch.clear();
        cells = 0;
    };
    std::vector<std::size_t> order(requests.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t index) { return requests[index].line.frequency_hz; });
    for (const std::size_t index : order) {
        pictures::Zoom zoom = zoom_for(axes, requests[index]);
        const double bin = bin_at(axes, zoom.subband, zoom.still.line.frequency_hz);
        if (zoom.frames.empty() || !(bin >= -0.5 && bin <= to_double(axes.bins()) - 0.5)) {
            use(index, {});
            continue;
        }
        if (!batch.empty() &&
            (zoom.subband != batch.front().second.subband || needs_own_spectra(axes, zoom) || cells > most_cells))
            finish_batch();
        cells += zoom.following->canvas.cells.size();
        batch.emplace_back(index, std::move(zoom));
    }
    if (!batch.empty())
        finish_batch();
}

} // namespace ozma::cadence
