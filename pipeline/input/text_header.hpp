#pragma once

#include "pipeline/core/utc_time.hpp"

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace ozma {

/// A header of named values in text.
class TextHeader {
public:
    explicit TextHeader(std::filesystem::path file) : file_(std::move(file)) {}

    /// If a name comes twice, its first value is kept.
    void add(std::string_view name, std::string_view value) { values_.emplace(name, value); }

    /// Empty if there is no such name.
    [[nodiscard]] std::string text(const std::string& name) const;
    /// Throws InputError if the name is there but holds no number.
    [[nodiscard]] std::optional<double> number(const std::string& name) const;
    /// A whole number, not negative. Without `usual`, the name must be there.
    [[nodiscard]] std::uint64_t count(const std::string& name, std::optional<std::uint64_t> usual = {}) const;
    /// The time `later_s` after a Modified Julian Day. It keeps all the decimals, which a double could not.
    [[nodiscard]] std::optional<UtcTime> mjd(const std::string& name, double later_s = 0) const;
    /// Throws InputError, naming the file, unless `holds`.
    void require(bool holds, const std::string& otherwise) const;

private:
    std::filesystem::path file_;
    std::map<std::string, std::string> values_;
};

} // namespace ozma
