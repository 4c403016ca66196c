#pragma once

#include "pipeline/core/utc_time.hpp"
#include "pipeline/result/candidate.hpp"

#include <functional>
#include <span>
#include <string>
#include <variant>

namespace ozma {

struct SearchResult;

/// What a table needs to know beside its rows.
struct TableContext {
    std::optional<UtcTime> start_time{};         ///< which `time_s` counts from
    double resolution_hz = 0;                    ///< the width of a bin; 0 if unknown
    std::optional<double> track_resolution_hz{}; ///< the same for tracks, if they have their own
};

TableContext table_context(const SearchResult& result);

/// One column of the candidate table, in every format that holds it.
struct Column {
    using Text = std::string (*)(const Candidate&, const TableContext&);
    using Count = std::uint64_t (*)(const Candidate&);
    using Measure = std::optional<double> (*)(const Candidate&, const TableContext&);
    using SetText = void (*)(Candidate&, std::string_view);
    using SetNumber = void (*)(Candidate&, double);

    std::string_view name;
    std::variant<Text, Count, Measure> value;
    std::variant<std::monostate, SetText, SetNumber> set{}; ///< none if it follows from the others
    Text text = nullptr; ///< of a measure of a rounded() candidate; empty if it does not apply
};

std::span<const Column> candidate_columns();
/// Files of release 0.1 have only so many of them.
inline constexpr std::size_t first_release_columns = 14;

/// A column that one table has after the candidates' own. Its text must need no quotes and no escaping.
struct ExtraColumn {
    std::string name;
    std::string heading;            ///< on a page
    std::vector<std::string> cells; ///< [row]
};

/// The columns of a stored table of candidates, by name. A column that is not there is empty.
struct CandidateColumns {
    std::function<std::vector<std::string>(const std::string&)> texts;
    std::function<std::vector<double>(const std::string&)> numbers; ///< NaN where a value does not apply

    /// Throws InputError.
    [[nodiscard]] std::vector<Candidate> rows() const;
};

/// Of `time_s`. Empty if the start is unknown.
std::optional<double> mjd_of(const Candidate& candidate, const TableContext& context);
/// The moment of `time_s`, with its meaningful decimals. Empty if the start is unknown.
std::string utc_text(const Candidate& candidate, const TableContext& context);
std::string mjd_text(const Candidate& candidate, const TableContext& context);

/// The flags' names, separated by spaces.
std::string flags_text(const Candidate& candidate);

} // namespace ozma
