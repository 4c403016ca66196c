#include "tests/support/program.hpp"

#include "tests/support/catch.hpp"

#include <fmt/core.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <sstream>

namespace ozma::test {

Outcome run_ozma(const Scratch& folder, const std::string& arguments, const std::string& prefix, const char* program) {
    const Scratch logs;
    std::string shell = "sh";
    std::string flag = "-c";
    std::string line = fmt::format("cd '{}' && {} '{}' {} >'{}' 2>'{}'", folder.path().string(), prefix, program,
                                   arguments, (logs / "out").string(), (logs / "err").string());
    const std::array<char*, 4> words{shell.data(), flag.data(), line.data(), nullptr};
    pid_t child = 0;
    int status = 0;
    rusage usage{};
    if (posix_spawnp(&child, "sh", nullptr, nullptr, words.data(), environ) != 0 ||
        wait4(child, &status, 0, &usage) < 0)
        throw std::runtime_error("cannot run " + line);
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_file(logs / "out"), read_file(logs / "err"),
            is_sanitized ? 0 : static_cast<std::size_t>(usage.ru_maxrss) * 1024};
}

Outcome succeed(const Scratch& folder, const std::string& arguments, const std::string& prefix, const char* program) {
    Outcome outcome = run_ozma(folder, arguments, prefix, program);
    INFO(arguments << "\n" << outcome.out << outcome.err);
    REQUIRE(outcome.status == 0);
    return outcome;
}

void check_refused(const Scratch& folder, const std::string& arguments, const std::string& cause) {
    const Outcome outcome = run_ozma(folder, arguments);
    INFO(arguments);
    CHECK(outcome.status == 2);
    CHECK_CONTAINS(outcome.err, cause);
}

std::vector<Row> read_csv(const std::filesystem::path& path) {
    std::istringstream lines(read_file(path));
    std::string header;
    std::getline(lines, header);
    std::vector<Row> rows;
    for (std::string line; std::getline(lines, line);) {
        std::istringstream names(header);
        std::istringstream cells(line);
        Row& row = rows.emplace_back();
        for (std::string name; std::getline(names, name, ',');)
            std::getline(cells, row[name], ',');
    }
    return rows;
}

} // namespace ozma::test
