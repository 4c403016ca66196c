#include "config/options.hpp"
#include "pipeline/core/quantity.hpp"
#include "pipeline/result/picture.hpp"
#include "pipeline/stream/ranges.hpp"

namespace ozma {
namespace {

constexpr std::array<Named<DeviceChoice::Kind>, 4> device_kinds{{{"auto", DeviceChoice::Kind::automatic},
                                                                 {"cpu", DeviceChoice::Kind::cpu},
                                                                 {"opencl", DeviceChoice::Kind::opencl},
                                                                 {"all", DeviceChoice::Kind::all}}};

// Keeps `choice.portable`.
void parse_device(std::string_view text, DeviceChoice& choice) {
    constexpr std::string_view numbered = "opencl:";
    constexpr std::uint64_t max_index = 1023;
    const bool has_index = lower_case(text).starts_with(numbered);
    choice.kind = has_index ? DeviceChoice::Kind::opencl : value_named(device_kinds, text);
    choice.index = has_index ? std::optional(parse_count(text.substr(numbered.size()), 0, max_index)) : std::nullopt;
}

void set_devices(JobSettings& job, const Words& words) {
    ExecutionOptions& execution = job.search.execution;
    const std::vector<std::string_view> names = split(words[0], ',');
    execution.more_devices.assign(names.size() - 1, {});
    for (std::size_t i = 0; i < names.size(); ++i) {
        DeviceChoice& device = i == 0 ? execution.device : execution.more_devices[i - 1];
        parse_device(names[i], device);
        if (names.size() > 1 && device.kind == DeviceChoice::Kind::all)
            throw InputError("'all' stands alone; or list devices, such as opencl:0,opencl:1");
    }
}

Words get_devices(const JobSettings& job) {
    const auto name = [](const DeviceChoice& device) {
        return name_of(device_kinds, device.kind) + (device.index ? fmt::format(":{}", *device.index) : "");
    };
    std::string names = name(job.search.execution.device);
    for (const DeviceChoice& device : job.search.execution.more_devices)
        names.append(",").append(name(device));
    return {names};
}

void set_exports(JobSettings& job, const Words& words) {
    job.exports.programs.clear();
    for (const std::string& item : items_of(words))
        if (const Export program = value_named(export_names, item); !job.exports.has(program))
            job.exports.programs.push_back(program);
}

void set_export_dms(JobSettings& job, const Words& words) {
    constexpr double largest = 1e6;
    job.exports.dms = parse_each(words, parse_number);
    if (std::ranges::any_of(job.exports.dms, [](double dm) { return std::abs(dm) > largest; }))
        throw InputError("is beyond any DM; give it in pc/cm^3");
}

} // namespace

std::vector<JobOption> running_options() {
    constexpr std::uint64_t max_threads = 4096;
    return {
        {offering(device_kinds, {"device", Form::value, "NAME",
                                 "auto (the best GPU, else FFTW), cpu, opencl or opencl:N (default: auto)"}),
         Role::device, set_devices, get_devices},
        {{"portable", Form::flag, "", "Keep to the limits that the OpenCL device reports"},
         Role::driver,
         [](JobSettings& job, const Words& words) { job.search.execution.device.portable = parse_switch(words[0]); },
         [](const JobSettings& job) { return words_of(job.search.execution.device.portable); }},
        {{"verify", Form::flag, "", "Recompute everything with FFTW and compare"},
         Role::execution,
         [](JobSettings& job, const Words& words) { job.search.execution.verify = parse_switch(words[0]); },
         [](const JobSettings& job) { return words_of(job.search.execution.verify); }},
        {{"threads", Form::value, "N", "Cores to use (default: all)"},
         Role::execution,
         [](JobSettings& job, const Words& words) {
             job.search.execution.threads = parse_count(words[0], 1, max_threads);
         },
         [](const JobSettings& job) { return words_of(job.search.execution.threads); }},
        {{"memory", Form::value, "SIZE", "Host memory to stay within, such as 4GB (default: under 1GB)"},
         Role::memory,
         [](JobSettings& job, const Words& words) { job.search.execution.memory_bytes = parse_bytes(words[0]); },
         [](const JobSettings& job) { return words_of(job.search.execution.memory_bytes); }},
        {{"checkpoint-interval", Form::value, "S", "Save progress this often (default: 2s, or rarer to cost under 1%)"},
         Role::checkpoints,
         [](JobSettings& job, const Words& words) {
             job.checkpoint_interval_s = parse_seconds(words[0]);
             if (*job.checkpoint_interval_s < 0)
                 throw InputError("cannot be negative");
         },
         [](const JobSettings& job) { return words_of(job.checkpoint_interval_s); }},
        {{"pictures", Form::value, "N", "Picture so many candidates (default: 24, less those that take long)"},
         Role::report,
         [](JobSettings& job, const Words& words) { job.pictures = parse_count(words[0], 0, most_pictures); },
         [](const JobSettings& job) { return words_of(job.pictures); }},
        {offering(export_names, {"export", Form::repeated, "LIST",
                                 "Also write pulses and pulsars for any of " + list_names(export_names)}),
         Role::exports, set_exports,
         [](const JobSettings& job) {
             return words_of(job.exports.programs, [](Export program) { return name_of(export_names, program); });
         }},
        {{"export-dms", Form::repeated, "LIST", "The DMs of PRESTO's series (default: those of the best candidates)"},
         Role::exports,
         set_export_dms,
         [](const JobSettings& job) {
             return words_of(job.exports.dms, [](double dm) { return fmt::to_string(dm); });
         }},
        {{"resume", Form::flag, "", "Go on from this job's checkpoint, or do nothing if its result is there"},
         Role::resuming,
         [](JobSettings& job, const Words& words) { job.resume = parse_switch(words[0]); },
         [](const JobSettings& job) { return words_of(job.resume); }},
        {{"overwrite", Form::flag, "", "Replace an earlier result"},
         Role::verbosity,
         [](JobSettings& job, const Words& words) { job.overwrite = parse_switch(words[0]); },
         [](const JobSettings& job) { return words_of(job.overwrite); }},
        {{"quiet", Form::flag, "", "Print only warnings and errors", 'q'},
         Role::verbosity,
         [](JobSettings& job, const Words& words) { job.quiet = parse_switch(words[0]); },
         [](const JobSettings& job) { return words_of(job.quiet); }},
        {{"timings", Form::flag, "", "Print where the time went"},
         Role::timings,
         [](JobSettings& job, const Words& words) { job.timings = parse_switch(words[0]); },
         [](const JobSettings& job) { return words_of(job.timings); }},
    };
}

} // namespace ozma
