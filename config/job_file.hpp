#pragma once

#include "config/job.hpp"

namespace ozma {

/// Relative paths in the file are taken from its own folder. Throws InputError.
JobSettings read_job(const std::filesystem::path& path);

/// From the text that a result holds. `name` is for messages. Throws InputError.
JobSettings parse_job(const std::string& text, const std::filesystem::path& name);

enum class JobKind : std::uint8_t { search, watch };

/// A job file that repeats `job`.
std::string job_yaml(const JobSettings& job, JobKind kind = JobKind::search);

/// Whether job_yaml() wrote this file, so that it is no user's own work.
bool is_written_job(const std::filesystem::path& path);

} // namespace ozma
