#include "app/command.hpp"
#include "app/console.hpp"
#include "pipeline/job/comparison.hpp"

#include <fmt/core.h>

namespace ozma {
namespace {

using PathPair = std::array<std::filesystem::path, 2>;

void show_verdict(const PathPair& paths) {
    ProgressDisplay display;
    const auto [differences, summary, unit] = compare_results(paths, display.observer(false));
    if (unit)
        fmt::print("Both are of {}.\n", unit->description());
    if (!differences.empty())
        fmt::print("A is {}\nB is {}\n", printable(paths[0]), printable(paths[1]));
    for (const std::string& difference : differences)
        fmt::print("  {}\n", printable(difference));
    fmt::print("{}\n", summary);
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
            [paths] { show_verdict(*paths); }};
}

} // namespace ozma
