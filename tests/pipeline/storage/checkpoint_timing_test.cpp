#include "pipeline/storage/checkpoints.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"

#include <algorithm>
#include <thread>

namespace ozma::test {
namespace {

TEST_CASE("a checkpoint that would take longer than the work that it saves is put off", "[slow]") {
    using namespace std::chrono_literals;
    const Scratch folder;
    const auto settings_for = [&](const std::string& name) {
        return CheckpointSettings{.folder = folder / name, .identity = [] { return std::string("a job"); }};
    };
    const auto series_of = [](std::uint64_t bins) {
        return [bins](State& state) {
            state.stream("series", bins,
                         [](std::uint64_t /*first*/, std::span<float> values) { std::ranges::fill(values, 0.0F); });
        };
    };
    const Observer observer;
    const CheckpointSettings small_settings = settings_for("small");
    const CheckpointSettings large_settings = settings_for("large");
    Checkpoint small(small_settings, {}, observer);
    Checkpoint large(large_settings, {}, observer);
    while (!large.is_due())
        std::this_thread::sleep_for(100ms);

    small.save(series_of(1'000'000));
    CHECK(std::filesystem::exists(folder / "small/checkpoint.ozma"));
    large.save(series_of(4'000'000'000));
    CHECK_FALSE(std::filesystem::exists(folder / "large/checkpoint.ozma"));
    CHECK_FALSE(large.is_due());
}

} // namespace
} // namespace ozma::test
