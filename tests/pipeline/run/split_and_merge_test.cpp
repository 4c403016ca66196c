#include "tests/support/catch.hpp"
#include "tests/support/jobs.hpp"
#include "tests/support/program.hpp"

#include <fmt/core.h>
#include <unistd.h>

namespace ozma::test {
namespace {

TEST_CASE("a merge that reads the recording again tests its device first") {
    const Scratch folder;
    test_job("pulsar").write(folder);
    for (const char* const line :
         {"split job.yaml --units 1 -o units", "worker units/unit-0000.yaml --device cpu -o one",
          "merge one --device cpu -o sound"})
        REQUIRE(run_ozma(folder, line).status == 0);
    const Outcome outcome = run_ozma(folder, "merge one --device opencl -o out",
                                     "LD_PRELOAD=" OZMA_FAULTY_DRIVER " OZMA_SKIPPED_KERNEL=add_terms");
    CHECK(outcome.status == 0);
    CHECK_CONTAINS(outcome.err, "disagrees with FFTW: in the known-answer test");
    CHECK_CONTAINS(read_file(folder / "out/candidates.csv"), "periodic");
    CHECK(read_csv(folder / "out/candidates.csv") == read_csv(folder / "sound/candidates.csv"));
}

TEST_CASE("a split removes the drafts that a killed one left, and no others") {
    const Scratch folder;
    test_job("peaks").write(folder);
    constexpr int no_process = 1 << 23; // beyond the highest that Linux gives
    const auto draft = [&](const std::string& name, int process) {
        return folder.write(fmt::format("units/.{}.{}.draft", name, process), "");
    };
    const std::filesystem::path dead = draft("unit-0007.samples", no_process);
    const std::filesystem::path alive = draft("unit-0001.yaml", getpid());
    const std::filesystem::path foreign = draft("notes.txt", no_process);
    REQUIRE(run_ozma(folder, "split job.yaml --units 2 -o units").status == 0);
    CHECK_FALSE(exists(dead));
    CHECK(exists(alive));
    CHECK(exists(foreign));
}

} // namespace
} // namespace ozma::test
