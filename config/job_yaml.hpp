// What job files and unit files share.
#pragma once

#include "config/options.hpp"

#include <yaml-cpp/yaml.h>

namespace ozma {

inline constexpr std::size_t max_yaml_bytes = std::size_t{4} << 20;

/// `name` is for messages. Throws InputError.
YAML::Node parse_yaml(std::string text, const std::filesystem::path& name);
YAML::Node load_yaml(const std::filesystem::path& path);

Words words_in(const YAML::Node& value, bool is_list);

/// Sets the keys of a map, and leaves paths as they are. Throws InputError.
void set_keys(JobSettings& job, const YAML::Node& map, const std::filesystem::path& name);

/// Writes the job's format version and the options that `wanted` picks, as a map.
void emit_job(YAML::Emitter& yaml, const JobSettings& job, bool (*wanted)(const JobOption&, const JobSettings&));

} // namespace ozma
