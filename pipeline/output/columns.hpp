#pragma once

#include "pipeline/search/candidate.hpp"

#include <span>
#include <string>
#include <variant>

namespace ozma {

/// One column of the candidate table, in every format that holds it.
struct Column {
    using Text = std::string (*)(const Candidate&);
    using Count = std::uint64_t (*)(const Candidate&);
    using Measure = std::optional<double> (*)(const Candidate&);

    std::string_view name;
    std::variant<Text, Count, Measure> value;
    int digits = 0; ///< of a measure, when it is written as text
};

std::span<const Column> candidate_columns();

/// The flags' names, separated by spaces.
std::string flags_text(const Candidate& candidate);

} // namespace ozma
