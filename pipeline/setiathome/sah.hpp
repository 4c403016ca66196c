// result.sah, SETI@home's result file.
#pragma once

#include "pipeline/setiathome/progress.hpp"

#include <filesystem>
#include <span>

namespace ozma::multibeam {

inline constexpr int sah_format_version = 1;

/// One number of a signal.
struct Field {
    std::string_view tag;
    double Signal::*value; ///< null where it is always 0
    unsigned kinds;        ///< a bit for each kind of signal that has this field
};

/// The fields of one kind of signal, in the order of the file.
std::vector<Field> fields_of(Kind kind);

/// `header` is the inside of the unit's <workunit_header>.
std::string sah_text(std::string_view header, const Outcome& outcome);

/// A result file's content, without the signals' profiles.
struct Sah {
    std::string unit_name;
    std::string client_version; ///< empty after an overflow
    SignalSet findings;
    std::string header{};
};

/// Throws InputError unless `text` is a whole result, or one that overflowed.
Sah parse_sah(std::string_view text);
Sah read_sah(const std::filesystem::path& path);

/// Whether there is such a file, and Ozma wrote it.
bool is_own_sah(const std::filesystem::path& path);
/// Whether there is such a file, and Ozma wrote it for a unit with this very header.
bool is_sah_of(const std::filesystem::path& path, std::string_view header);

} // namespace ozma::multibeam
