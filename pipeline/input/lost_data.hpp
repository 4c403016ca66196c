#pragma once

#include "pipeline/core/error.hpp"

#include <fmt/core.h>

#include <cstdint>
#include <vector>

namespace ozma {

/// Compares how many `records` a recording has with how many its time stamps span. Some may be lost; a span
/// far beyond the file means a bad stamp, which must not decide how much work there is.
inline void account_for_lost(const std::filesystem::path& file, std::string_view records, std::uint64_t present,
                             std::uint64_t spanned, std::vector<std::string>& warnings) {
    constexpr std::uint64_t max_span_per_record = 100;
    if (spanned / max_span_per_record > present)
        throw InputError(file, fmt::format("its time stamps span {} {}, but it holds only {}; it is damaged, or joins "
                                           "separate scans",
                                           spanned, records, present));
    if (spanned > present)
        warnings.push_back(fmt::format("{}: {} of {} {} are missing; the rest keep their times", file.string(),
                                       spanned - present, spanned, records));
}

} // namespace ozma
