#include "config/unit_file.hpp"

#include "config/job_yaml.hpp"
#include "pipeline/core/quantity.hpp"
#include "pipeline/input/file.hpp"

#include <fmt/format.h>

#include <charconv>

namespace ozma {
namespace {

constexpr std::string_view unit_heading = "# Written by Ozma: 'ozma worker' runs this unit.\n";
// Only a unit that needs the later version has it, so that earlier releases can run the others.
constexpr unsigned plain_version = 1;
constexpr unsigned prepared_version = 2;
constexpr std::array<std::string_view, 7> keys{"unit_format_version", "unit", "units", "job_id", "input_id",
                                               "samples_checksum",    "job"};

bool is_in_unit(const JobOption& option, const JobSettings& job) {
    return (option.decides_result() ||
            (option.role == Role::memory && any_search_has(job.search, &SearchModule::is_planned_for_memory))) &&
           !option.get(job).empty();
}

// By the words that are written, so that it stays the same however a later release would write them.
// Prepared units share out the work differently from plain ones, so their results must not be mixed.
std::uint32_t id_of(const YAML::Node& job, std::uint32_t input_id, std::size_t count, bool is_prepared) {
    std::vector<std::string> lines{fmt::format("{} {}{}", input_id, count, is_prepared ? " prepared" : "")};
    for (const auto& entry : job)
        lines.push_back(fmt::format("{}: {}", entry.first.Scalar(), fmt::join(words_in(entry.second, true), "\n")));
    std::ranges::sort(lines);
    return checksum(fmt::to_string(fmt::join(lines, "\n")));
}

std::string word_at(const YAML::Node& root, const std::string& key) {
    if (!root[key] || !root[key].IsScalar())
        throw InputError("has no " + key);
    return root[key].Scalar();
}

std::uint32_t hex_at(const YAML::Node& root, const std::string& key) {
    const std::string word = word_at(root, key);
    std::uint32_t value = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value, 16);
    if (error != std::errc{} || end != word.data() + word.size())
        throw InputError("has a damaged " + key);
    return value;
}

UnitFile read_fields(const YAML::Node& root, bool is_prepared) {
    UnitFile unit;
    unit.is_prepared = is_prepared;
    unit.label.part.count = parse_count(word_at(root, "units"), 1, most_units);
    unit.label.part.index = parse_count(word_at(root, "unit"), 0, unit.label.part.count - 1);
    unit.label.job_id = hex_at(root, "job_id");
    unit.input_id = hex_at(root, "input_id");
    if (is_prepared || root["samples_checksum"])
        unit.samples_checksum = hex_at(root, "samples_checksum");
    const YAML::Node job = root["job"];
    if (!job || !job.IsMap())
        throw InputError("has no job");
    for (const auto& entry : root)
        if (std::ranges::count(keys, entry.first.Scalar()) == 0)
            throw InputError(fmt::format("has the key {:.80}, which no unit has", entry.first.Scalar()));
    for (const JobOption& option : job_options())
        if (!option.decides_result() && option.role != Role::memory && job[option.key()])
            throw InputError("sets " + option.key() + ", which only the worker's own options may");
    if (id_of(job, unit.input_id, unit.label.part.count, is_prepared) != unit.label.job_id)
        throw InputError("does not match its job_id, so it is damaged or has been changed");
    return unit;
}

} // namespace

UnitFile UnitFile::of(const JobSettings& job, std::uint32_t input_id, std::size_t count, bool is_prepared) {
    YAML::Emitter yaml;
    emit_job(yaml, job, is_in_unit);
    return {job,
            {id_of(YAML::Load(yaml.c_str()), input_id, count, is_prepared), {0, count, true}},
            input_id,
            {},
            is_prepared};
}

UnitFile UnitFile::parse(const std::string& text, const std::filesystem::path& name) {
    const YAML::Node root = parse_yaml(text, name);
    if (!root.IsMap() || !root["unit_format_version"])
        throw InputError(name, "is not a unit; give one that 'ozma split' wrote, or one of SETI@home's");
    const double version = with_file_context(name, [&] { return parse_number(word_at(root, "unit_format_version")); });
    if (version > prepared_version)
        throw InputError(name, "is from a later Ozma; upgrade to run it");
    UnitFile unit;
    try {
        unit = read_fields(root, version == prepared_version);
    } catch (const InputError& error) {
        throw InputError(name, fmt::format("{:.400}; fetch it again, or split the job again", error.what()));
    }
    set_keys(unit.job, root["job"], name);
    return unit;
}

std::string UnitFile::yaml() const {
    YAML::Emitter out;
    const auto hex = [&](const char* key, std::uint32_t value) {
        out << YAML::Key << key << YAML::Value << YAML::DoubleQuoted << fmt::format("{:08x}", value);
    };
    out << YAML::BeginMap << YAML::Key << "unit_format_version" << YAML::Value
        << (is_prepared ? prepared_version : plain_version);
    out << YAML::Key << "unit" << YAML::Value << label.part.index;
    out << YAML::Key << "units" << YAML::Value << label.part.count;
    hex("job_id", label.job_id);
    hex("input_id", input_id);
    if (samples_checksum)
        hex("samples_checksum", *samples_checksum);
    out << YAML::Key << "job" << YAML::Value;
    emit_job(out, job, is_in_unit);
    out << YAML::EndMap << YAML::Newline;
    return std::string(unit_heading) + out.c_str();
}

std::string read_unit_text(const std::filesystem::path& path) {
    const File file(path);
    return file.text(0, file.size() > max_yaml_bytes ? 0 : max_yaml_bytes);
}

} // namespace ozma
