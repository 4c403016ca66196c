#include "pipeline/output/report/panorama.hpp"

#include "pipeline/output/report/html.hpp"
#include "pipeline/output/stored_masks.hpp"

#include <fmt/core.h>

#include <numeric>

namespace ozma::report {
namespace {

constexpr double panorama_columns = 1182; // one for each pixel of a wide plot

// The cells of `x` whose middles lie within `width` about `middle`, or else the nearest.
IndexRange cells_under(const Scale& x, double middle, double width) {
    const double reach = std::max(std::abs(width) - 0.999 * x.step, 0.0) / 2;
    return {x.nearest_cell(middle - reach), x.nearest_cell(middle + reach) + 1};
}

} // namespace

// The mean and the highest of the bins in each cell of the axis.
struct Panorama::Envelope {
    explicit Envelope(std::size_t cells)
        : means(cells), counts(cells), highest(cells, static_cast<float>(no_value)), thresholds(highest) {}

    std::vector<float> means;
    std::vector<float> counts;
    std::vector<float> highest;
    std::vector<float> thresholds; // at each cell's highest bin
};

Panorama::Panorama(const Spectra& spectra) : spectra_(spectra) {
    std::vector<Interval> bands;
    for (std::size_t row = 0; row < spectra.rows().size(); ++row)
        bands.push_back(spectra.band_hz(row));
    std::ranges::sort(bands, {}, &Interval::low);
    const double width_hz = bands.front().high - bands.front().low;
    const auto overlap = [&](Interval a, Interval b) { return b.low < a.low + width_hz / 2; };
    const auto [first, last] = std::ranges::minmax(spectra.rows(), {}, &Spectra::Row::channel);
    by_frequency_ = first.channel == last.channel || std::ranges::adjacent_find(bands, overlap) == bands.end();
    const Interval all = by_frequency_ ? Interval{bands.front().low, bands.back().high}
                                       : Interval{to_double(first.channel), to_double(last.channel + 1)};
    const double bins = (all.high - all.low) / (by_frequency_ ? width_hz : 1) * to_double(spectra.bins());
    ResultsReader::require(all.high > all.low && bins > 0.5);
    const double cells = std::round(std::min(bins, panorama_columns));
    x_ = {by_frequency_ ? spectra.frequency_label()
                        : "Channel, each from its number to the next, since they share frequencies",
          by_frequency_ ? "Hz" : "", all.low, (all.high - all.low) / cells, static_cast<std::size_t>(cells)};
    measure_masks();
}

double Panorama::place(std::size_t row, double frequency_hz) const {
    const Interval band = spectra_.band_hz(row);
    return by_frequency_ ? frequency_hz
                         : to_double(spectra_.rows()[row].channel) + (frequency_hz - band.low) / (band.high - band.low);
}

void Panorama::measure_masks() {
    masked_.resize(x_.cells);
    for (const MaskedBand& mask : masked_bands(spectra_.file())) {
        ResultsReader::require(mask.row < spectra_.rows().size());
        const double low = place(mask.row, mask.hz.low);
        const double high = place(mask.row, mask.hz.high);
        const IndexRange cells = cells_under(x_, (low + high) / 2, high - low);
        std::fill_n(masked_.begin() + static_cast<std::ptrdiff_t>(cells.first), cells.size(), true);
    }
}

void Panorama::shade_masks(Plot& plot) const {
    for (auto end = masked_.begin(); end != masked_.end();) {
        const auto first = std::find(end, masked_.end(), true);
        end = std::find(first, masked_.end(), false);
        if (first != end)
            plot.add_masked({x_.first + to_double(first - masked_.begin()) * x_.step,
                             x_.first + to_double(end - masked_.begin()) * x_.step});
    }
}

Panorama::Envelope Panorama::envelope() const {
    Envelope all(x_.cells);
    for (std::size_t row = 0; row < spectra_.rows().size(); ++row) {
        const Spectra::Row& own = spectra_.rows()[row];
        const std::vector<float> mean = spectra_.mean(row);
        const Spectra::Threshold threshold = spectra_.threshold(row, mean);
        const auto cell_of = [&](std::size_t bin) {
            return x_.nearest_cell(place(row, own.first_hz + to_double(bin) * own.step_hz));
        };
        for (std::size_t first = 0, end = 0; first < mean.size(); first = end) {
            const std::size_t cell = cell_of(first);
            const std::span rest = std::span(mean).subspan(first);
            const auto is_in_cell = [&](const float& value) {
                return cell_of(static_cast<std::size_t>(&value - mean.data())) == cell;
            };
            const std::span bins(rest.begin(), std::ranges::partition_point(rest, is_in_cell));
            end = first + bins.size();
            const auto top = std::ranges::max_element(bins);
            if (!std::isfinite(*top))
                continue;
            all.means[cell] += static_cast<float>(std::reduce(bins.begin(), bins.end(), 0.0));
            all.counts[cell] += static_cast<float>(bins.size());
            if (!(*top <= all.highest[cell])) {
                all.highest[cell] = *top;
                all.thresholds[cell] = threshold.at(first + static_cast<std::size_t>(top - bins.begin()));
            }
        }
    }
    for (std::size_t cell = 0; cell < x_.cells; ++cell)
        all.means[cell] = all.counts[cell] > 0 ? all.means[cell] / all.counts[cell] : static_cast<float>(no_value);
    return all;
}

std::string Panorama::spectrum_html(const Listing& listing) const {
    Envelope all = envelope();
    // Rescaled spectra may be negative. A few silent bins only leave gaps.
    const bool in_decibels = std::ranges::none_of(all.means, [](float mean) { return mean < 0; }) &&
                             std::ranges::any_of(all.means, [](float mean) { return mean > 0; });
    std::vector<Point> points;
    const auto curve = [&](std::vector<float>& values) {
        for (float& value : values)
            value = !in_decibels ? value : value > 0 ? 10 * std::log10(value) : static_cast<float>(no_value);
        std::vector<Point> own = points_of(x_, values);
        points.insert(points.end(), own.begin(), own.end());
        return own;
    };
    const std::array curves{std::pair(curve(all.highest), Ink::highest), std::pair(curve(all.means), Ink::data),
                            std::pair(curve(all.thresholds), Ink::guide)};
    Interval range = range_of(points);
    const double mark_height = (range.high - range.low) / 25;
    range.high += mark_height;
    Plot plot("Mean spectrum", axis_of(x_), {"Power per sample", in_decibels ? "dB" : "", range}, wide_plot);
    shade_masks(plot);
    for (const auto& [line, ink] : curves)
        plot.add_line(line, ink);

    constexpr std::size_t most_marks = 1000;
    std::vector<Point> marks;
    for (const std::size_t row : std::span(listing.rows).first(std::min(listing.rows.size(), most_marks)))
        if (const Candidate& candidate = listing.candidates[row]; !candidate.dm) {
            const double at = place(spectra_.row_of(candidate), candidate.frequency_hz);
            marks.insert(marks.end(), {{at, range.high}, {at, range.high - mark_height}, {}});
        }
    plot.add_line(marks, Ink::mark);
    const bool is_searched =
        spectra_.file().has("threshold") || spectra_.file().has("candidates", "line_threshold_sigma");
    return plot.svg() +
           note(fmt::format("Dark blue is the mean of the bins in each pixel, and light blue the highest. The dashed "
                            "line is {}. Ticks at the top mark the best narrowband candidates.",
                            is_searched ? "the threshold for steady lines"
                                        : "the threshold that the peaks search would set for steady lines"));
}

Panel Panorama::waterfall() const {
    Panel panel{"Waterfall", x_, spectra_.times(), "Power / band's level",
                std::vector(x_.cells * spectra_.times().cells, static_cast<float>(no_value))};
    const std::size_t columns = spectra_.columns();
    std::vector<IndexRange> cells(columns);
    for (std::size_t row = 0; row < spectra_.rows().size(); ++row) {
        const double width = place(row, spectra_.column_hz(row)) - place(row, 0);
        for (std::size_t column = 0; column < columns; ++column)
            cells[column] = cells_under(x_, place(row, spectra_.column_middle_hz(row, column)), width);
        const std::vector<float> values = spectra_.waterfall(row);
        for (std::size_t time = 0; time < spectra_.times().cells; ++time)
            for (std::size_t column = 0; column < columns; ++column)
                for (float& pixel :
                     std::span(panel.values).subspan(time * x_.cells + cells[column].first, cells[column].size()))
                    if (const float value = values[time * columns + column]; value > pixel || std::isnan(pixel))
                        pixel = value;
    }
    return panel;
}

std::string Panorama::waterfall_html() const {
    Plot plot(waterfall(), wide_plot);
    shade_masks(plot);
    return plot.svg() + note("A pixel shows the highest of the values in it. Grey is where there are no data.");
}

} // namespace ozma::report
