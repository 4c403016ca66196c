#include "pipeline/output/report/cuts.hpp"

#include <fmt/format.h>

namespace ozma::report {
namespace {

bool is_within(std::optional<double> value, std::optional<Interval> range) {
    return !range || (value && *value >= range->low && *value <= range->high);
}

std::optional<Interval> at_least(std::optional<double> low) {
    return low ? std::optional(Interval{.low = *low}) : std::nullopt;
}

// A line lasts throughout, and a track or a train of pulses from its time on.
bool is_during(const Candidate& candidate, Interval time_s) {
    const bool goes_on = candidate.kind == Kind::line || candidate.kind == Kind::periodic;
    const double lasts_s = candidate.kind == Kind::drift ? candidate.width_s.value_or(0) : 0;
    return candidate.time_s <= time_s.high && (goes_on || candidate.time_s + lasts_s >= time_s.low);
}

} // namespace

bool Cuts::passes(const Candidate& candidate) const {
    return (kinds.empty() || std::ranges::count(kinds, candidate.kind) > 0) &&
           std::ranges::find_first_of(candidate.flags, without) == candidate.flags.end() &&
           is_within(candidate.sigma, at_least(min_sigma)) && is_within(candidate.snr, at_least(min_snr)) &&
           (!time_s || is_during(candidate, *time_s)) && is_within(candidate.frequency_hz, frequency_hz) &&
           is_within(candidate.drift_hz_per_s, drift_hz_per_s) && is_within(candidate.dm, dm);
}

std::string Cuts::description() const {
    std::vector<std::string> parts;
    const auto add_names = [&](std::string_view start, const auto& values, const auto& table) {
        for (std::size_t i = 0; i < values.size(); ++i)
            (i == 0 ? parts.emplace_back(start) : parts.back() += " or ") += name_of(table, values[i]);
    };
    const auto add_range = [&](std::string_view name, std::optional<Interval> range, std::string_view unit) {
        if (range)
            parts.push_back(
                fmt::format("{}{}{}{}", name, std::isinf(range->low) ? "" : fmt::format(" from {:.15g}", range->low),
                            std::isinf(range->high) ? "" : fmt::format(" up to {:.15g}", range->high), unit));
    };
    add_names("kind ", kinds, kind_names);
    add_names("not flagged ", without, flag_names);
    add_range("sigma", at_least(min_sigma), "");
    add_range("S/N", at_least(min_snr), "");
    add_range("time", time_s, " s");
    add_range("frequency", frequency_hz, " Hz");
    add_range("drift", drift_hz_per_s, " Hz/s");
    add_range("DM", dm, "");
    return fmt::to_string(fmt::join(parts, "; "));
}

} // namespace ozma::report
