#include "pipeline/input/file_name.hpp"

#include "pipeline/number.hpp"
#include "pipeline/quantity.hpp"

#include <fmt/format.h>

#include <regex>

namespace ozma {
namespace {

// Each field names the group of the pattern that holds it, or is 0.
struct NamePattern {
    std::regex pattern;
    std::size_t time;
    std::size_t frequency;
    std::size_t rate;
    std::optional<Format> format{};
};

// A lone "10M" or "32k" could mean anything, so only whole patterns count. A time counts only where it is UTC.
std::span<const NamePattern> patterns() {
    const auto any_case = [](const char* pattern) { return std::regex(pattern, std::regex::icase); };
    static const std::array<NamePattern, 6> all{{
        {any_case(R"(gqrx_(\d{8}_\d{6})_(\d+)_(\d+)_fc)"), 1, 2, 3, Format::cf32},
        {any_case(R"((?:^|[_-])(\d+(?:\.\d+)?(?:M|[kMG]?Hz))_(\d+(?:\.\d+)?(?:k|[kM]?sps))(?:[_.]|$))"), 0, 1,
         2},                                                                    // rtl_433
        {any_case(R"((\d{8}_\d{6}Z)_(\d+(?:\.\d+)?[kM]?Hz))"), 1, 2, 0},        // SDR#, HDSDR, SDRuno
        {any_case(R"((?:SDR\w*_\d{8}_\d{6}|baseband)_(\d+[kM]?Hz))"), 0, 1, 0}, // SDRconnect, SDR++
        {any_case(R"((\d{8}T\d{6}Z)_(\d+)_)"), 1, 2, 0},                        // KiwiSDR
        {any_case(R"(SDRSharp_(\d{8}_\d{6}Z))"), 1, 0, 0},
    }};
    return all;
}

} // namespace

NameFacts facts_in_name(const std::filesystem::path& path) {
    const std::string name = path.filename().string();
    for (const NamePattern& known : patterns()) {
        std::smatch match;
        if (!std::regex_search(name, match, known.pattern))
            continue;
        try {
            const auto hertz = [&](std::size_t group) {
                return group > 0 ? std::optional(parse_hertz(lower_case(match.str(group)))) : std::nullopt;
            };
            return {known.format, hertz(known.rate), hertz(known.frequency),
                    known.time > 0 ? std::optional(parse_time(match.str(known.time))) : std::nullopt};
        } catch (const InputError&) { // the digits were no date after all
            continue;
        }
    }
    return {};
}

void complete_from_name(RecordingInfo& info, const std::filesystem::path& path, const InputSettings& settings) {
    const NameFacts facts = facts_in_name(path);
    std::vector<std::string> taken;
    if (facts.sample_rate_hz && info.sample_rate_hz == 0 && !settings.sample_rate_hz) {
        info.sample_rate_hz = *facts.sample_rate_hz;
        taken.push_back(fmt::format("a sample rate of {} Hz", *facts.sample_rate_hz));
    }
    if (facts.center_frequency_hz && !info.center_frequency_hz && !settings.center_frequency_hz) {
        info.center_frequency_hz = facts.center_frequency_hz;
        taken.push_back(fmt::format("a centre frequency of {} Hz", *facts.center_frequency_hz));
    }
    if (facts.start_time && !info.start_time && !settings.start_time) {
        info.start_time = facts.start_time;
        taken.emplace_back("the start time");
    }
    if (!taken.empty())
        info.notices.push_back(fmt::format("the file's name gives {}", fmt::join(taken, " and ")));
}

void place_part(RecordingInfo& info, const std::filesystem::path& part, std::uint64_t first_sample,
                std::optional<UtcTime> first_time, std::optional<UtcTime> part_time, double sample_rate_hz) {
    constexpr double tolerance_s = 2;
    if (!first_time || !part_time || first_time == part_time || sample_rate_hz <= 0)
        return;
    const Capture& before = info.captures.back();
    const double unbroken_s = before.start_s + real(first_sample - before.first_sample) / sample_rate_hz;
    const double stated_s = seconds_between(*first_time, *part_time);
    if (stated_s < unbroken_s - tolerance_s)
        throw InputError(part, "starts before the file before it ends; give the files in order");
    if (stated_s > unbroken_s + tolerance_s)
        info.captures.push_back({first_sample, stated_s});
}

} // namespace ozma
