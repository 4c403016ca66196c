#include "pipeline/output/columns.hpp"

#include "pipeline/core/error.hpp"
#include "pipeline/output/digits.hpp"
#include "pipeline/result/result.hpp"

#include <fmt/core.h>

#include <cmath>

namespace ozma {
namespace {

template <auto Field>
constexpr Column measure(std::string_view name, Column::Text text) {
    return {name, +[](const Candidate& row, const TableContext&) -> std::optional<double> { return row.*Field; },
            +[](Candidate& row, double value) {
                if (std::isfinite(value))
                    row.*Field = value;
            },
            text};
}

template <auto Field, int MostDigits>
constexpr Column plain(std::string_view name) {
    return measure<Field>(
        name, +[](const Candidate& row, const TableContext&) { return measured_text(row.*Field, {}, MostDigits); });
}

template <auto Field, auto Error, int MostDigits>
constexpr Column with_error(std::string_view name) {
    return measure<Field>(
        name,
        +[](const Candidate& row, const TableContext&) { return measured_text(row.*Field, row.*Error, MostDigits); });
}

template <auto Field>
constexpr Column error(std::string_view name) {
    return measure<Field>(
        name, +[](const Candidate& row, const TableContext&) { return error_text(row.*Field); });
}

template <auto Field>
constexpr Column count(std::string_view name) {
    return {name, +[](const Candidate& row) -> std::uint64_t { return row.*Field; },
            +[](Candidate& row, double value) {
                row.*Field = static_cast<std::size_t>(value >= 0 ? std::min(value, 0x1p53) : 0);
            }};
}

std::string kind_text(const Candidate& row, const TableContext& /*context*/) {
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

std::string flags_cell(const Candidate& row, const TableContext& /*context*/) {
    return flags_text(row);
}

std::optional<UtcTime> moment_of(double time_s, const TableContext& context) {
    return context.start_time ? time_after(*context.start_time, time_s) : std::nullopt;
}

// A second is in the fifth decimal of a day, and a double holds eleven.
std::string day_text(std::optional<double> mjd, const Candidate& row) {
    return mjd ? fmt::format("{:.{}f}", *mjd, std::min(time_decimals(row) + 5, 11)) : "";
}

std::string barycentric_mjd_text(const Candidate& row, const TableContext& /*context*/) {
    return day_text(row.barycentric_mjd, row);
}

// New columns go at the end: scripts may read them by position.
constexpr std::array<Column, 24> columns{{
    {"kind", kind_text, set_kind},
    count<&Candidate::channel>("channel"),
    plain<&Candidate::time_s, 12>("time_s"),
    plain<&Candidate::frequency_hz, 15>("frequency_hz"),
    plain<&Candidate::drift_hz_per_s, 9>("drift_hz_per_s"),
    with_error<&Candidate::dm, &Candidate::dm_error, 9>("dm"),
    plain<&Candidate::width_s, 9>("width_s"),
    with_error<&Candidate::period_s, &Candidate::period_error_s, 12>("period_s"),
    plain<&Candidate::power, 9>("power"),
    plain<&Candidate::sigma, 6>("sigma"),
    {"flags", flags_cell, set_flags},
    count<&Candidate::bin>("bin"),
    plain<&Candidate::snr, 6>("snr"),
    plain<&Candidate::kurtosis, 4>("kurtosis"),
    {"utc", utc_text},
    {"mjd", mjd_of, {}, mjd_text},
    plain<&Candidate::bandwidth_hz, 10>("bandwidth_hz"),
    error<&Candidate::dm_error>("dm_error"),
    error<&Candidate::period_error_s>("period_error_s"),
    with_error<&Candidate::accel_m_s2, &Candidate::accel_error_m_s2, 9>("accel_m_s2"),
    error<&Candidate::accel_error_m_s2>("accel_error_m_s2"),
    plain<&Candidate::jerk_m_s3, 6>("jerk_m_s3"),
    with_error<&Candidate::barycentric_period_s, &Candidate::period_error_s, 12>("barycentric_period_s"),
    measure<&Candidate::barycentric_mjd>("barycentric_mjd", barycentric_mjd_text),
}};

} // namespace

TableContext table_context(const SearchResult& result) {
    return {result.axes.recording().start_time, std::abs(result.axes.bin_step_hz()), result.track_bin_hz};
}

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
        else if (const auto* set_number = std::get_if<Column::SetNumber>(&column.set))
            fill(numbers(name), *set_number);
    }
    return all;
}

std::string utc_text(const Candidate& candidate, const TableContext& context) {
    constexpr int all_decimals = 9;
    const int dropped = all_decimals - time_decimals(candidate);
    const std::optional<UtcTime> moment = moment_of(candidate.time_s, context);
    if (!moment)
        return {};
    std::string text = format_time(*moment + std::chrono::nanoseconds(std::llround(std::pow(10.0, dropped)) / 2));
    text.resize(text.size() - 1 - static_cast<std::size_t>(dropped) - (dropped == all_decimals ? 1U : 0U));
    return text + 'Z';
}

std::optional<double> mjd_of(const Candidate& candidate, const TableContext& context) {
    const std::optional<UtcTime> moment = moment_of(candidate.time_s, context);
    return moment ? std::optional(to_mjd(*moment)) : std::nullopt;
}

std::string mjd_text(const Candidate& candidate, const TableContext& context) {
    return day_text(mjd_of(candidate, context), candidate);
}

std::string flags_text(const Candidate& candidate) {
    std::string text;
    for (const Flag flag : candidate.flags)
        text.append(text.empty() ? "" : " ").append(name_of(flag_names, flag));
    return text;
}

} // namespace ozma
