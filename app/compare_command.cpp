#include "app/command.hpp"
#include "app/console.hpp"
#include "pipeline/number.hpp"
#include "pipeline/output/result_folder.hpp"
#include "pipeline/search/multibeam/compare.hpp"
#include "pipeline/search/multibeam/sah.hpp"

#include <fmt/core.h>

namespace ozma {
namespace {

using Paths = std::array<std::filesystem::path, 2>;

multibeam::Sah read_result(const std::filesystem::path& path) {
    std::error_code ignored;
    return multibeam::read_sah(is_directory(path, ignored) ? ResultFolder(path).sah_path() : path);
}

void compare_results(const Paths& paths) {
    using multibeam::Similarity;
    const multibeam::Sah a = read_result(paths[0]);
    const multibeam::Sah b = read_result(paths[1]);
    if (a.unit_name != b.unit_name)
        print_message(fmt::format("warning: these are results of different units, {:.100} and {:.100}", a.unit_name,
                                  b.unit_name));
    for (const std::string& version : {a.client_version, b.client_version})
        if (to_number<double>(version).value_or(8) < 7.9)
            print_message(
                fmt::format("warning: one is from SETI@home {:.20}, whose search differs from version 8's", version));

    const multibeam::Comparison result = compare(a.findings, b.findings);
    if (!result.differences.empty())
        fmt::print("A is {}\nB is {}\n", printable(paths[0]), printable(paths[1]));
    for (const std::string& difference : result.differences)
        fmt::print("  {}\n", difference);
    fmt::print("{}: {} of {} in A and {} of {} in B have a match{}.\n",
               result.similarity == Similarity::strong ? "Strongly similar"
               : result.similarity == Similarity::weak ? "Weakly similar"
                                                       : "Different",
               result.matched[0], counted(result.signals[0], "signal"), result.matched[1], result.signals[1],
               result.matched[0] > 0 ? fmt::format(", with powers within {:.1e}", result.worst_power) : "");
    std::fflush(stdout);
    if (result.similarity != Similarity::strong)
        throw MismatchError(paths[0].string() + " and " + paths[1].string() + " disagree");
}

} // namespace

Command compare_command() {
    const auto paths = std::make_shared<Paths>();
    const auto argument = [&](std::string_view name, std::size_t index, const std::string& help) {
        return Argument({name, Syntax::Form::positional, "FILE", help},
                        [paths, index](const Words& words) { paths->at(index) = words[0]; });
    };
    return {"compare",
            "Compare two SETI@home results",
            "ozma compare unit.out/result.sah published.sah",
            {argument("A", 0, "A result.sah, or a folder that holds one"), argument("B", 1, "Another")},
            [paths] { compare_results(*paths); }};
}

} // namespace ozma
