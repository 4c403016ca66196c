#include "pipeline/pictures/narrowband.hpp"

#include "pipeline/core/quantity.hpp"
#include "pipeline/result/places.hpp"

#include <fmt/core.h>

namespace ozma::pictures {
namespace {

constexpr std::size_t half_columns = 48;
constexpr std::size_t most_zoom_rows = 64;

double bin_width_hz(const Axes& axes) {
    return std::abs(axes.bin_step_hz());
}

View view_of(const Axes& axes, const DriftLine& line, double column_bins, const Scale& time) {
    const std::string label = line.drift_hz_per_s != 0
                                  ? "Frequency from the track"
                                  : "Frequency from " + frequency_text(line.frequency_hz, bin_width_hz(axes));
    return {line, {Scale::around_zero(label, "Hz", std::ceil(column_bins) * bin_width_hz(axes), half_columns), time}};
}

// Whole spectra in each row.
Scale rows_over(const Axes& axes, double start_s, double duration_s, std::size_t most) {
    const auto spectra = static_cast<std::size_t>(std::max(1.0, std::round(duration_s / axes.spectrum_s())));
    const std::size_t row_spectra = fft::divide_up(spectra, most);
    return {"Time", "s", start_s, to_double(row_spectra) * axes.spectrum_s(), fft::divide_up(spectra, row_spectra)};
}

bool is_wide(const Candidate& candidate) {
    return std::ranges::count(candidate.flags, Flag::wide) > 0;
}

Panel power_over_time(const Canvas& canvas, std::string title) {
    return canvas.transposed().with_only_row(half_columns).powers(std::move(title));
}

std::vector<Panel> track_panels(const Zoom& zoom) {
    const View& following = zoom.following.value();
    const Scale& time = zoom.still.canvas.y;
    const auto place = [&](double time_s) {
        return Point{following.line.at(time_s) - zoom.still.line.frequency_hz, time_s};
    };
    Panel recorded = zoom.still.canvas.powers("As recorded");
    recorded.guide = flanking(std::array{place(time.first), place(time.end())}, 10 * zoom.still.canvas.x.step);
    return {recorded, following.canvas.powers("Drift removed"),
            following.canvas.with_rows(1).powers("Summed along the track"),
            power_over_time(following.canvas, "Power along the track")};
}

Picture picture_of(const Axes& axes, const Zoom& zoom, const Candidate& candidate) {
    const Canvas& still = zoom.still.canvas;
    Picture picture{.caption = fmt::format("From {} {} of {}, in bins of {}.", zoom.still.spectra,
                                           zoom.still.spectra == 1 ? "spectrum" : "spectra",
                                           with_prefix(axes.spectrum_s(), "s"), with_prefix(bin_width_hz(axes), "Hz")),
                    .panels = {}};
    if (zoom.following) {
        picture.panels = track_panels(zoom);
        picture.caption += " The dashed lines flank the track.";
        return picture;
    }
    if (still.y.cells > 1) // otherwise the mean spectrum shows it all
        picture.panels = {still.powers("Waterfall"), power_over_time(still, "Power at its frequency")};
    if (candidate.kind == Kind::spike) {
        const Canvas own = still.with_only_row(still.y.nearest_cell(candidate.time_s));
        picture.panels.insert(picture.panels.begin(), own.powers("Spectrum at its time"));
    }
    return picture;
}

} // namespace

Zoom line_zoom(const Axes& axes, const Candidate& line, std::size_t spectra) {
    constexpr std::size_t most_row_spectra = 256;
    const Scale time =
        rows_over(axes, axes.start_s(), to_double(axes.end_spectrum()) * axes.spectrum_s(), most_zoom_rows);
    return {
        line.subband,
        frames_in(axes, line.subband, time, std::clamp<std::size_t>(spectra / time.cells, 1, most_row_spectra)),
        view_of(axes, {0, line.frequency_hz}, is_wide(line) ? std::min(to_double(axes.bins()) / 128, 15.0) : 1, time)};
}

Zoom spike_zoom(const Axes& axes, const Candidate& spike) {
    constexpr std::size_t half_rows = 16;
    constexpr std::size_t row_frames = 3;
    // An odd number of spectra has the strongest in its middle, which is then among those that are taken.
    const double row_spectra = 2 * std::floor(*spike.width_s / axes.spectrum_s() / half_rows) + 1;
    const double row_s = row_spectra * axes.spectrum_s();
    const auto rows_until = [&](std::uint64_t spectrum) {
        return std::min(to_double(half_rows),
                        std::round(std::abs(axes.center_time_s(spectrum) - spike.time_s) / row_s));
    };
    const double before = rows_until(0);
    const Scale time{"Time", "s", spike.time_s - (before + 0.5) * row_s, row_s,
                     static_cast<std::size_t>(before + 1 + rows_until(axes.end_spectrum() - 1))};
    return {spike.subband, frames_in(axes, spike.subband, time, row_frames),
            view_of(axes, {0, spike.frequency_hz}, 1, time)};
}

std::size_t subband_for(const Axes& axes, const Candidate& track) {
    const auto remoteness = [&](std::size_t subband) {
        const double bin = bin_at(axes, subband, track.frequency_hz + *track.drift_hz_per_s * *track.width_s / 2);
        return std::pair(std::max({0.0, -0.5 - bin, bin + 0.5 - to_double(axes.bins())}),
                         axes.channel_of(subband) != track.channel);
    };
    std::size_t best = 0;
    for (std::size_t subband = 1; subband < axes.subbands(); ++subband)
        best = remoteness(subband) < remoteness(best) ? subband : best;
    return best;
}

Zoom track_zoom(const Axes& axes, const Candidate& track, std::size_t subband, double snr) {
    constexpr std::size_t most_frames = std::size_t{1} << 18;
    constexpr double margin_columns = 24;
    const DriftLine line{track.time_s, track.frequency_hz, *track.drift_hz_per_s};
    const double whole_snr = std::max(track.snr.value_or(0), 1.0);
    snr = std::min(snr, whole_snr);
    const Scale time = rows_over(axes, track.time_s, *track.width_s, rows_for(snr, most_zoom_rows));
    const double bins_per_s = std::abs(line.drift_hz_per_s) / bin_width_hz(axes);
    const double swept_columns = 2 * half_columns - margin_columns;
    const double smear_bins = axes.recording().spectra ? bins_per_s * axes.spectrum_s() : 0;
    const double row_spectra = std::pow(snr / whole_snr, 2) * time.step / axes.spectrum_s();
    const std::size_t row_frames = std::clamp<std::size_t>(whole_up(row_spectra), 2, most_frames / time.cells);
    const double middle_hz = line.at((time.first + time.end()) / 2);
    Zoom zoom{subband, frames_in(axes, subband, time, row_frames),
              view_of(axes, {0, middle_hz}, std::max(1.0, bins_per_s * *track.width_s / swept_columns), time)};
    zoom.following = view_of(axes, line, std::max(1.0, smear_bins / 2), time);
    return zoom;
}

void Zooms::add(std::size_t row, const Candidate& candidate, Zoom zoom) {
    Effort effort = effort_of(axes_, zoom);
    effort.work = needs_own_spectra(axes_, zoom) ? effort.work : 0;
    if (budget_.allows(candidate.kind, effort))
        entries_.push_back({row, &candidate, std::move(zoom)});
}

std::vector<Picture> Zooms::paint_all() {
    std::vector<Zoom*> zooms;
    for (Entry& entry : entries_)
        zooms.push_back(&entry.zoom);
    paint(context_, axes_, zooms);
    std::vector<Picture> pictures;
    for (const Entry& entry : entries_)
        pictures.emplace_back(picture_of(axes_, entry.zoom, *entry.candidate)).candidate = entry.row;
    return pictures;
}

} // namespace ozma::pictures
