#include "pipeline/output/csv.hpp"

#include "pipeline/core/error.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/output/digits.hpp"

#include <fmt/core.h>

namespace ozma {
namespace {

// Text columns hold only names of our own, so nothing needs quotes.
std::string cell(const Column& column, const Candidate& candidate, const TableContext& context) {
    if (const auto* text = std::get_if<Column::Text>(&column.value))
        return (*text)(candidate, context);
    if (const auto* count = std::get_if<Column::Count>(&column.value))
        return std::to_string((*count)(candidate));
    return column.text(candidate, context);
}

} // namespace

std::vector<std::string> candidate_cells(const Candidate& candidate, const TableContext& context) {
    const bool has_own_bins = candidate.kind == Kind::drift && context.track_resolution_hz;
    const Candidate row = rounded(candidate, has_own_bins ? *context.track_resolution_hz : context.resolution_hz);
    std::vector<std::string> cells;
    for (const Column& column : candidate_columns())
        cells.push_back(cell(column, row, context));
    return cells;
}

std::string candidates_csv(std::span<const Candidate> candidates, const TableContext& context,
                           std::span<const ExtraColumn> extras) {
    std::string text;
    for (const Column& column : candidate_columns())
        text.append(column.name).push_back(',');
    for (const ExtraColumn& extra : extras)
        text.append(extra.name).push_back(',');
    text.back() = '\n';
    for (std::size_t index = 0; index < candidates.size(); ++index) {
        for (const std::string& own : candidate_cells(candidates[index], context))
            text.append(own).push_back(',');
        for (const ExtraColumn& extra : extras)
            text.append(extra.cells[index]).push_back(',');
        text.back() = '\n';
    }
    return text;
}

std::vector<Candidate> parse_candidates_csv(std::string_view text) {
    std::vector<std::vector<std::string_view>> rows;
    for (const std::string_view line : split(trimmed(text), '\n')) {
        if (rows.emplace_back(split(line, ',')).size() > rows.front().size())
            throw InputError(fmt::format("line {} has more cells than the header", rows.size()));
        rows.back().resize(rows.front().size()); // some programs leave off a row's last cells if they are empty
    }
    if (std::ranges::count(rows.front(), "kind") == 0)
        throw InputError("is not a list of Ozma's candidates");
    const auto texts = [&](const std::string& name) {
        const auto column = static_cast<std::size_t>(std::ranges::find(rows.front(), name) - rows.front().begin());
        std::vector<std::string> cells;
        for (std::size_t row = 1; row < rows.size() && column < rows.front().size(); ++row)
            cells.emplace_back(rows[row][column]);
        return cells;
    };
    const auto numbers = [&](const std::string& name) {
        std::vector<double> values;
        for (const std::string& cell : texts(name))
            values.push_back(to_number<double>(cell).value_or(std::numeric_limits<double>::quiet_NaN()));
        return values;
    };
    return CandidateColumns{texts, numbers}.rows();
}

} // namespace ozma
