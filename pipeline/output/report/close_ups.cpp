#include "pipeline/output/report/close_ups.hpp"

#include "pipeline/core/dispersion.hpp"
#include "pipeline/core/quantity.hpp"
#include "pipeline/core/statistics.hpp"

namespace ozma::report {
namespace {

// The cells of a row near a candidate's frequency, in rising order even if the row's frequency falls.
struct Neighbourhood {
    Neighbourhood(const Candidate& candidate, double first_hz, double step_hz, std::size_t count, double half)
        : is_falling(step_hz < 0) {
        const Scale all{"", "", -0.5, 1, count};
        const double own = (candidate.frequency_hz - first_hz) / step_hz;
        cells = {all.nearest_cell(own - half), all.nearest_cell(own + half) + 1};
        const double lowest_hz = first_hz + to_double(cell(0)) * step_hz - std::abs(step_hz) / 2;
        x = {"Frequency from " + frequency_text(candidate.frequency_hz, std::abs(step_hz)), "Hz",
             lowest_hz - candidate.frequency_hz, std::abs(step_hz), cells.size()};
    }

    [[nodiscard]] std::size_t cell(std::size_t index) const {
        return is_falling ? cells.end - 1 - index : cells.first + index;
    }

    bool is_falling;
    IndexRange cells;
    Scale x;
};

double swept_hz(const Candidate& candidate) {
    return candidate.kind == Kind::drift ? candidate.drift_hz_per_s.value_or(0) * candidate.width_s.value_or(0) : 0;
}

} // namespace

Panel spectrum_near(const Spectra& spectra, const Candidate& candidate) {
    constexpr double most_half_bins = 1000;
    constexpr double most_plain_ratio = 20;
    const std::size_t row = spectra.row_of(candidate);
    const Spectra::Row& own = spectra.rows()[row];
    const bool is_wide = std::ranges::count(candidate.flags, Flag::wide) > 0;
    const double half = std::min((is_wide ? 720 : 48) + std::abs(swept_hz(candidate) / own.step_hz), most_half_bins);
    const Neighbourhood near(candidate, own.first_hz, own.step_hz, spectra.bins(), half);
    const std::vector<float> mean = spectra.mean(row);
    const Spectra::Threshold threshold = spectra.threshold(row, mean);
    std::vector<float> powers;
    for (std::size_t i = 0; i < near.x.cells; ++i)
        if (const float value = mean[near.cell(i)]; std::isfinite(value))
            powers.push_back(static_cast<float>(value + spectra.noise_offset()));
    const double level = powers.empty() ? no_value : median(powers);
    const bool in_decibels = std::ranges::any_of(powers, [&](float power) { return power > most_plain_ratio * level; });
    const auto shown = [&](float value) {
        const double ratio = (value + spectra.noise_offset()) / level;
        return !std::isnormal(ratio) ? no_value : in_decibels ? 10 * std::log10(ratio) : ratio;
    };
    Panel panel{"Mean spectrum", near.x, {}, in_decibels ? "Power / median (dB)" : "Power / median", {}};
    for (std::size_t i = 0; i < near.x.cells; ++i) {
        panel.values.push_back(static_cast<float>(shown(mean[near.cell(i)])));
        if (candidate.kind == Kind::line)
            panel.guide.push_back({near.x.middle(i), shown(threshold.at(near.cell(i)))});
    }
    return panel;
}

Panel waterfall_near(const Spectra& spectra, const Candidate& candidate) {
    const std::size_t row = spectra.row_of(candidate);
    const Neighbourhood near(candidate, spectra.column_middle_hz(row, 0), spectra.column_hz(row), spectra.columns(),
                             16 + std::abs(swept_hz(candidate) / spectra.column_hz(row)));
    const std::vector<float> values = spectra.waterfall(row);
    Panel panel{"Coarse waterfall", near.x, spectra.times(), "Power / band's level", {}};
    for (std::size_t first = 0; first < values.size(); first += spectra.columns())
        for (std::size_t i = 0; i < near.x.cells; ++i)
            panel.values.push_back(values[first + near.cell(i)]);
    const double reach_s = std::max(candidate.width_s.value_or(0), spectra.times().end() / 20);
    const Interval time_s = candidate.kind == Kind::line ? Interval{spectra.times().first, spectra.times().end()}
                            : candidate.kind == Kind::drift
                                ? Interval{candidate.time_s, candidate.time_s + candidate.width_s.value_or(0)}
                                : Interval{candidate.time_s - reach_s, candidate.time_s + reach_s};
    panel.guide = flanking(std::array{Point{0, time_s.low}, Point{swept_hz(candidate), time_s.high}}, 3 * near.x.step);
    return panel;
}

Panel sweep_in(const Panel& waterfall, bool by_frequency, const Candidate& pulse) {
    constexpr double margin_rows = 16;
    constexpr std::size_t most_columns = 128;
    const Scale& times = waterfall.y.value();
    const auto arrival_s = [&](double hz) {
        return pulse.time_s + (by_frequency ? *pulse.dm * (delay_s(hz) - delay_s(pulse.frequency_hz)) : 0);
    };
    const auto [early_s, late_s] = std::minmax({pulse.time_s, arrival_s(waterfall.x.first)});
    const IndexRange rows{times.nearest_cell(early_s - margin_rows * times.step),
                          times.nearest_cell(late_s + margin_rows * times.step) + 1};
    const std::size_t strips = std::min(waterfall.x.cells, most_columns);
    Panel panel{"Coarse waterfall",
                {times.label, times.unit, times.first + to_double(rows.first) * times.step, times.step, rows.size()},
                Scale{by_frequency ? waterfall.x.label : "Channel", waterfall.x.unit, waterfall.x.first,
                      (waterfall.x.end() - waterfall.x.first) / to_double(strips), strips},
                waterfall.quantity,
                {}};
    std::vector<Point> path;
    for (std::size_t strip = 0; strip < strips; ++strip) {
        path.push_back({arrival_s(panel.y->middle(strip)), panel.y->middle(strip)});
        for (std::size_t row = rows.first; row < rows.end; ++row) {
            float sum = 0;
            const IndexRange cells{strip * waterfall.x.cells / strips, (strip + 1) * waterfall.x.cells / strips};
            for (std::size_t cell = cells.first; cell < cells.end; ++cell)
                sum += waterfall.values[row * waterfall.x.cells + cell];
            panel.values.push_back(sum / static_cast<float>(cells.size()));
        }
    }
    panel.guide = flanking(path, 3 * times.step);
    return panel;
}

} // namespace ozma::report
