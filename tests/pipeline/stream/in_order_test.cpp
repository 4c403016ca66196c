#include "pipeline/core/threads.hpp"
#include "tests/support/catch.hpp"

#include <atomic>
#include <latch>
#include <numeric>

namespace ozma::test {
namespace {

TEST_CASE("results are taken in order, and work runs only so far ahead") {
    std::vector<std::uint64_t> taken;
    std::atomic<std::uint64_t> begun = 0;
    const auto work = [&](std::uint64_t task) {
        ++begun;
        std::this_thread::sleep_for(std::chrono::microseconds(task * 7919 % 300));
        return task;
    };
    run_in_order(
        200, {4, 6}, [&] { return work; },
        [&](std::uint64_t task) {
            taken.push_back(task);
            CHECK(begun <= taken.size() + 6);
        });
    std::vector<std::uint64_t> expected(200);
    std::iota(expected.begin(), expected.end(), 0);
    CHECK(taken == expected);
}

TEST_CASE("tasks run at the same time") {
    std::latch all_begun(3);
    const auto work = [&](std::uint64_t task) {
        all_begun.arrive_and_wait();
        return task;
    };
    std::uint64_t sum = 0;
    run_in_order(
        3, {3, 3}, [&] { return work; }, [&](std::uint64_t task) { sum += task; });
    CHECK(sum == 3);
}

TEST_CASE("the taker may end the work early") {
    std::uint64_t taken = 0;
    run_in_order(
        std::uint64_t{1} << 60, {3, 8}, [] { return [](std::uint64_t task) { return task; }; },
        [&](std::uint64_t task) { return (taken = task) < 50; });
    CHECK(taken == 50);
}

TEST_CASE("an error on either side stops the work and reaches the caller") {
    const auto fail_at_50 = [](std::uint64_t task) { return task == 50 ? throw std::runtime_error("at 50") : task; };
    const auto pass = [](std::uint64_t task) { return task; };
    constexpr std::uint64_t endless = std::uint64_t{1} << 60;
    CHECK(error_of<std::runtime_error>([&] {
              run_in_order(
                  endless, {3, 8}, [&] { return fail_at_50; }, pass);
          }) == "at 50");
    CHECK(error_of<std::runtime_error>([&] {
              run_in_order(
                  endless, {3, 8}, [&] { return pass; }, fail_at_50);
          }) == "at 50");
}

} // namespace
} // namespace ozma::test
