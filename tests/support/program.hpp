#pragma once

#include "pipeline/core/compiler.hpp"
#include "tests/support/files.hpp"

#include <map>

namespace ozma::test {

struct Outcome {
    int status = 0;
    std::string out;
    std::string err;
    std::size_t peak_bytes = 0; ///< stays 0 under a sanitizer
};

/// Runs the program in `folder`. `arguments` and `prefix`, such as "NAME=value" or "ulimit -f 8;", are shell text.
Outcome run_ozma(const Scratch& folder, const std::string& arguments, const std::string& prefix = "",
                 const char* program = OZMA_PROGRAM);

/// The same, and the test stops unless the status is 0.
Outcome succeed(const Scratch& folder, const std::string& arguments, const std::string& prefix = "",
                const char* program = OZMA_PROGRAM);
/// The status must be 2, with this in the message.
void check_refused(const Scratch& folder, const std::string& arguments, const std::string& cause);

using Row = std::map<std::string, std::string>;

std::vector<Row> read_csv(const std::filesystem::path& path);

inline double number(const Row& row, const std::string& column) {
    return std::stod(row.at(column));
}

} // namespace ozma::test
