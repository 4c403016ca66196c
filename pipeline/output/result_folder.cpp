#include "pipeline/output/result_folder.hpp"

#include "pipeline/output/csv.hpp"
#include "pipeline/output/draft_file.hpp"
#include "pipeline/output/hdf5.hpp"

namespace ozma {
namespace {

bool is_there(const std::filesystem::path& path) {
    std::error_code ignored;
    return std::filesystem::exists(path, ignored);
}

} // namespace

bool ResultFolder::is_finished() const {
    return is_there(results_path()) && is_there(job_path()) && is_there(candidates_path());
}

bool ResultFolder::has_results() const {
    return is_there(results_path()) || is_there(candidates_path());
}

bool ResultFolder::has_job() const {
    return is_there(job_path());
}

void ResultFolder::check_writable() const {
    std::filesystem::path nearest = std::filesystem::absolute(path_);
    while (!is_there(nearest))
        nearest = nearest.parent_path();
    try {
        const DraftFile trial(nearest / "ozma");
    } catch (const std::system_error& error) {
        throw InputError(path_,
                         "cannot be used as the result folder: " + error.code().message() + "; choose another with -o");
    }
}

void ResultFolder::write(const SearchResult& result, const std::string& job_yaml) const {
    std::filesystem::create_directories(path_);
    DraftFile results(results_path());
    DraftFile job(job_path());
    DraftFile candidates(candidates_path());
    results.write(results_hdf5(result, job_yaml));
    job.write(job_yaml);
    candidates.write(candidates_csv(result.candidates));
    for (DraftFile* file : {&results, &job, &candidates})
        file->finish();

    // candidates.csv goes first and comes last, so a folder that has it is never a mix of two results.
    std::filesystem::remove(candidates_path());
    for (DraftFile* file : {&results, &job, &candidates})
        file->publish();
}

} // namespace ozma
