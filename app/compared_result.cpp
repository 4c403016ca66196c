#include "app/compared_result.hpp"

#include "app/unit_job.hpp"
#include "config/job_file.hpp"
#include "config/resolved_job.hpp"
#include "pipeline/input/filterbank/h5.hpp"
#include "pipeline/output/csv.hpp"
#include "pipeline/output/result_folder.hpp"

namespace ozma {
namespace {

void check_form(ComparedResult& side, const Comparable& other, const std::string& name, const std::string& form) {
    for (const std::string& line :
         agreement_of(side.result.value(), other, {name + "'s results.h5", name + "'s " + form}).differences)
        side.faults.push_back(fmt::format("{} contradicts its own {}: {}", name, form, line));
}

// A merge goes by a unit's findings, so those are what must agree.
void read_results(ComparedResult& side, const std::filesystem::path& file, const std::string& name) {
    std::optional<UnitResult> unit;
    std::string job_text;
    with_file_context(file, [&] {
        const ResultsReader reader(file);
        side.result.emplace(reader);
        job_text = reader.text("provenance", "job");
        if (UnitResult::label_in(reader))
            unit = UnitResult::in(reader);
    });
    JobSettings job = parse_job(job_text, file);
    job.input = {}; // the same samples may come in another form
    side.job = job_identity(job);
    if (!unit)
        return;
    side.unit = unit->label;
    const UnitJob own(*unit, file);
    const SearchResult found = with_file_context(file, [&] { return unit->alone(*own.plan, {}); });
    const Comparable findings(found);
    check_form(side, findings, name, "findings");
    side.result = findings;
    if (found.multibeam)
        side.sah = {.unit_name = {},
                    .client_version = {},
                    .findings = found.multibeam->findings,
                    .header = *own.recording->info.unit_header};
}

} // namespace

ComparedResult read_compared(const std::filesystem::path& path, const std::string& name) {
    ComparedResult side;
    std::error_code ignored;
    if (!is_directory(path, ignored)) {
        if (is_h5(File(path)))
            read_results(side, path, name);
        else if (path.extension() == ".csv")
            throw InputError(path, "is only a list; give the folder that it is in, or the results.h5 there");
        else
            side.sah = multibeam::read_sah(path);
        return side;
    }
    const ResultFolder folder(path);
    if (is_there(folder.results_path()))
        read_results(side, folder.results_path(), name);
    if (is_there(folder.sah_path()) && !side.unit)
        side.sah = multibeam::read_sah(folder.sah_path());
    if (!side.result && !side.sah)
        throw InputError(path, "holds no results.h5 and no result.sah; give a finished result");
    if (side.result && is_there(folder.candidates_path())) {
        const File csv(folder.candidates_path());
        Comparable listed = *side.result;
        listed.candidates =
            with_file_context(csv.path(), [&] { return parse_candidates_csv(csv.text(0, csv.size())); });
        check_form(side, listed, name, "candidates.csv");
    }
    return side;
}

} // namespace ozma
