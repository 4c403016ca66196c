#include "config/job_yaml.hpp"

#include "pipeline/core/quantity.hpp"
#include "pipeline/input/file.hpp"

#include <fmt/format.h>
#include <yaml-cpp/depthguard.h>

#include <set>

namespace ozma {
namespace {

constexpr std::size_t max_values = 200000;
constexpr const char* too_deep = "is nested too deeply; a job has only keys, values and plain lists";
constexpr std::string_view version_key = "format_version";
constexpr unsigned job_format_version = 1; // the newest that is known; a file that states none is of version 1

void set_key(JobSettings& job, const std::string& key, const YAML::Node& value) {
    const JobOption* const option = key == version_key ? nullptr : &option_with_key(key);
    if (value.IsNull())
        return;
    const Words words = words_in(value, option != nullptr && option->syntax.is_list());
    if (words.empty())
        throw InputError("is an empty list");
    if (option != nullptr)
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

} // namespace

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

YAML::Node parse_yaml(std::string text, const std::filesystem::path& name) {
    text = replaced(text, ":\u00a0", ": ");
    if (text.find('\n') == std::string::npos) // YAML allows a bare CR between lines, but the library does not
        text = replaced(text, "\r", "\n");
    with_file_context(name, [&] { check_size(text); });
    try {
        return YAML::Load(text);
    } catch (const YAML::DeepRecursion&) {
        throw InputError(name, too_deep);
    } catch (const YAML::Exception& error) {
        throw InputError(fmt::format("{}:{}: is not valid YAML: {}", name.string(), error.mark.line + 1, error.msg));
    }
}

YAML::Node load_yaml(const std::filesystem::path& path) {
    const File file(path);
    const std::string way_out = "; to search a recording, use 'ozma search', or name it as a job's 'input'";
    if (file.size() > max_yaml_bytes)
        throw InputError(path, "is too large for a job file" + way_out);
    const std::string text = file.text(0, max_yaml_bytes);
    try {
        return parse_yaml(text, path);
    } catch (const InputError&) {
        if (text.find('\0') != std::string::npos)
            throw InputError(path, "is not a job, nor any text" + way_out);
        throw;
    }
}

void set_keys(JobSettings& job, const YAML::Node& map, const std::filesystem::path& name) {
    std::set<std::string> seen;
    for (const auto& entry : map) {
        const std::string key = entry.first.Scalar();
        try {
            if (!seen.insert(key).second)
                throw InputError("is given twice");
            set_key(job, key, entry.second);
        } catch (const InputError& error) {
            throw InputError(
                fmt::format("{}:{}: {:.80}: {:.400}", name.string(), entry.first.Mark().line + 1, key, error.what()))
                .about(key);
        }
    }
}

void emit_job(YAML::Emitter& yaml, const JobSettings& job, bool (*wanted)(const JobOption&, const JobSettings&)) {
    yaml << YAML::BeginMap << YAML::Key << std::string(version_key) << YAML::Value << job_format_version;
    for (const JobOption& option : job_options()) {
        const Words words = option.get(job);
        if (!wanted(option, job))
            continue;
        yaml << YAML::Key << option.key() << YAML::Value;
        if (words.empty())
            yaml << YAML::Null;
        else if (option.syntax.is_list())
            yaml << YAML::Flow << words;
        else
            yaml << words.front();
    }
    yaml << YAML::EndMap;
}

} // namespace ozma
