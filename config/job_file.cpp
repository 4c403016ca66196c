#include "config/job_file.hpp"

#include "config/options.hpp"
#include "pipeline/input/file.hpp"
#include "pipeline/quantity.hpp"
#include "pipeline/search/drift/grid.hpp"

#include <fmt/format.h>
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/yaml.h>

#include <numeric>
#include <set>

namespace ozma {
namespace {

constexpr std::size_t max_job_bytes = std::size_t{4} << 20;
constexpr std::size_t max_values = 200000;
constexpr std::string_view heading = "# Written by Ozma: 'ozma run' on this file repeats the search.\n";
constexpr const char* too_deep = "is nested too deeply; a job has only keys, values and plain lists";
constexpr std::string_view version_key = "format_version";

Words words_in(const YAML::Node& value, bool is_list) {
    if (value.IsScalar())
        return {value.Scalar()};
    if (!is_list || !value.IsSequence())
        throw InputError(is_list ? "takes a value or a list" : "takes one value");
    Words words;
    for (const YAML::Node& item : value)
        words.push_back(words_in(item, false).front());
    return words;
}

// How many letters must be added, dropped or changed.
std::size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<std::size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : a) {
        std::size_t diagonal = row[0]++;
        for (std::size_t i = 1; i < row.size(); ++i)
            diagonal =
                std::exchange(row[i], std::min({row[i] + 1, row[i - 1] + 1, diagonal + (letter == b[i - 1] ? 0 : 1)}));
    }
    return row.back();
}

// A key that holds the whole word, as sample_rate does rate, comes before any that is merely spelt like it.
std::string nearest_key(const std::string& unknown) {
    const std::string word = lower_case(unknown.substr(0, 64));
    return std::ranges::min(job_options(), {},
                            [&](const JobOption& option) {
                                const std::string key = option.key();
                                const std::size_t distance = edit_distance(word, key);
                                return std::pair(distance > 2 && key.find(word) == std::string::npos, distance);
                            })
        .key();
}

void set_key(Job& job, const std::string& key, const YAML::Node& value) {
    const auto options = job_options();
    const auto option = std::ranges::find(options, key, &JobOption::key);
    if (option == options.end() && key != version_key)
        throw InputError("is not a job key; the nearest is " + nearest_key(key));
    if (value.IsNull())
        return;
    const Words words = words_in(value, option != options.end() && option->is_list());
    if (words.empty())
        throw InputError("is an empty list");
    if (option != options.end())
        option->set(job, words);
    else if (parse_number(words[0]) > job_format_version)
        throw InputError("this job is from a later Ozma; upgrade to run it");
}

// The library takes some hundred bytes for each value or bracket, before it can be asked anything.
void check_size(std::string_view text) {
    const auto count_of = [&](std::string_view marks) {
        return static_cast<std::size_t>(
            std::ranges::count_if(text, [&](char c) { return marks.find(c) != std::string_view::npos; }));
    };
    if (count_of("[{") > max_values)
        throw InputError(too_deep);
    if (count_of(",\n") > max_values)
        throw InputError(fmt::format("has over {} lines and values", max_values));
}

YAML::Node load(const File& file) {
    if (file.size() > max_job_bytes)
        throw InputError(file.path(), "is too large for a job file; to search a recording, use 'ozma search'");
    std::string text = replaced(file.text(0, max_job_bytes), ":\u00a0", ": ");
    if (text.find('\n') == std::string::npos) // YAML allows a bare CR between lines, but the library does not
        text = replaced(text, "\r", "\n");
    naming(file.path(), [&] { check_size(text); });
    try {
        return YAML::Load(text);
    } catch (const YAML::DeepRecursion&) {
        throw InputError(file.path(), too_deep);
    } catch (const YAML::Exception& error) {
        throw InputError(
            fmt::format("{}:{}: is not valid YAML: {}", file.path().string(), error.mark.line + 1, error.msg));
    }
}

} // namespace

Job read_job(const std::filesystem::path& path) {
    const YAML::Node root = load(File(path));
    if (!root.IsMap())
        throw InputError(path, "is not a job; a job has lines such as 'input: scan.raw' and 'output: scan.out'");

    Job job;
    job.input.single_file = is_written_job(path); // it lists every file that was read, even without that key
    std::set<std::string> seen;
    for (const auto& entry : root) {
        const std::string key = entry.first.Scalar();
        try {
            if (!seen.insert(key).second)
                throw InputError("is given twice");
            set_key(job, key, entry.second);
        } catch (const InputError& error) {
            throw InputError(
                fmt::format("{}:{}: {:.80}: {:.400}", path.string(), entry.first.Mark().line + 1, key, error.what()));
        }
    }
    for (std::filesystem::path& input : job.input.files)
        input = input == "-" ? input : path.parent_path() / input;
    if (!job.output.empty())
        job.output = path.parent_path() / job.output;
    return job;
}

Job resolved(Job job, const Axes& axes) {
    const RecordingInfo& info = axes.recording();
    job.input.files = info.inputs;
    job.input.single_file = true; // a sequence is now spelt out
    // Links among the folders are followed, but a file keeps the name that the user knows it by.
    for (std::filesystem::path& input : job.input.files)
        if (input != "-")
            input = weakly_canonical(absolute(input).parent_path()) / input.filename();
    job.output = weakly_canonical(absolute(job.output));
    job.input.format = info.format;
    job.input.sample_rate_hz = info.sample_rate_hz;
    job.input.center_frequency_hz = info.center_frequency_hz;
    job.input.start_time = info.start_time;
    if (DriftSettings& drift = job.search.drift; job.search.has(Search::drift)) {
        drift.max_hz_per_s = drift.max_hz_per_s.value_or(default_max_drift_hz_per_s);
        drift.resolution_hz =
            info.spectra ? std::nullopt : std::optional(std::abs(drift::fine_axes(info, job.search).bin_step_hz()));
    }
    if (PulseSettings& pulse = job.search.pulse; job.search.has(Search::pulse)) {
        pulse.dm_min = pulse.dm_min.value_or(0);
        pulse.dm_max = pulse.dm_max.value_or(default_dm_max);
        pulse.snr_loss = pulse.snr_loss.value_or(default_snr_loss);
    }
    job.search.fft_size = info.spectra ? std::nullopt : std::optional(axes.fft_size());
    return job;
}

std::string job_yaml(const Job& job) {
    YAML::Emitter yaml;
    yaml << YAML::BeginMap << YAML::Key << std::string(version_key) << YAML::Value << job_format_version;
    for (const JobOption& option : job_options()) {
        const Words words = option.get(job);
        if (option.role == JobOption::Role::manner)
            continue;
        yaml << YAML::Key << option.key() << YAML::Value;
        if (words.empty())
            yaml << YAML::Null;
        else if (option.is_list())
            yaml << YAML::Flow << words;
        else
            yaml << words.front();
    }
    yaml << YAML::EndMap << YAML::Newline;
    return std::string(heading) + yaml.c_str();
}

bool is_written_job(const std::filesystem::path& path) {
    return File(path).text(0, heading.size()) == heading;
}

std::string first_difference(const Job& a, const Job& b) {
    for (const JobOption& option : job_options())
        if (option.role != JobOption::Role::machine && option.role != JobOption::Role::manner &&
            option.get(a) != option.get(b))
            return option.key();
    return {};
}

} // namespace ozma
