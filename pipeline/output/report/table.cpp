#include "pipeline/output/report/table.hpp"

#include "pipeline/core/quantity.hpp"
#include "pipeline/output/columns.hpp"
#include "pipeline/output/report/html.hpp"

#include <fmt/format.h>

#include <functional>

namespace ozma::report {
namespace {

constexpr std::size_t page_rows = 25;

struct TableColumn {
    std::string_view name;
    std::string_view unit;
    std::function<std::string(const Candidate&)> cell; // of our own names and numbers only
    bool is_text = false;
};

std::string digits_of(std::optional<double> value, int digits) {
    return value ? fmt::format("{:.{}g}", *value, digits) : "";
}

std::string tenths_of(std::optional<double> value) {
    return value && std::abs(*value) < 1e6 ? fmt::format("{:.1f}", *value) : digits_of(value, 4);
}

std::string time_cell(const Candidate& candidate) {
    const double resolution_s = std::min(candidate.width_s.value_or(1), 0.01);
    return candidate.kind == Kind::line ? "" : fmt::format("{:.{}f}", candidate.time_s, decimals_for(resolution_s));
}

std::vector<TableColumn> all_columns(const Listing& listing) {
    const double unit_hz = listing.has_sky_frequencies ? 1e6 : 1;
    const auto frequency = [unit_hz, decimals = decimals_for(listing.resolution_hz / unit_hz)](const Candidate& c) {
        return fmt::format("{:.{}f}", c.frequency_hz / unit_hz, decimals);
    };
    return {{"kind", "", [](const Candidate& c) { return name_of(kind_names, c.kind); }, true},
            {"channel", "", [](const Candidate& c) { return std::to_string(c.channel); }},
            {"time", "s", time_cell},
            {unit_hz > 1 ? "frequency" : "baseband", unit_hz > 1 ? "MHz" : "Hz", frequency},
            {"drift", "Hz/s", [](const Candidate& c) { return digits_of(c.drift_hz_per_s, 5); }},
            {"DM", "pc/cm³", [](const Candidate& c) { return digits_of(c.dm, 6); }},
            {"width", "s", [](const Candidate& c) { return digits_of(c.width_s, 4); }},
            {"period", "s", [](const Candidate& c) { return digits_of(c.period_s, 9); }},
            {"power", "", [](const Candidate& c) { return digits_of(c.power, 4); }},
            {"S/N", "", [](const Candidate& c) { return tenths_of(c.snr); }},
            {"sigma", "", [](const Candidate& c) { return tenths_of(c.sigma); }},
            {"flags", "", flags_text, true}};
}

std::vector<TableColumn> columns_in_use(const Listing& listing) {
    std::vector<TableColumn> columns = all_columns(listing);
    std::erase_if(columns, [&](const TableColumn& column) {
        return std::ranges::all_of(listing.rows,
                                   [&](std::size_t row) { return column.cell(listing.candidates[row]).empty(); });
    });
    return columns;
}

std::string_view class_of(const TableColumn& column) {
    return column.is_text ? R"( class="text")" : "";
}

} // namespace

std::string table_html(const Listing& listing) {
    if (listing.rows.empty())
        return paragraph("There are none.");
    const std::vector<TableColumn> columns = columns_in_use(listing);
    std::string heads = R"(<th aria-sort="ascending"><button>rank</button></th>)";
    for (const TableColumn& column : columns)
        heads += fmt::format("<th{}><button>{}{}</button></th>", class_of(column), column.name,
                             column.unit.empty() ? "" : fmt::format(" ({})", column.unit));
    std::string first_page;
    for (const std::size_t row : std::span(listing.rows).first(std::min(page_rows, listing.rows.size()))) {
        first_page += fmt::format("<tr><td>{}</td>", row + 1);
        for (const TableColumn& column : columns)
            first_page += fmt::format("<td{}>{}</td>", class_of(column), column.cell(listing.candidates[row]));
        first_page += "</tr>\n";
    }
    std::string html =
        fmt::format(R"(<div id="controls" hidden>
<button id="previous">Previous</button><button id="next">Next</button><span id="status" role="status"></span>
<span class="note">Click a heading to sort. Filter numbers with &gt;10, &lt;=5 or 2..5, and words with line, -rfi or none.</span>
</div>
<noscript><p>Without scripts, this shows only the first {0} of {1}.</p></noscript>
<div class="scroll"><table id="table" data-page-rows="{2}">
<thead><tr>{3}</tr></thead>
<tbody>
{4}</tbody>
</table></div>
<script id="rows" type="text/tab-separated-values">
)",
                    std::min(page_rows, listing.rows.size()), listing.rows.size(), page_rows, heads, first_page);
    for (const std::size_t row : listing.rows) {
        html += std::to_string(row + 1);
        for (const TableColumn& column : columns)
            html.append("\t").append(column.cell(listing.candidates[row]));
        html += '\n';
    }
    return std::move(html) + "</script>\n";
}

std::string figure_html(const Listing& listing, std::size_t row, std::string_view caption,
                        std::string_view panels_html) {
    const Candidate& candidate = listing.candidates[row];
    std::vector<std::string> values;
    for (const TableColumn& column : all_columns(listing))
        if (const std::string cell = column.cell(candidate); !cell.empty() && column.name != "kind")
            values.emplace_back(trimmed(fmt::format("{} {} {}", column.name, cell, column.unit)));
    return fmt::format(
        "<figure id=\"candidate-{0}\">\n<figcaption><h3>{0}. {1}: {2}</h3>\n{3}</figcaption>\n{4}</figure>\n", row + 1,
        name_of(kind_names, candidate.kind), fmt::join(values, " · "), paragraph(caption), panels_html);
}

} // namespace ozma::report
