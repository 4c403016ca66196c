#pragma once

#include "pipeline/result/candidate.hpp"

#include <functional>
#include <span>
#include <string>
#include <variant>

namespace ozma {

/// One column of the candidate table, in every format that holds it.
struct Column {
    using Text = std::string (*)(const Candidate&);
    using Count = std::uint64_t (*)(const Candidate&);
    using Measure = std::optional<double> (*)(const Candidate&);
    using SetText = void (*)(Candidate&, std::string_view);
    using SetNumber = void (*)(Candidate&, double);

    std::string_view name;
    std::variant<Text, Count, Measure> value;
    std::variant<SetText, SetNumber> set;
    int digits = 0; ///< of a measure, when it is written as text
};

std::span<const Column> candidate_columns();

/// The columns of a stored table of candidates, by name. A column that is not there is empty.
struct CandidateColumns {
    std::function<std::vector<std::string>(const std::string&)> texts;
    std::function<std::vector<double>(const std::string&)> numbers; ///< NaN where a value does not apply

    /// Throws InputError.
    [[nodiscard]] std::vector<Candidate> rows() const;
};

/// The flags' names, separated by spaces.
std::string flags_text(const Candidate& candidate);

} // namespace ozma
