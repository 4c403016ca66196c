// The names of exported files, and which files in a folder an earlier result exported.
#pragma once

#include "pipeline/output/export_settings.hpp"

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ozma {

inline constexpr std::string_view pulsarx_list_name = "pulsarx.cands";
inline constexpr std::string_view fetch_list_name = "fetch.csv";
/// PRESTO's list of single pulses has this name and .singlepulse, and its description has this name and .inf.
inline constexpr std::string_view single_pulses_stem = "candidates";
inline constexpr std::string_view series_name_start = "series";

/// Such as "series_DM12.30", or "series2_DM12.30" for the second of several runs.
std::string series_stem(double dm, std::optional<std::size_t> run);

/// One of a result's outcomes. The formats have no room for a signature, so results.h5 lists the files.
struct ExportedFiles {
    std::vector<std::string> names;
};

/// The files that the folder's results.h5 lists.
std::vector<std::filesystem::path> exported_files(const std::filesystem::path& folder);

/// A file in the folder that these exports might replace, and that no earlier result wrote.
std::optional<std::filesystem::path> file_in_way_of(const ExportSettings& exports, const std::filesystem::path& folder);

} // namespace ozma
