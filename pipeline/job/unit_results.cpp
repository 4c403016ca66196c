#include "pipeline/job/unit_results.hpp"

#include "pipeline/output/hdf5.hpp"
#include "pipeline/run/unit_result.hpp"

#include <fmt/format.h>

#include <map>

namespace ozma {
namespace {

namespace fs = std::filesystem;

struct Found {
    fs::path path;
    std::optional<UnitLabel> label;
};

bool has_result(const fs::path& path) {
    std::error_code ignored;
    return is_regular_file(ResultsReader::file_at(path), ignored);
}

// Beside units' results, a folder of them may hold anything.
std::vector<fs::path> results_in(const fs::path& folder) {
    std::vector<fs::path> found;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error); !error && entry != end(entry); entry.increment(error))
        if (has_group(ResultsReader::file_at(entry->path()), "unit"))
            found.push_back(entry->path());
    std::ranges::sort(found);
    return found;
}

std::string some_of(const std::vector<std::string>& items) {
    constexpr std::size_t most = 8;
    return fmt::format("{}{}", fmt::join(std::span(items).first(std::min(items.size(), most)), ", "),
                       items.size() > most ? fmt::format(" and {} more", items.size() - most) : "");
}

// The job that most of them are of; the first, in a tie.
UnitLabel usual_job(std::span<const Found> results) {
    std::map<std::pair<std::uint32_t, std::size_t>, std::size_t> counts;
    std::optional<UnitLabel> usual;
    std::size_t most = 0;
    for (const auto& [path, label] : results)
        if (label && ++counts[{label->job_id, label->part.count}] > most) {
            ++most;
            usual = label;
        }
    if (!usual)
        throw InputError(results.front().path,
                         "is the result of a whole job, not of a unit; give what 'ozma worker' wrote");
    return *usual;
}

} // namespace

std::vector<fs::path> results_of_all_units(std::span<const fs::path> paths) {
    std::vector<Found> results;
    std::vector<std::string> empty;
    for (const fs::path& given : paths) {
        std::vector<fs::path> own =
            has_group(ResultsReader::file_at(given), "unit") ? std::vector{given} : results_in(given);
        if (own.empty() && has_result(given))
            own = {given};
        if (own.empty())
            empty.push_back(given.string());
        for (const fs::path& path : own) {
            const fs::path file = ResultsReader::file_at(path);
            results.push_back(
                {path, with_file_context(file, [&] { return UnitResult::label_in(ResultsReader(file)); })});
        }
    }
    if (results.empty())
        throw InputError(paths.front(), "holds no finished result; give the folders that 'ozma worker' wrote");

    UnitLabel job = usual_job(results);
    std::vector<fs::path> files(job.part.count);
    std::vector<std::string> foreign;
    std::vector<std::string> repeated;
    std::vector<std::string> missing;
    for (const auto& [path, label] : results)
        if (!label || !label->is_of_job(job))
            foreign.push_back(fmt::format("{} ({})", path.string(), label ? label->description() : "a whole job's"));
        else if (fs::path& known = files[label->part.index]; !known.empty())
            repeated.push_back(fmt::format("{} (in {} and {})", label->name(), known.string(), path.string()));
        else
            known = path;
    for (job.part.index = 0; job.part.index < files.size(); ++job.part.index)
        if (files[job.part.index].empty())
            missing.push_back(job.name());

    std::vector<std::string> faults;
    for (const auto& [what, items] : {std::pair("foreign: ", &foreign),
                                      {"repeated: ", &repeated},
                                      {"missing: ", &missing},
                                      {"no finished result in: ", &empty}})
        if (!items->empty())
            faults.push_back(what + some_of(*items));
    if (!faults.empty())
        throw InputError(fmt::format("these are not the {} of job {:08x}, once each; {}", counted(files.size(), "unit"),
                                     job.job_id, fmt::join(faults, "; ")));
    std::ranges::transform(files, files.begin(), ResultsReader::file_at);
    return files;
}

} // namespace ozma
