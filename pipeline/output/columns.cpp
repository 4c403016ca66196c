#include "pipeline/output/columns.hpp"

#include "pipeline/core/error.hpp"

#include <cmath>

namespace ozma {
namespace {

template <auto Field>
constexpr Column measure(std::string_view name, int digits) {
    return {name, +[](const Candidate& row) -> std::optional<double> { return row.*Field; },
            +[](Candidate& row, double value) {
                if (std::isfinite(value))
                    row.*Field = value;
            },
            digits};
}

template <auto Field>
constexpr Column count(std::string_view name) {
    return {name, +[](const Candidate& row) -> std::uint64_t { return row.*Field; },
            +[](Candidate& row, double value) {
                row.*Field = static_cast<std::size_t>(value >= 0 ? std::min(value, 0x1p53) : 0);
            }};
}

std::string kind_text(const Candidate& row) {
    return name_of(kind_names, row.kind);
}

void set_kind(Candidate& row, std::string_view text) {
    row.kind = value_named(kind_names, text);
}

void set_flags(Candidate& row, std::string_view text) {
    for (const std::string_view name : split(text, ' '))
        if (!name.empty())
            row.flags.push_back(value_named(flag_names, name));
}

// New columns go at the end: scripts may read them by position.
constexpr std::array<Column, 17> columns{{
    {"kind", kind_text, set_kind},
    count<&Candidate::channel>("channel"),
    measure<&Candidate::time_s>("time_s", 12),
    measure<&Candidate::frequency_hz>("frequency_hz", 15),
    measure<&Candidate::drift_hz_per_s>("drift_hz_per_s", 9),
    measure<&Candidate::dm>("dm", 9),
    measure<&Candidate::width_s>("width_s", 9),
    measure<&Candidate::period_s>("period_s", 12),
    measure<&Candidate::power>("power", 7),
    measure<&Candidate::sigma>("sigma", 6),
    {"flags", flags_text, set_flags},
    count<&Candidate::bin>("bin"),
    measure<&Candidate::snr>("snr", 6),
    measure<&Candidate::kurtosis>("kurtosis", 4),
    measure<&Candidate::bandwidth_hz>("bandwidth_hz", 4),
    measure<&Candidate::dm_error>("dm_error", 2),
    measure<&Candidate::period_error_s>("period_error_s", 2),
}};

} // namespace

std::span<const Column> candidate_columns() {
    return columns;
}

std::vector<Candidate> CandidateColumns::rows() const {
    std::vector<Candidate> all;
    for (const Column& column : columns) {
        const std::string name(column.name);
        const auto fill = [&](const auto& values, auto set) {
            if (&column == columns.data())
                all.resize(values.size());
            if (values.size() != all.size() && !values.empty())
                throw InputError("is damaged: its column " + name + " has another length than the first");
            for (std::size_t i = 0; i < values.size(); ++i)
                set(all[i], values[i]);
        };
        if (const auto* set_text = std::get_if<Column::SetText>(&column.set))
            fill(texts(name), *set_text);
        else
            fill(numbers(name), std::get<Column::SetNumber>(column.set));
    }
    return all;
}

std::string flags_text(const Candidate& candidate) {
    std::string text;
    for (const Flag flag : candidate.flags)
        text.append(text.empty() ? "" : " ").append(name_of(flag_names, flag));
    return text;
}

} // namespace ozma
