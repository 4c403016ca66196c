#include "pipeline/output/csv.hpp"

#include "pipeline/output/columns.hpp"

#include <fmt/core.h>

namespace ozma {
namespace {

// Text columns hold only names of our own, so nothing needs quotes.
std::string cell(const Column& column, const Candidate& candidate) {
    if (const auto* text = std::get_if<Column::Text>(&column.value))
        return (*text)(candidate);
    if (const auto* count = std::get_if<Column::Count>(&column.value))
        return std::to_string((*count)(candidate));
    const std::optional<double> measure = std::get<Column::Measure>(column.value)(candidate);
    return measure ? fmt::format("{:.{}g}", *measure, column.digits) : std::string();
}

} // namespace

std::string candidates_csv(std::span<const Candidate> candidates) {
    std::string text;
    for (const Column& column : candidate_columns())
        text.append(column.name).push_back(',');
    text.back() = '\n';
    for (const Candidate& candidate : candidates) {
        for (const Column& column : candidate_columns())
            text.append(cell(column, candidate)).push_back(',');
        text.back() = '\n';
    }
    return text;
}

} // namespace ozma
