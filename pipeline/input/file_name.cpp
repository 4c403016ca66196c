#include "pipeline/input/file_name.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/quantity.hpp"

#include <fmt/format.h>

#include <regex>

namespace ozma {
namespace {

// `time`, `frequency` and `rate` each number the pattern's capture group that holds that value, or are 0 for none.
struct NamePattern {
    std::regex pattern;
    std::size_t time;
    std::size_t frequency;
    std::size_t rate;
    std::optional<Format> format{};
    const char* time_layout = nullptr; // puts the groups in an order that parse_time() reads, if it has to be done
    bool is_local_time = false;
};

// A lone "10M" or "32k" could mean anything, so only whole patterns count.
std::span<const NamePattern> patterns() {
    const auto any_case = [](const std::string& pattern) { return std::regex(pattern, std::regex::icase); };
    // Some versions put the seconds since 1970 before the fraction.
    const auto satdump = [&](const std::string& ending, std::optional<Format> format) {
        const std::string time = R"((\d{4}-\d\d-\d\d)_(\d\d)-(\d\d)-(\d\d)(?:-(?:\d{10}\.)?(\d+))?)";
        return NamePattern{any_case(time + R"(_(\d+SPS)_(\d+Hz))" + ending), 1, 7, 6, format, "$1T$2:$3:$4.$5"};
    };
    static const std::vector<NamePattern> all{
        {any_case(R"(gqrx_(\d{8}_\d{6})_(\d+)_(\d+)_fc)"), 1, 2, 3, Format::cf32},
        satdump(R"(\.u8$)", Format::cu8),
        satdump(R"(\.s8$)", Format::cs8),
        satdump(R"(\.s16$)", Format::cs16),
        satdump(R"(\.f32$)", Format::cf32),
        satdump("", std::nullopt),
        // osmocom_fft
        {any_case(R"(-f([\d.]+(?:e\+?\d+)?)-s([\d.]+(?:e\+?\d+)?)-t(\d{8})(\d{6}))"), 3, 1, 2, {}, "$3T$4", true},
        // SDR Console
        {any_case(R"((\d\d-[a-z]{3}-\d{4} \d{6}(?:\.\d+)?) (\d+(?:\.\d+)?[kMG]?Hz))"), 1, 2, 0, {}, nullptr, true},
        // rtl_433
        {any_case(R"((?:^|[_-])(\d+(?:\.\d+)?(?:M|[kMG]?Hz))_(\d+(?:\.\d+)?(?:k|[kM]?sps))(?:[_.]|$))"), 0, 1, 2},
        {any_case(R"((\d{8}_\d{6}Z)_(\d+(?:\.\d+)?[kM]?Hz))"), 1, 2, 0},        // SDR#, HDSDR, SDRuno
        {any_case(R"((?:SDR\w*_\d{8}_\d{6}|baseband)_(\d+[kM]?Hz))"), 0, 1, 0}, // SDRconnect, SDR++
        {any_case(R"((\d{8}T\d{6}Z)_(\d+)_)"), 1, 2, 0},                        // KiwiSDR
        {any_case(R"(SDRSharp_(\d{8}_\d{6}Z))"), 1, 0, 0},
    };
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
            const std::string time = known.time_layout ? match.format(known.time_layout) : match.str(known.time);
            return {known.format, hertz(known.rate), hertz(known.frequency),
                    known.time > 0 ? std::optional(parse_time(trimmed(time, "."))) : std::nullopt, known.is_local_time};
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
        if (facts.is_local_time)
            info.warnings.push_back(path.string() + ": the time in its name is the recording computer's local time, "
                                                    "and is taken as UTC; otherwise give --start-time");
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
    const double unbroken_s = before.start_s + to_double(first_sample - before.first_sample) / sample_rate_hz;
    const double stated_s = seconds_between(*first_time, *part_time);
    if (stated_s < unbroken_s - tolerance_s)
        throw InputError(part, "starts before the file before it ends; give the files in order");
    if (stated_s > unbroken_s + tolerance_s)
        info.captures.push_back({first_sample, stated_s});
}

} // namespace ozma
