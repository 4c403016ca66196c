#include "pipeline/core/thread_team.hpp"
#include "tests/support/catch.hpp"

#include <algorithm>
#include <atomic>

namespace ozma::test {
namespace {

TEST_CASE("a team does each task once, and no member does two at a time") {
    ThreadTeam team(GENERATE(1U, 2U, 7U));
    std::vector<std::atomic<int>> busy(team.size());
    std::atomic<int> clashes = 0;
    for (const std::size_t tasks : {0U, 1U, 3U, 500U, 2U}) {
        std::vector<int> done(tasks);
        team.run_all(tasks, [&](std::size_t task, std::size_t member) {
            clashes += busy.at(member)++;
            std::this_thread::yield();
            ++done.at(task);
            --busy.at(member);
        });
        CHECK(done == std::vector(tasks, 1));
    }
    CHECK(clashes == 0);
}

TEST_CASE("a team passes on a task's failure or a cancelled run, and can go on afterwards") {
    ThreadTeam team(4);
    const auto fails = [](std::size_t task, std::size_t /*member*/) {
        if (task % 7 == 5)
            throw std::range_error("a task's own");
    };
    CHECK_THROWS_AS(team.run_all(100, fails), std::range_error);

    std::atomic<int> done = 0;
    const auto count = [&](std::size_t /*task*/, std::size_t /*member*/) { ++done; };
    {
        const std::stop_source stop;
        const RunControl control(stop.get_token());
        const RunControl::Scope scope(&control);
        stop.request_stop();
        CHECK_THROWS_AS(team.run_all(100, count), Stopped);
    }
    team.run_all(100, count);
    CHECK(done == 100);
}

} // namespace
} // namespace ozma::test
