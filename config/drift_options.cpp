#include "config/option_values.hpp"
#include "pipeline/core/quantity.hpp"

namespace ozma {

std::vector<JobOption> drift_options() {
    return {
        {{"max-drift", Form::value, "HZ_PER_S", "Search drift rates up to this, of either sign (default: 4)"},
         Role::drift,
         [](JobSettings& job, const Words& words) { job.search.drift.max_hz_per_s = parse_drift(words[0]); },
         [](const JobSettings& job) { return words_of(job.search.drift.max_hz_per_s); }},
        {{"resolution", Form::value, "HZ", "The width of a bin, to the nearest FFT size (default: 3Hz)"},
         Role::drift,
         [](JobSettings& job, const Words& words) {
             job.search.drift.resolution_hz = positive(parse_hertz(words[0]), words[0]);
         },
         [](const JobSettings& job) { return words_of(job.search.drift.resolution_hz); }},
        {{"min-drift", Form::value, "HZ_PER_S", "Leave out drifting signals that are slower than this"},
         Role::drift,
         [](JobSettings& job, const Words& words) { job.search.drift.min_hz_per_s = parse_drift(words[0]); },
         [](const JobSettings& job) { return words_of(job.search.drift.min_hz_per_s); }},
        {{"min-snr", Form::value, "X", "Leave out drifting signals that are weaker than this"},
         Role::drift,
         [](JobSettings& job, const Words& words) {
             job.search.drift.min_snr = positive(parse_number(words[0]), words[0]);
         },
         [](const JobSettings& job) { return words_of(job.search.drift.min_snr); }},
    };
}

} // namespace ozma
