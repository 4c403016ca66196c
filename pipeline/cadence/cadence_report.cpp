#include "pipeline/cadence/cadence_report.hpp"

#include "pipeline/core/quantity.hpp"
#include "pipeline/output/report/close_ups.hpp"
#include "pipeline/output/report/facts.hpp"
#include "pipeline/output/report/plot.hpp"
#include "pipeline/output/report/table.hpp"
#include "pipeline/pictures/narrowband.hpp"

#include <fmt/core.h>

namespace ozma {
namespace {

// One event in one scan.
struct ScanPanels {
    Panel waterfall;
    Panel spectrum;
    bool is_coarse = false;
};

std::vector<ScanPanels> panels_in(const Scan& scan, std::span<const Candidate> tracks,
                                  const PictureTracks& picture_tracks) {
    const std::vector<Picture> pictures = picture_tracks(scan, tracks);
    const std::filesystem::path path = ResultsReader::file_at(scan.name);
    return with_file_context(path, [&] {
        const ResultsReader file(path);
        const report::Spectra spectra(file);
        std::vector<ScanPanels> all;
        for (std::size_t index = 0; index < tracks.size(); ++index)
            if (const auto own = std::ranges::find(pictures, index, &Picture::candidate); own != pictures.end())
                all.push_back({own->panels[pictures::recorded_panel], own->panels[pictures::summed_panel]});
            else
                all.push_back({waterfall_near(spectra, tracks[index]), spectrum_near(spectra, tracks[index]), true});
        return all;
    });
}

std::string role_of(std::span<const Scan> scans, std::size_t index) {
    const bool on = scans[index].on;
    return fmt::format("{} {}", on ? "ON" : "OFF", std::ranges::count(scans.first(index + 1), on, &Scan::on));
}

// All scans get the same scales, so that they can be compared by eye.
std::string side_by_side(std::span<const Scan> scans, std::vector<ScanPanels> panels) {
    constexpr report::Size size{290, 240};
    const auto shared_range = [&](Panel ScanPanels::*panel, bool is_coarse) {
        std::optional<Interval> all;
        for (const ScanPanels& one : panels)
            if (const Interval own = report::range_of(one.*panel); one.is_coarse == is_coarse)
                all = all ? Interval{std::min(all->low, own.low), std::max(all->high, own.high)} : own;
        return all;
    };
    std::string html;
    for (std::size_t index = 0; index < scans.size(); ++index)
        for (Panel ScanPanels::*const member : {&ScanPanels::waterfall, &ScanPanels::spectrum}) {
            Panel& panel = panels[index].*member;
            panel.title = role_of(scans, index) + ": " + lower_case(panel.title);
            html += report::Plot(panel, size, shared_range(member, panels[index].is_coarse)).svg();
        }
    return "<div class=\"scans\">\n" + html + "</div>\n";
}

report::Facts facts_of_scans(std::span<const Scan> scans) {
    report::Facts facts;
    for (std::size_t index = 0; index < scans.size(); ++index) {
        const Scan& scan = scans[index];
        facts.emplace_back(role_of(scans, index),
                           fmt::format("{}{}, at {}: {} in {}, from S/N {:.1f} and up to ±{:.4g} Hz/s",
                                       scan.name.string(), scan.source.empty() ? "" : " (" + scan.source + ")",
                                       format_time(scan.start_time), counted(scan.tracks.size(), "track"),
                                       with_prefix(scan.search.duration_s, "s"), scan.search.threshold_snr,
                                       scan.search.max_drift_hz_per_s));
    }
    return facts;
}

} // namespace

std::string cadence_report(std::span<const Scan> scans, const Events& events, std::size_t pictures,
                           const PictureTracks& picture_tracks) {
    const Scan& first_on = *std::ranges::find_if(scans, &Scan::on);
    const std::vector<Candidate> kept = events.candidates();
    const report::Listing listing{
        kept, all_rows(kept), first_on.has_sky_frequencies, {first_on.start_time, first_on.search.resolution_hz}};
    std::vector<std::size_t> rows = rows_to_picture(kept, listing.rows, pictures);
    std::ranges::sort(rows);

    std::vector<std::vector<ScanPanels>> panels(rows.size()); // [event][scan]
    for (std::size_t scan = 0; scan < scans.size() && !rows.empty(); ++scan) {
        std::vector<Candidate> tracks(rows.size());
        std::ranges::transform(rows, tracks.begin(), [&](std::size_t row) { return events.kept[row].tracks[scan]; });
        std::vector<ScanPanels> own = panels_in(scans[scan], tracks, picture_tracks);
        for (std::size_t event = 0; event < rows.size(); ++event)
            panels[event].push_back(std::move(own[event]));
    }
    std::string figures = rows.empty() ? report::paragraph("There are none.") : "";
    for (std::size_t event = 0; event < rows.size(); ++event)
        figures += figure_html(listing, rows[event],
                               "The scans in order of time. The dashed lines flank the track that was found in an ON "
                               "scan, or that is predicted for an OFF scan.",
                               side_by_side(scans, std::move(panels[event])));
    return report::page(first_on.source.empty() ? "Cadence" : "Cadence of " + first_on.source,
                        report::paragraph(events.summary() + ".") +
                            report::section("scans", "The scans", report::facts_html(facts_of_scans(scans))) +
                            report::section("candidates", "Events", table_html(listing)) +
                            report::section("pictures", "ON and OFF scans", figures));
}

} // namespace ozma
