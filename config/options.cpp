#include "config/options.hpp"

#include "config/option_values.hpp"
#include "pipeline/quantity.hpp"

namespace ozma {
namespace {

using Form = Syntax::Form;
using Role = JobOption::Role;

constexpr std::array<Named<DeviceChoice::Kind>, 4> device_kinds{{{"auto", DeviceChoice::Kind::automatic},
                                                                 {"cpu", DeviceChoice::Kind::cpu},
                                                                 {"opencl", DeviceChoice::Kind::opencl},
                                                                 {"all", DeviceChoice::Kind::all}}};

void set_searches(Job& job, const Words& words) {
    job.search.searches.clear();
    for (const std::string& name : items_of(words))
        if (const Search search = value_named(search_names, name); !job.search.has(search))
            job.search.searches.push_back(search);
}

Words get_searches(const Job& job) {
    Words names;
    for (const Search search : job.search.searches)
        names.push_back(name_of(search_names, search));
    return names;
}

void set_devices(Job& job, const Words& words) {
    Machine& machine = job.search.machine;
    const std::vector<std::string_view> names = split(words[0], ',');
    machine.more_devices.assign(names.size() - 1, {});
    for (std::size_t i = 0; i < names.size(); ++i) {
        DeviceChoice& device = i == 0 ? machine.device : machine.more_devices[i - 1];
        parse_device(names[i], device);
        if (names.size() > 1 && device.kind == DeviceChoice::Kind::all)
            throw InputError("'all' stands alone; or list devices, such as opencl:0,opencl:1");
    }
}

Words get_devices(const Job& job) {
    const auto name = [](const DeviceChoice& device) {
        return name_of(device_kinds, device.kind) + (device.index ? fmt::format(":{}", *device.index) : "");
    };
    std::string names = name(job.search.machine.device);
    for (const DeviceChoice& device : job.search.machine.more_devices)
        names.append(",").append(name(device));
    return {names};
}

std::vector<JobOption> search_options() {
    constexpr std::uint64_t max_candidates = 100'000'000;
    return {
        {{"output", Form::value, "DIR", "The folder for the results", 'o'},
         Role::machine,
         [](Job& job, const Words& words) { job.output = words[0]; },
         [](const Job& job) { return words_of(job.output.string()); }},
        {{"search", Form::repeated, "LIST", "What to search for: " + list_names(search_names)},
         Role::search,
         set_searches,
         get_searches},
        {{"fft-size", Form::value, "N", "Samples in a spectrum, a power of two (default: 32768, or less to fit)"},
         Role::search,
         [](Job& job, const Words& words) { job.search.fft_size = parse_fft_size(words[0]); },
         [](const Job& job) { return words_of(job.search.fft_size); }},
        {{"window", Form::value, "NAME", "One of " + list_names(window_names) + " (default: none)"},
         Role::search,
         [](Job& job, const Words& words) { job.search.window = value_named(window_names, words[0]); },
         [](const Job& job) { return words_of(name_of(window_names, job.search.window)); }},
        {{"false-alarms", Form::value, "X", "Candidates that pure noise may give in the whole job (default: 0.01)"},
         Role::search,
         [](Job& job, const Words& words) { job.search.false_alarms = positive(parse_number(words[0]), words[0]); },
         [](const Job& job) { return words_of(job.search.false_alarms); }},
        {{"max-candidates", Form::value, "N", "Keep only this many, the strongest (default: 100000)"},
         Role::search,
         [](Job& job, const Words& words) { job.search.max_candidates = parse_count(words[0], 1, max_candidates); },
         [](const Job& job) { return words_of(job.search.max_candidates); }},
        {{"max-drift", Form::value, "HZ_PER_S", "Search drift rates up to this, of either sign (default: 4)"},
         Role::search,
         [](Job& job, const Words& words) { job.search.drift.max_hz_per_s = parse_drift(words[0]); },
         [](const Job& job) { return words_of(job.search.drift.max_hz_per_s); }},
        {{"resolution", Form::value, "HZ", "The drift search's bins, to the nearest FFT size (default: 3Hz)"},
         Role::search,
         [](Job& job, const Words& words) {
             job.search.drift.resolution_hz = positive(parse_hertz(words[0]), words[0]);
         },
         [](const Job& job) { return words_of(job.search.drift.resolution_hz); }},
        {{"min-drift", Form::value, "HZ_PER_S", "Leave out drifting signals that are slower than this"},
         Role::search,
         [](Job& job, const Words& words) { job.search.drift.min_hz_per_s = parse_drift(words[0]); },
         [](const Job& job) { return words_of(job.search.drift.min_hz_per_s); }},
        {{"min-snr", Form::value, "X", "Leave out drifting signals that are weaker than this"},
         Role::search,
         [](Job& job, const Words& words) { job.search.drift.min_snr = positive(parse_number(words[0]), words[0]); },
         [](const Job& job) { return words_of(job.search.drift.min_snr); }},
    };
}

std::vector<JobOption> running_options() {
    constexpr std::uint64_t max_threads = 4096;
    return {
        {{"device", Form::value, "NAME",
          "auto (the best GPU, else FFTW), cpu, opencl or opencl:N (default: auto). A search can share "
          "several, such as opencl:0,opencl:1, or all GPUs"},
         Role::machine,
         set_devices,
         get_devices},
        {{"portable", Form::flag, "", "Keep to the limits that the OpenCL device reports"},
         Role::machine,
         [](Job& job, const Words& words) { job.search.machine.device.portable = parse_switch(words[0]); },
         [](const Job& job) { return words_of(job.search.machine.device.portable); }},
        {{"verify", Form::flag, "", "Recompute everything with FFTW and compare"},
         Role::machine,
         [](Job& job, const Words& words) { job.search.machine.verify = parse_switch(words[0]); },
         [](const Job& job) { return words_of(job.search.machine.verify); }},
        {{"threads", Form::value, "N", "Cores to use (default: all)"},
         Role::machine,
         [](Job& job, const Words& words) { job.search.machine.threads = parse_count(words[0], 1, max_threads); },
         [](const Job& job) { return words_of(job.search.machine.threads); }},
        {{"memory", Form::value, "SIZE", "Host memory to stay within, such as 4GB (default: under 1GB)"},
         Role::machine,
         [](Job& job, const Words& words) { job.search.machine.memory_bytes = parse_bytes(words[0]); },
         [](const Job& job) { return words_of(job.search.machine.memory_bytes); }},
        {{"checkpoint-interval", Form::value, "S", "Save progress this often (default: 2s, or rarer to cost under 1%)"},
         Role::machine,
         [](Job& job, const Words& words) {
             job.checkpoint_interval_s = parse_seconds(words[0]);
             if (*job.checkpoint_interval_s < 0)
                 throw InputError("cannot be negative");
         },
         [](const Job& job) { return words_of(job.checkpoint_interval_s); }},
        {{"resume", Form::flag, "", "Go on from this job's checkpoint, or do nothing if its result is there"},
         Role::manner,
         [](Job& job, const Words& words) { job.resume = parse_switch(words[0]); },
         [](const Job& job) { return words_of(job.resume); }},
        {{"overwrite", Form::flag, "", "Replace an earlier result"},
         Role::manner,
         [](Job& job, const Words& words) { job.overwrite = parse_switch(words[0]); },
         [](const Job& job) { return words_of(job.overwrite); }},
        {{"quiet", Form::flag, "", "Print only warnings and errors", 'q'},
         Role::manner,
         [](Job& job, const Words& words) { job.quiet = parse_switch(words[0]); },
         [](const Job& job) { return words_of(job.quiet); }},
    };
}

} // namespace

std::string JobOption::key() const {
    std::string key(syntax.name);
    std::ranges::replace(key, '-', '_');
    return key;
}

bool JobOption::is_list() const {
    return syntax.form == Form::repeated || syntax.form == Form::positionals;
}

std::span<const JobOption> job_options() {
    static const std::vector<JobOption> options = [] {
        std::vector<JobOption> all = input_options();
        for (const std::vector<JobOption>& part :
             {selection_options(), search_options(), pulse_options(), running_options()})
            all.insert(all.end(), part.begin(), part.end());
        return all;
    }();
    return options;
}

void parse_device(std::string_view text, DeviceChoice& choice) {
    constexpr std::string_view numbered = "opencl:";
    constexpr std::uint64_t max_index = 1023;
    const bool has_index = lower_case(text).starts_with(numbered);
    choice.kind = has_index ? DeviceChoice::Kind::opencl : value_named(device_kinds, text);
    choice.index = has_index ? std::optional(parse_count(text.substr(numbered.size()), 0, max_index)) : std::nullopt;
}

} // namespace ozma
