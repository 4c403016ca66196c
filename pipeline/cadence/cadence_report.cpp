#include "pipeline/cadence/cadence_report.hpp"

#include "pipeline/cadence/event_table.hpp"
#include "pipeline/core/quantity.hpp"
#include "pipeline/output/report/close_ups.hpp"
#include "pipeline/output/report/facts.hpp"
#include "pipeline/output/report/plot.hpp"
#include "pipeline/output/report/table.hpp"
#include "pipeline/pictures/narrowband.hpp"
#include "pipeline/result/ranking.hpp"
#include "pipeline/search/drift/outputs.hpp"

#include <fmt/core.h>

namespace ozma {
namespace {

// One event in one scan.
struct ScanPanels {
    Panel waterfall;
    Panel spectrum;
    bool is_coarse = false;
};

std::vector<ScanPanels> panels_in(const Scan& scan, std::span<const Candidate> tracks, const ScanOpener& open) {
    const std::optional<OpenScan> opened = open(scan, 0);
    const std::vector<Picture> pictures =
        opened ? drift::pictures_of_tracks(tracks, *opened->recording, opened->settings) : std::vector<Picture>();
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

// All scans get the same scales, so that they can be compared by eye.
std::string side_by_side(std::span<const Scan> scans, const Event& event, std::vector<ScanPanels> panels) {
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
            panel.title = role_of(scans, index) + ": " +
                          (member == &ScanPanels::spectrum && event.snrs[index] && !panels[index].is_coarse
                               ? fmt::format("summed, S/N {:.1f}", *event.snrs[index])
                               : lower_case(panel.title));
            html += report::Plot(panel, size, shared_range(member, panels[index].is_coarse)).svg();
        }
    return "<div class=\"scans\">\n" + html + "</div>\n";
}

report::Facts facts_of_scans(std::span<const Scan> scans) {
    report::Facts facts;
    for (std::size_t index = 0; index < scans.size(); ++index) {
        const Scan& scan = scans[index];
        facts.emplace_back(role_of(scans, index),
                           fmt::format("{}{}{}, at {}: {} in {}, from S/N {:.1f} and up to ±{:.4g} Hz/s",
                                       scan.name.string(), scan.source.empty() ? "" : " (" + scan.source + ")",
                                       scan.position.empty() ? "" : ", " + scan.position,
                                       utc_text({.width_s = scan.search.duration_s}, {scan.start_time}),
                                       counted(scan.tracks.size(), "track"), with_prefix(scan.search.duration_s, "s"),
                                       scan.search.threshold_snr, scan.search.max_drift_hz_per_s));
    }
    return facts;
}

std::string rejected_html(const report::Listing& listing, std::span<const Event> rejected) {
    const std::vector<Candidate> candidates = candidates_of(rejected);
    report::Facts facts;
    std::vector<std::size_t> rows = all_rows(candidates);
    std::ranges::stable_sort(
        rows, {}, [&](std::size_t row) { return std::pair(is_interference(candidates[row]), rejected[row].verdict); });
    for (const std::size_t row : std::span(rows).first(std::min(rows.size(), report::page_rows))) {
        const Candidate& signal = candidates[row];
        facts.emplace_back(rejected[row].verdict == Event::Verdict::vetoed ? "Vetoed" : "Unlinked",
                           fmt::format("{}, {:+.4f} Hz/s, S/N {:.1f}: {}",
                                       frequency_text(signal.frequency_hz, listing.context.resolution_hz),
                                       *signal.drift_hz_per_s, signal.snr.value_or(0), rejected[row].reason));
    }
    if (facts.size() == rejected.size())
        return facts.empty() ? report::paragraph("There are none.") : report::facts_html(facts);
    return report::facts_html(facts) +
           report::note(
               fmt::format("These are the best {} of {}. --rejected FILE lists all.", facts.size(), rejected.size()));
}

} // namespace

std::string cadence_report(std::span<const Scan> scans, const Events& events, const std::vector<std::string>& warnings,
                           std::size_t pictures, const ScanOpener& open) {
    const Scan& first_on = *std::ranges::find_if(scans, &Scan::on);
    const std::vector<Candidate> kept = candidates_of(events.kept);
    const report::Listing listing{kept, rows_to_list(kept, all_rows(kept), report::page_rows),
                                  first_on.has_sky_frequencies, table_context(scans),
                                  event_columns(scans, events.kept)};
    const std::vector<std::size_t> rows = rows_to_picture(kept, listing.rows, pictures);

    std::vector<std::vector<ScanPanels>> panels(rows.size()); // [event][scan]
    for (std::size_t scan = 0; scan < scans.size() && !rows.empty(); ++scan) {
        std::vector<Candidate> tracks(rows.size());
        std::ranges::transform(rows, tracks.begin(), [&](std::size_t row) { return events.kept[row].tracks[scan]; });
        std::vector<ScanPanels> own = panels_in(scans[scan], tracks, open);
        for (std::size_t event = 0; event < rows.size(); ++event)
            panels[event].push_back(std::move(own[event]));
    }
    std::string figures = rows.empty() ? report::paragraph("There are none.") : "";
    for (std::size_t i = 0; i < rows.size(); ++i) {
        const Event& event = events.kept[rows[i]];
        figures += figure_html(listing, rows[i],
                               "The scans in order of time. The dashed lines flank the track that was found in a scan, "
                               "or else the one that is predicted for it." +
                                   (event.reason.empty() ? "" : " It is also seen: " + event.reason + "."),
                               side_by_side(scans, event, std::move(panels[i])));
    }
    std::string body = report::paragraph(events.summary() + ".");
    for (const std::string& warning : warnings)
        body += report::warning(warning);
    body += report::section("scans", "The scans", report::facts_html(facts_of_scans(scans)));
    body += report::section("candidates", "Events", table_html(listing));
    body += report::section("pictures", "ON and OFF scans", figures);
    body += report::section("rejected", "Vetoed and unlinked signals", rejected_html(listing, events.rejected));
    return report::page(first_on.source.empty() ? "Cadence" : "Cadence of " + first_on.source, body);
}

} // namespace ozma
