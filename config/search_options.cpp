#include "config/options.hpp"
#include "pipeline/core/quantity.hpp"

namespace ozma {
namespace {

void set_searches(JobSettings& job, const Words& words) {
    job.search.searches.clear();
    for (const std::string& item : items_of(words))
        add_once(job.search.searches, {std::string(row_named(search_modules(), item).name)});
}

} // namespace

std::vector<JobOption> search_options() {
    constexpr std::uint64_t max_candidates = 100'000'000;
    return {
        {{"output", Form::value, "DIR", "The folder for the results", 'o'},
         Role::output,
         [](JobSettings& job, const Words& words) { job.output = words[0]; },
         [](const JobSettings& job) { return words_of(job.output.string()); }},
        {offering(search_modules(),
                  {"search", Form::repeated, "LIST", "Any of " + list_names(search_modules()) + " (default: peaks)"}),
         Role::search, set_searches, [](const JobSettings& job) { return job.search.searches; }},
        {{"fft-size", Form::value, "N", "Samples in a spectrum, a power of two (default: 32768, or less to fit)"},
         Role::search,
         [](JobSettings& job, const Words& words) { job.search.fft_size = parse_fft_size(words[0]); },
         [](const JobSettings& job) { return words_of(job.search.fft_size); }},
        {offering(window_names, {"window", Form::value, "NAME",
                                 "The FFT's window: " + list_names(window_names) + " (default: none)"}),
         Role::window,
         [](JobSettings& job, const Words& words) { job.search.window = value_named(window_names, words[0]); },
         [](const JobSettings& job) { return words_of(name_of(window_names, job.search.window)); }},
        {{"false-alarms", Form::value, "X", "Candidates that pure noise may give in the whole job (default: 0.01)"},
         Role::search,
         [](JobSettings& job, const Words& words) {
             job.search.false_alarms = positive(parse_number(words[0]), words[0]);
         },
         [](const JobSettings& job) { return words_of(job.search.false_alarms); }},
        {{"max-candidates", Form::value, "N", "Keep only this many, the strongest (default: 100000)"},
         Role::search,
         [](JobSettings& job, const Words& words) {
             job.search.max_candidates = parse_count(words[0], 1, max_candidates);
         },
         [](const JobSettings& job) { return words_of(job.search.max_candidates); }},
    };
}

} // namespace ozma
