#pragma once

#include "pipeline/search/result.hpp"

#include <filesystem>

namespace ozma {

/// The folder that a search writes.
class ResultFolder {
public:
    explicit ResultFolder(std::filesystem::path path) : path_(std::move(path)) {}

    [[nodiscard]] std::filesystem::path candidates_path() const { return path_ / "candidates.csv"; }
    [[nodiscard]] std::filesystem::path job_path() const { return path_ / "job.yaml"; }
    [[nodiscard]] std::filesystem::path results_path() const { return path_ / "results.h5"; }

    [[nodiscard]] bool is_finished() const;
    [[nodiscard]] bool has_results() const;
    [[nodiscard]] bool has_job() const;

    /// Tries a write, and leaves no trace, so that a search never runs for nothing. Throws InputError.
    void check_writable() const;
    /// Replaces the earlier result only once every file of the new one is on disk.
    void write(const SearchResult& result, const std::string& job_yaml) const;

private:
    std::filesystem::path path_;
};

} // namespace ozma
