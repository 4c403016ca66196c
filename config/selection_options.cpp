#include "config/options.hpp"
#include "pipeline/core/quantity.hpp"

namespace ozma {
namespace {

Words words_of_interval(const std::optional<Interval>& interval) {
    return interval ? Words{interval_text(*interval)} : Words{};
}

} // namespace

std::vector<JobOption> selection_options() {
    return {
        {{"channels", Form::repeated, "LIST", "Only these channels, such as 0-3,7"},
         Role::selection,
         [](JobSettings& job, const Words& words) {
             job.search.selection.channels = parse_each(words, parse_channels);
         },
         [](const JobSettings& job) { return words_of(job.search.selection.channels, channels_text); }},
        {{"time-range", Form::repeated, "FROM:TO", "Only this time from the start, such as 10s:2min or :30s"},
         Role::selection,
         [](JobSettings& job, const Words& words) {
             job.search.selection.time_s = parse_interval(words, parse_seconds);
         },
         [](const JobSettings& job) { return words_of_interval(job.search.selection.time_s); }},
        {{"frequency-range", Form::repeated, "LOW:HIGH", "Only these frequencies, such as 1420MHz:1421MHz"},
         Role::selection,
         [](JobSettings& job, const Words& words) {
             job.search.selection.frequency_hz = parse_interval(words, parse_hertz);
         },
         [](const JobSettings& job) { return words_of_interval(job.search.selection.frequency_hz); }},
        {{"mask", Form::repeated, "LOW:HIGH,...", "Known interference: these frequencies give no candidates"},
         Role::search,
         [](JobSettings& job, const Words& words) {
             job.search.selection.mask_hz =
                 parse_each(words, [](std::string_view text) { return parse_interval(text, parse_hertz); });
         },
         [](const JobSettings& job) { return words_of(job.search.selection.mask_hz, interval_text); }},
    };
}

} // namespace ozma
