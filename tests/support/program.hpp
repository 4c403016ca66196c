#pragma once

#include "tests/support/files.hpp"

#include <map>

namespace ozma::test {

/// ASan and TSan take several times the program's own memory, and reserve terabytes of addresses.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool is_sanitized = true;
#else
inline constexpr bool is_sanitized = false;
#endif

struct Outcome {
    int status = 0;
    std::string out;
    std::string err;
    std::size_t peak_bytes = 0; ///< stays 0 under a sanitizer
};

/// Runs the program in `folder`. `arguments` and `prefix`, such as "NAME=value" or "ulimit -f 8;", are shell text.
Outcome run_ozma(const Scratch& folder, const std::string& arguments, const std::string& prefix = "");

using Row = std::map<std::string, std::string>;

std::vector<Row> read_csv(const std::filesystem::path& path);

inline double number(const Row& row, const std::string& column) {
    return std::stod(row.at(column));
}

} // namespace ozma::test
