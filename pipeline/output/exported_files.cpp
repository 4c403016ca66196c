#include "pipeline/output/exported_files.hpp"

#include "pipeline/core/error.hpp"
#include "pipeline/output/hdf5.hpp"
#include "pipeline/output/results_reader.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace ozma {
namespace {

bool is_series_name(std::string_view name) {
    const std::size_t mark = name.find("_DM");
    if (!name.starts_with(series_name_start) || mark == std::string_view::npos ||
        !(name.ends_with(".dat") || name.ends_with(".inf")))
        return false;
    const std::string_view run = name.substr(0, mark).substr(series_name_start.size());
    const std::string_view dm = name.substr(0, name.rfind('.')).substr(mark + 3);
    return trimmed(run, "0123456789").empty() && trimmed(dm, "-.0123456789").empty();
}

// Empty if no export has such a name.
std::optional<Export> program_reading(std::string_view name) {
    if (name == pulsarx_list_name)
        return Export::pulsarx;
    if (name == fetch_list_name)
        return Export::fetch;
    if (name == std::string(single_pulses_stem) + ".inf" || is_series_name(name))
        return Export::presto;
    return std::nullopt;
}

} // namespace

// PRESTO's names have two decimals. A finer DM gets more.
std::string series_stem(double dm, std::optional<std::size_t> run) {
    constexpr int most_decimals = 8;
    std::string digits = fmt::format("{:.{}f}", dm + 0.0, most_decimals);
    digits.resize(std::max(digits.find_last_not_of('0') + 1, digits.find('.') + 3));
    return fmt::format("{}{}_DM{}", series_name_start, run ? std::to_string(*run + 1) : "", digits);
}

// A stranger may have made the result, so its list leads to no file of another name.
std::vector<std::filesystem::path> exported_files(const std::filesystem::path& folder) try {
    const std::filesystem::path results = ResultsReader::file_at(folder);
    std::vector<std::filesystem::path> files;
    if (has_group(results, "provenance/exported"))
        for (const std::string& name : ResultsReader(results).texts("provenance/exported"))
            if (program_reading(name))
                files.push_back(folder / name);
    return files;
} catch (const InputError&) {
    return {};
}

std::optional<std::filesystem::path> file_in_way_of(const ExportSettings& exports,
                                                    const std::filesystem::path& folder) {
    if (exports.programs.empty())
        return std::nullopt;
    const std::vector<std::filesystem::path> ours = exported_files(folder);
    std::error_code ignored;
    for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(folder, ignored))
        if (const std::optional<Export> program = program_reading(entry.path().filename().string());
            program && exports.has(*program) && std::ranges::count(ours, entry.path()) == 0)
            return entry.path();
    return std::nullopt;
}

} // namespace ozma
