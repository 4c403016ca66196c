#include "pipeline/search/pulse/pictures/sweep.hpp"

namespace ozma::pictures {
namespace {

Scale swept(Scale time, double sweep_s) {
    constexpr double max_columns = 4096;
    const double bins = to_double(time.cells) + std::ceil(std::abs(sweep_s) / time.step);
    const double together = std::ceil(bins / max_columns);
    time.first += std::floor(std::min(sweep_s, 0.0) / time.step) * time.step;
    time.step *= together;
    time.cells = whole_up(bins / together);
    return time;
}

} // namespace

SweepPanel::SweepPanel(const PulseRun& pulse_run, const Trial& trial, const Scale& around, const Scale& strips)
    : pulse_run_(pulse_run), trial_(trial), canvas_(swept(around, pulse_run.sweep_s(trial.dm)), strips) {}

void SweepPanel::add(const Trace& trace) {
    const std::size_t strip = canvas_.y.nearest_cell(trial_.strips.middle(trace.strip));
    const double delay_s = pulse_run_.delay_from_top_s(trial_.dm, canvas_.y.middle(strip));
    const double first = (to_double(trace.first_bin) * trial_.bin_s + delay_s - canvas_.x.first) / canvas_.x.step;
    const double bin_columns = trial_.bin_s / canvas_.x.step;
    const std::span<Cell> row = canvas_.row(strip);
    for (std::size_t bin = 0; bin < trace.bins.size(); ++bin)
        if (const double column = first + to_double(bin) * bin_columns; column >= 0 && column < to_double(row.size()))
            row[static_cast<std::size_t>(column)] += trace.bins[bin];
}

Panel SweepPanel::panel() {
    constexpr std::size_t max_columns = 128;
    constexpr std::size_t guide_points = 32;
    canvas_.level_rows();
    const std::size_t together = fft::divide_up(canvas_.x.cells, max_columns);
    const Scale& fine = canvas_.x;
    Canvas coarse({fine.label, fine.unit, fine.first, fine.step * to_double(together), fine.cells / together},
                  canvas_.y);
    for (std::size_t strip = 0; strip < coarse.y.cells; ++strip)
        for (std::size_t column = 0; column < coarse.x.cells; ++column)
            coarse.row(strip)[column] =
                std::ranges::max(canvas_.row(strip).subspan(column * together, together), {}, [](const Cell& cell) {
                    return cell.count > 0 ? cell.snr() : std::numeric_limits<double>::lowest();
                });
    std::vector<Point> path;
    for (std::size_t i = 0; i <= guide_points; ++i) {
        const double hz = std::lerp(coarse.y.first, coarse.y.end(), to_double(i) / guide_points);
        path.push_back({pulse_run_.delay_from_top_s(trial_.dm, hz), hz});
    }
    Panel panel = coarse.snrs("The sweep");
    panel.guide = flanking(path, (coarse.x.end() - coarse.x.first) / 12);
    return panel;
}

} // namespace ozma::pictures
