// A small job of each search, with signals on the borders of its units.
#pragma once

#include "pipeline/result/candidate.hpp"
#include "tests/support/files.hpp"

#include <set>

namespace ozma::test {

struct TestJob {
    std::string name;
    std::size_t units = 0; ///< that put its signals on borders
    std::set<Kind> kinds;  ///< that it must find
    void (*write_input)(const Scratch&) = nullptr;
    std::string settings;

    /// Writes its input and job.yaml, and returns the path of that.
    std::filesystem::path write(const Scratch& folder) const;
};

const TestJob& test_job(std::string_view name);

} // namespace ozma::test
