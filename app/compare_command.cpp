#include "app/command.hpp"
#include "app/compared_result.hpp"
#include "app/console.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/setiathome/compare.hpp"

namespace ozma {
namespace {

using PathPair = std::array<std::filesystem::path, 2>;

void warn_of_sah(const multibeam::Sah& a, const multibeam::Sah& b) {
    if (a.unit_name != b.unit_name)
        print_message(fmt::format("warning: these are results of different units, {:.100} and {:.100}", a.unit_name,
                                  b.unit_name));
    for (const std::string& version : {a.client_version, b.client_version})
        if (to_number<double>(version).value_or(8) < 7.9)
            print_message(
                fmt::format("warning: one is from SETI@home {:.20}, whose search differs from version 8's", version));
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

void compare_results(const PathPair& paths) {
    const ComparedResult a = read_compared(paths[0], "A");
    const ComparedResult b = read_compared(paths[1], "B");
    std::vector<std::string> differences;
    std::string verdict;
    std::size_t excused = 0;
    if (a.sah && b.sah) {
        warn_of_sah(*a.sah, *b.sah);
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

    if (a.unit && a.unit == b.unit)
        fmt::print("Both are of {}.\n", a.unit->description());
    if (!differences.empty())
        fmt::print("A is {}\nB is {}\n", printable(paths[0]), printable(paths[1]));
    for (const std::string& difference : differences)
        fmt::print("  {}\n", printable(difference));
    fmt::print("{}\n", verdict);
    std::fflush(stdout);
    if (!differences.empty())
        throw MismatchError(paths[0].string() + " and " + paths[1].string() + " disagree");
}

} // namespace

Command compare_command() {
    const auto paths = std::make_shared<PathPair>();
    const auto argument = [&](std::string_view name, std::size_t index, const std::string& help) {
        return Argument({name, Form::positional, "FILE", help},
                        [paths, index](const Words& words) { paths->at(index) = words[0]; });
    };
    return {"compare",
            "Say whether two results of a job or a unit agree",
            "# The status is 0 if they agree, and 3 if not.\n"
            "ozma compare gpu.out cpu.out\n"
            "ozma compare unit.out/result.sah published.sah",
            {argument("A", 0, "A result folder, its results.h5, or a result.sah"), argument("B", 1, "Another")},
            [paths] { compare_results(*paths); }};
}

} // namespace ozma
