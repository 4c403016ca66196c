#include "pipeline/live/band_history.hpp"

#include "pipeline/core/quantity.hpp"
#include "pipeline/live/mean_powers.hpp"

namespace ozma::live {
namespace {

constexpr std::size_t most_cells = 590; // two pixels each, in a wide plot
constexpr std::size_t most_waterfall_rows = 240;
constexpr auto blank = static_cast<float>(no_value);

float mean_in_decibels(float sum, float count) {
    return sum > 0 ? 10 * std::log10(sum / count) : blank;
}

Scale frequency_scale(const SearchResult& result, std::size_t bins) {
    const Axes& axes = result.axes;
    std::vector<double> edges;
    for (std::size_t subband = 0; subband < axes.subbands(); ++subband)
        for (const double bin : {-0.5, to_double(bins) - 0.5})
            edges.push_back(result.first_frequency_hz(subband) + bin * result.bin_step_hz(subband));
    const auto [low, high] = std::ranges::minmax(edges);
    const auto cells = static_cast<std::size_t>(
        std::clamp(std::round((high - low) / std::abs(result.bin_step_hz(0))), 1.0, to_double(most_cells)));
    return {axes.recording().center_frequency_hz ? "Frequency" : "Baseband frequency", "Hz", low,
            (high - low) / to_double(cells), cells};
}

} // namespace

// A wide line's bins are averaged, so that it has about eight cells.
Panel spectrum_around(const SearchResult& result, const Candidate& line) {
    constexpr std::size_t half_cells = 40;
    const double bin_hz = result.bin_step_hz(line.subband);
    const double cell_hz =
        std::abs(bin_hz) * std::max(std::round(line.bandwidth_hz.value_or(0) / 8 / std::abs(bin_hz)), 1.0);
    const Scale x = Scale::around_zero("Frequency from " + frequency_text(line.frequency_hz, std::abs(bin_hz)), "Hz",
                                       cell_hz, half_cells);
    std::vector<float> sums(x.cells);
    std::vector<float> counts(x.cells);
    const std::vector<float> powers = mean_powers(result, line.subband, {0, mean_bins(result)});
    for (std::size_t bin = 0; bin < powers.size(); ++bin)
        if (const double hz = (to_double(bin) - to_double(line.bin)) * bin_hz;
            std::abs(hz) < x.end() && powers[bin] > 0) {
            sums[x.nearest_cell(hz)] += powers[bin];
            ++counts[x.nearest_cell(hz)];
        }
    std::ranges::transform(sums, counts, sums.begin(), mean_in_decibels);
    return {"Mean spectrum", x, {}, "Power per sample (dB)", sums};
}

CoarseSpectrum::CoarseSpectrum(const SearchResult& result) {
    const std::size_t bins = mean_bins(result);
    x = frequency_scale(result, bins);
    mean.resize(x.cells);
    highest.resize(x.cells);
    std::vector<float> counts(x.cells);
    for (std::size_t subband = 0; subband < result.axes.subbands(); ++subband) {
        const std::vector<float> powers = mean_powers(result, subband, {0, bins});
        const double first_hz = result.first_frequency_hz(subband);
        const double step_hz = result.bin_step_hz(subband);
        for (std::size_t bin = 0; bin < bins; ++bin)
            if (const float power = powers[bin]; power > 0) {
                const std::size_t cell = x.nearest_cell(first_hz + to_double(bin) * step_hz);
                mean[cell] += power;
                highest[cell] = std::max(highest[cell], power);
                ++counts[cell];
            }
    }
    for (std::size_t cell = 0; cell < x.cells; ++cell) {
        mean[cell] = mean_in_decibels(mean[cell], counts[cell]);
        highest[cell] = mean_in_decibels(highest[cell], 1);
    }
}

void RecentWaterfall::add(const CoarseSpectrum& spectrum, double end_s, double step_s) {
    if (x_ && x_->cells != spectrum.x.cells)
        return;
    const double skipped = x_ ? std::round((end_s - end_s_) / step_s) - 1 : 0;
    rows_.insert(rows_.end(), static_cast<std::size_t>(std::clamp(skipped, 0.0, to_double(most_waterfall_rows))),
                 std::vector(spectrum.x.cells, blank));
    rows_.push_back(spectrum.highest);
    while (rows_.size() > most_waterfall_rows)
        rows_.pop_front();
    std::tie(x_, end_s_, step_s_) = std::tie(spectrum.x, end_s, step_s);
}

std::optional<Panel> RecentWaterfall::panel() const {
    if (!x_)
        return std::nullopt;
    Panel panel{
        "Waterfall",
        *x_,
        Scale{"Time before the last segment's end", "s", -to_double(rows_.size()) * step_s_, step_s_, rows_.size()},
        "Highest bin (dB)",
        {}};
    for (const std::vector<float>& row : rows_)
        panel.values.insert(panel.values.end(), row.begin(), row.end());
    return panel;
}

} // namespace ozma::live
