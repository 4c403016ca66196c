#include "pipeline/output/columns.hpp"

namespace ozma {
namespace {

template <auto Field>
std::optional<double> measure(const Candidate& candidate) {
    return candidate.*Field;
}

template <auto Field>
std::uint64_t count(const Candidate& candidate) {
    return candidate.*Field;
}

std::string kind_text(const Candidate& candidate) {
    return name_of(kind_names, candidate.kind);
}

// New columns go at the end: scripts may read them by position.
constexpr std::array<Column, 14> columns{{
    {"kind", kind_text},
    {"channel", count<&Candidate::channel>},
    {"time_s", measure<&Candidate::time_s>, 12},
    {"frequency_hz", measure<&Candidate::frequency_hz>, 15},
    {"drift_hz_per_s", measure<&Candidate::drift_hz_per_s>, 9},
    {"dm", measure<&Candidate::dm>, 9},
    {"width_s", measure<&Candidate::width_s>, 9},
    {"period_s", measure<&Candidate::period_s>, 12},
    {"power", measure<&Candidate::power>, 7},
    {"sigma", measure<&Candidate::sigma>, 6},
    {"flags", flags_text},
    {"bin", count<&Candidate::bin>},
    {"snr", measure<&Candidate::snr>, 6},
    {"kurtosis", measure<&Candidate::kurtosis>, 4},
}};

} // namespace

std::span<const Column> candidate_columns() {
    return columns;
}

std::string flags_text(const Candidate& candidate) {
    std::string text;
    for (const Flag flag : candidate.flags)
        text.append(text.empty() ? "" : " ").append(name_of(flag_names, flag));
    return text;
}

} // namespace ozma
