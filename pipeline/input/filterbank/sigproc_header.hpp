#pragma once

#include "pipeline/input/file.hpp"

#include <map>
#include <optional>
#include <set>

namespace ozma {

/// The keywords and values at the start of a SIGPROC file.
class SigprocHeader {
public:
    /// Throws InputError.
    explicit SigprocHeader(const File& file);

    static bool starts(const File& file);

    [[nodiscard]] std::optional<double> number(const std::string& name) const;
    /// Throws InputError if it is negative.
    [[nodiscard]] std::uint32_t count(const std::string& name, std::uint32_t usual = 0) const;

    std::size_t bytes = 0;
    std::string source_name;
    std::vector<double> frequencies_mhz; ///< from its table, if it has one
    std::set<std::string> unknown_keywords;

private:
    std::filesystem::path path_;
    std::map<std::string, double> numbers_;
};

} // namespace ozma
