#include "pipeline/live/live_report.hpp"

#include "pipeline/core/quantity.hpp"
#include "pipeline/live/plan.hpp"
#include "pipeline/output/report/html.hpp"
#include "pipeline/output/report/plot.hpp"
#include "pipeline/output/report/table.hpp"

#include <fmt/format.h>

namespace ozma::live {
namespace {

using namespace report;

constexpr int reload_s = 5;

std::string second_text(UtcTime time) {
    return replaced(format_time(time).substr(0, 19), "T", " ") + " UTC";
}

UtcTime end_of(const Status& status) {
    return time_after(status.start, status.end_s).value_or(status.start);
}

std::string status_html(const LiveView& view) {
    const Status& status = view.status;
    const std::string faults = status.faults_text();
    Facts facts{{"Stream", view.stream},
                {"Received", fmt::format("{}, from {}", duration_text(status.received_s), second_text(status.start))},
                {"Lost data", fmt::format("{}{}{}", status.lost_s > 0 ? duration_text(status.lost_s) : "None",
                                          faults.empty() ? "" : "; ", faults)},
                {"Device", status.device}};
    for (const SearchStatus& search : status.searches)
        facts.emplace_back(
            search.name, fmt::format("Load {:.0f}%. Searched {}{}", 100 * search.load, duration_text(search.searched_s),
                                     search.skipped_s > 0 ? ", and skipped " + duration_text(search.skipped_s) : ""));
    return facts_html(facts) +
           note("The load is the time that a search has lately taken, over the time that it searched. "
                "Above 100%, it cannot keep up. gaps.csv lists what was not searched.");
}

std::string band_html(const LiveView& view) {
    if (!view.waterfall || !view.spectrum)
        return paragraph("The first segment has yet to be searched.");
    const CoarseSpectrum& spectrum = *view.spectrum;
    const Panel mean{
        "Mean spectrum of " + duration_text(view.spectrum_s), spectrum.x, {}, "Power per sample (dB)", spectrum.mean};
    return Plot(*view.waterfall, wide_plot).svg() + Plot(mean, wide_plot).svg() +
           note("The waterfall has the highest of the bins in each step, and is grey where there are no data. The "
                "spectrum has their mean, in the last of the longest segments.");
}

std::string hours_html(const LiveView& view) {
    using std::chrono::hours;
    const UtcTime last = std::chrono::floor<hours>(end_of(view.status));
    const UtcTime first = std::max<UtcTime>(std::chrono::floor<hours>(view.status.start), last - hours(47));
    const UtcTime midnight = std::chrono::floor<std::chrono::days>(first);
    const auto x_of = [&](UtcTime time) { return seconds_between(midnight, time) / 3600; };
    std::array<std::vector<Point>, 2> steps; // unflagged, and flagged
    double most = 1;
    for (UtcTime hour = first; hour <= last; hour += hours(1)) {
        const auto entry = view.hours.find(hour);
        const CandidateJournal::HourCounts counts =
            entry == view.hours.end() ? CandidateJournal::HourCounts{} : entry->second;
        for (std::size_t i = 0; i < steps.size(); ++i) {
            const double count = to_double(i == 0 ? counts.unflagged : counts.flagged);
            steps.at(i).insert(steps.at(i).end(),
                               {{x_of(hour), 0}, {x_of(hour), count}, {x_of(hour) + 1, count}, {x_of(hour) + 1, 0}});
            most = std::max(most, count);
        }
    }
    const Interval shown{x_of(first), std::max(x_of(last) + 1, x_of(first) + 6)};
    Plot plot("Candidates in each hour", {"Hours from " + second_text(midnight), "", shown},
              {"Candidates", "", {0, std::max(1.1 * most, 5.0)}}, {wide_plot.width, 200});
    plot.add_line(steps[1], Ink::guide);
    plot.add_line(steps[0], Ink::data);
    return plot.svg() +
           note("The dashed line counts those that are flagged as interference, and the solid one the others.");
}

} // namespace

DrawnPicture::DrawnPicture(const Picture& picture, Candidate its_row, std::size_t its_number)
    : row(std::move(its_row)), number(its_number), caption(picture.caption), panels_html("<div class=\"panels\">\n") {
    for (const Panel& panel : picture.panels)
        panels_html += Plot(panel, small_plot).svg();
    panels_html += "</div>\n";
}

std::string live_report(const LiveView& view) {
    const Status& status = view.status;
    std::string body = paragraph(
        fmt::format("{} {}. {}.", status.is_running ? "Watching. The last samples are of" : "The watch ended at",
                    second_text(end_of(status)), counted(status.candidates, "candidate")));
    for (const std::string& line : status.warnings)
        body += warning(line);
    body += R"(<nav><a href="#stream">Status</a><a href="#spectrum">Spectrum</a><a href="#hours">By the hour</a>)"
            R"(<a href="#candidates">Candidates</a><a href="#pictures">Pictures</a></nav>)";

    const TableContext context{status.start, view.resolution_hz};
    Listing listing{view.latest,
                    all_rows(view.latest),
                    view.has_sky_frequencies,
                    context,
                    {},
                    status.candidates - view.latest.size()};
    std::ranges::reverse(listing.rows);
    std::string pictures;
    for (const std::shared_ptr<const DrawnPicture>& picture : view.pictures)
        pictures += figure_html({{&picture->row, 1}, {0}, view.has_sky_frequencies, context, {}, picture->number - 1},
                                0, picture->caption, picture->panels_html);
    body += section("stream", "Status", status_html(view));
    body += section("spectrum", "Waterfall and spectrum", band_html(view));
    body += section("hours", "Events by the hour", hours_html(view));
    body += section("candidates", "The latest candidates", table_html(listing));
    body += section("pictures", "Pictures", pictures.empty() ? paragraph("There are none.") : pictures);
    return page(view.title, body, status.is_running ? reload_s : 0);
}

} // namespace ozma::live
