#include "pipeline/job/comparison.hpp"

#include "config/job_file.hpp"
#include "config/resolved_job.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/input/filterbank/h5.hpp"
#include "pipeline/job/units.hpp"
#include "pipeline/output/csv.hpp"
#include "pipeline/output/digits.hpp"
#include "pipeline/output/result_folder.hpp"
#include "pipeline/run/agreement.hpp"
#include "pipeline/setiathome/compare.hpp"
#include "pipeline/setiathome/outputs.hpp"
#include "pipeline/setiathome/sah.hpp"

#include <fmt/core.h>

namespace ozma {
namespace {

// One side of a comparison, in whichever forms it comes.
struct ComparedResult {
    std::optional<multibeam::Sah> sah{};
    std::optional<Comparable> result{};
    std::string job{}; // the settings that decide the result
    std::optional<UnitLabel> unit{};
    std::vector<std::string> faults{}; // where its forms contradict each other
};

void check_form(ComparedResult& side, const Comparable& own, const Comparable& other, const std::string& name,
                const std::string& form) {
    for (const std::string& line : agreement_of(own, other, {name + "'s results.h5", name + "'s " + form}).differences)
        side.faults.push_back(fmt::format("{} contradicts its own {}: {}", name, form, line));
}

// candidates.csv has only the meaningful digits, and that of release 0.1 has more.
Comparable as_text(Comparable result) {
    for (Candidate& candidate : result.candidates)
        candidate = rounded(candidate);
    return result;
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
            unit.emplace(reader);
    });
    JobSettings job = parse_job(job_text, file);
    job.input = {}; // the same samples may come in another form
    side.job = job_identity(job);
    if (!unit)
        return;
    side.unit = unit->head().label;
    const UnitJob own(unit->head(), file);
    const SearchResult found = with_file_context(
        file, [&] { return conclude_unit(*own.plan, unit->read_findings(*own.plan), side.unit->part, {}); });
    const Comparable findings(found);
    check_form(side, side.result.value(), findings, name, "findings");
    side.result = findings;
    if (const auto* const outcome = found.outcomes.find<multibeam::Outcome>())
        side.sah = {.unit_name = {},
                    .client_version = {},
                    .findings = outcome->findings,
                    .header = *own.recording->info.unit_header};
}

// `name` stands for the result in its faults.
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
    const std::filesystem::path sah_path = folder.path_of(multibeam::sah_file());
    if (is_there(folder.results_path()))
        read_results(side, folder.results_path(), name);
    if (is_there(sah_path) && !side.unit)
        side.sah = multibeam::read_sah(sah_path);
    if (!side.result && !side.sah)
        throw InputError(path, "holds no results.h5 and no result.sah; give a finished result");
    if (side.result && is_there(folder.candidates_path())) {
        const File csv(folder.candidates_path());
        Comparable listed = *side.result;
        listed.candidates =
            with_file_context(csv.path(), [&] { return parse_candidates_csv(csv.text(0, csv.size())); });
        check_form(side, as_text(*side.result), as_text(std::move(listed)), name, "candidates.csv");
    }
    return side;
}

void warn_of_sah(const multibeam::Sah& a, const multibeam::Sah& b, const Observer& observer) {
    if (a.unit_name != b.unit_name)
        observer.warning(
            fmt::format("these are results of different units, {:.100} and {:.100}", a.unit_name, b.unit_name));
    for (const std::string& version : {a.client_version, b.client_version})
        if (to_number<double>(version).value_or(8) < 7.9)
            observer.warning(
                fmt::format("one is from SETI@home {:.20}, whose search differs from version 8's", version));
}

std::string powers_within(std::size_t matched, double worst) {
    return matched > 0 ? fmt::format(", with powers within {:.1e}", worst) : "";
}

std::string verdict_of(const multibeam::Comparison& result) {
    using multibeam::Similarity;
    return fmt::format("{}: {} of {} in A and {} of {} in B have a match{}.",
                       result.similarity == Similarity::strong ? "Strongly similar"
                       : result.similarity == Similarity::weak ? "Weakly similar"
                                                               : "Different",
                       result.matched[0], counted(result.signals[0], "signal"), result.matched[1], result.signals[1],
                       powers_within(result.matched[0], result.worst_power));
}

Agreement compare_jobs(const ComparedResult& a, const ComparedResult& b, std::size_t excused) {
    const auto description = [](const ComparedResult& side) {
        return side.unit ? side.unit->description() : "a whole job";
    };
    Agreement agreement = agreement_of(a.result.value(), b.result.value(), {"A", "B"}, excused);
    std::vector<std::string>& lines = agreement.differences;
    if (a.unit != b.unit)
        lines = {fmt::format("A is the result of {}, and B of {}", description(a), description(b))};
    else if (a.job != b.job)
        lines.insert(lines.begin(), "they are results of jobs with different settings");
    for (const ComparedResult* const side : {&a, &b})
        lines.insert(lines.end(), side->faults.begin(), side->faults.end());
    return agreement;
}

} // namespace

Verdict compare_results(const std::array<std::filesystem::path, 2>& paths, const Observer& observer) {
    const ComparedResult a = read_compared(paths[0], "A");
    const ComparedResult b = read_compared(paths[1], "B");
    std::vector<std::string> differences;
    std::string verdict;
    std::size_t excused = 0;
    if (a.sah && b.sah) {
        warn_of_sah(*a.sah, *b.sah, observer);
        const multibeam::Comparison result =
            compare(a.sah->findings, b.sah->findings, a.sah->header == b.sah->header ? a.sah->header : "");
        std::tie(differences, verdict, excused) =
            std::tuple(result.differences, verdict_of(result), result.at_threshold);
    } else if (!a.result || !b.result) {
        throw InputError(a.sah ? paths[1] : paths[0],
                         "has no result.sah, and the other is only that; give two of a kind");
    }
    // SETI@home's grades alone go for its results of different headers or jobs, unless one contradicts itself.
    const bool only_graded = !verdict.empty() && !a.unit && !b.unit && a.faults.empty() && b.faults.empty() &&
                             (a.job != b.job || a.sah->header != b.sah->header);
    if (a.result && b.result && differences.empty() && !only_graded) {
        const Agreement result = compare_jobs(a, b, excused);
        differences = result.differences;
        if (verdict.empty() || !differences.empty())
            verdict = fmt::format("They {}: {} of {} in A and {} in B match{}{}.",
                                  differences.empty() ? "agree" : "differ", result.matched,
                                  counted(a.result->candidates.size() + a.result->left_out.size(), "candidate"),
                                  b.result->candidates.size() + b.result->left_out.size(),
                                  powers_within(result.matched, result.worst_power),
                                  result.close_calls > 0 ? "; " + counted(result.close_calls, "close call") : "");
    }

    return {std::move(differences), std::move(verdict), a.unit == b.unit ? a.unit : std::nullopt};
}

} // namespace ozma
