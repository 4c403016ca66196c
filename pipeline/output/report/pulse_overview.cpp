#include "pipeline/output/report/pulse_overview.hpp"

#include "pipeline/core/quantity.hpp"
#include "pipeline/output/report/html.hpp"
#include "pipeline/output/report/plot.hpp"
#include "pipeline/result/ranking.hpp"

#include <fmt/core.h>

#include <set>

namespace ozma::report {
namespace {

constexpr std::size_t most_circles = 400; // of those that are flagged, and as many of the others

double snr_of(const Candidate& pulse) {
    return pulse.snr.value_or(pulse.sigma);
}

// The pulses, and where they are drawn.
struct Chart {
    std::span<const Candidate> candidates;
    std::span<const std::size_t> pictured;
    const Plot& plot;
    Interval dm;

    [[nodiscard]] Point pixel(std::size_t row) const {
        return plot.pixel({candidates[row].time_s, std::clamp(candidates[row].dm.value(), dm.low, dm.high)});
    }
};

// Its area goes with the S/N, up to S/N 200.
std::string circle_svg(const Chart& chart, std::size_t row) {
    const Candidate& pulse = chart.candidates[row];
    const bool is_pictured = std::ranges::count(chart.pictured, row) > 0;
    const Point centre = chart.pixel(row);
    return fmt::format(R"(<a href="{}" data-rank="{}"><circle cx="{:.1f}" cy="{:.1f}" r="{:.1f}">)"
                       "<title>{}. S/N {:.1f} at {:.3f} s, DM {:.5g}</title></circle></a>",
                       is_pictured ? fmt::format("#candidate-{}", row + 1) : "#candidates", row + 1, centre.x, centre.y,
                       1.2 * std::sqrt(std::clamp(snr_of(pulse), 2.0, 200.0)), row + 1, snr_of(pulse), pulse.time_s,
                       pulse.dm.value());
}

// Dots lie on a grid, and neighbours join into a line, so any number of them takes under 100 kB.
std::string dots_svg(const Chart& chart, std::span<const std::size_t> rows) {
    constexpr long grid_pixels = 4;
    std::set<std::pair<long, long>> dots; // y and x
    for (const std::size_t row : rows) {
        const Point pixel = chart.pixel(row);
        dots.emplace(std::lround(pixel.y / grid_pixels), std::lround(pixel.x / grid_pixels));
    }
    std::string path;
    for (auto dot = dots.begin(); dot != dots.end();) {
        const auto [y, first] = *dot;
        long last = first;
        while (++dot != dots.end() && *dot == std::pair(y, last + 1))
            ++last;
        path += fmt::format("M{} {}h{}", first * grid_pixels, y * grid_pixels, (last - first) * grid_pixels);
    }
    return path.empty() ? "" : fmt::format(R"(<path d="{}"/>)", path);
}

// `rows` are the strongest first, so that small circles lie on top of large ones.
std::string marks_svg(const Chart& chart, std::span<const std::size_t> rows) {
    const std::size_t circles = std::min(rows.size(), most_circles);
    std::string svg = dots_svg(chart, rows.subspan(circles));
    for (const std::size_t row : rows.first(circles))
        svg += circle_svg(chart, row);
    return svg;
}

} // namespace

std::string pulse_overview_html(const Listing& listing, std::span<const std::size_t> pictured, const Scale& times,
                                Interval dm) {
    std::vector<std::size_t> flagged;
    std::vector<std::size_t> others;
    Interval time_s{times.first, times.end()};
    dm.high = std::max(dm.high, dm.low + 1);
    for (const std::size_t row : listing.rows)
        if (const Candidate& pulse = listing.candidates[row];
            pulse.kind == Kind::pulse && pulse.dm && std::isfinite(pulse.time_s + *pulse.dm + snr_of(pulse))) {
            (is_interference(pulse) ? flagged : others).push_back(row);
            time_s = {std::min(time_s.low, pulse.time_s), std::max(time_s.high, pulse.time_s)};
            if (!is_interference(pulse))
                dm = {std::min(dm.low, *pulse.dm), std::max(dm.high, *pulse.dm)};
        }
    if (flagged.empty() && others.empty())
        return {};
    const double margin = (dm.high - dm.low) / 11; // for the largest circle
    Plot plot("DM against time", {times.label, times.unit, time_s},
              {"DM", "pc/cm³", {dm.low - margin, dm.high + margin}}, wide_plot);
    for (std::vector<std::size_t>* const rows : {&flagged, &others}) {
        std::ranges::stable_sort(*rows, std::greater(),
                                 [&](std::size_t row) { return snr_of(listing.candidates[row]); });
        plot.add_svg(fmt::format(R"(<g class="{}">{}</g>)", rows == &flagged ? "flagged" : "pulses",
                                 marks_svg({listing.candidates, pictured, plot, dm}, *rows)));
    }
    std::string text = fmt::format("{} in blue", counted(others.size(), "pulse"));
    if (!flagged.empty())
        text += fmt::format(", and {} flagged as interference in dashed orange", flagged.size());
    text += ". A circle's area grows with the S/N; click it for the pulse's picture or row.";
    if (std::max(flagged.size(), others.size()) > most_circles)
        text += fmt::format(" After the {} strongest of a colour, the rest are dots.", most_circles);
    return plot.svg() + note(text);
}

} // namespace ozma::report
