#pragma once

#include "config/job.hpp"
#include "pipeline/stream/axes.hpp"

namespace ozma {

/// The newest layout of job files that this program knows. A file that states none is of version 1.
inline constexpr unsigned job_format_version = 1;

/// Relative paths in the file are taken from its own folder. Throws InputError.
Job read_job(const std::filesystem::path& path);

/// From the text that a result holds. `name` is for messages. Throws InputError.
Job parse_job(const std::string& text, const std::filesystem::path& name);

/// The job with everything filled in that the recording or a default decided, and with absolute paths.
Job resolved(Job job, const Axes& axes);

/// A job file that repeats `job`.
std::string job_yaml(const Job& job);

/// Whether job_yaml() wrote this file, so that it is no user's own work.
bool is_written_job(const std::filesystem::path& path);

/// The settings that decide the result, but for the input's name.
std::string job_identity(const Job& job);

/// The key of a setting in which the jobs differ and that decides the result; empty if there is none.
std::string first_difference(const Job& a, const Job& b);

} // namespace ozma
