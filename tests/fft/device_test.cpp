#include "pipeline/diagnostics/accuracy.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/device.hpp"
#include "tests/support/files.hpp"

#include <ctime>
#include <thread>

namespace ozma::test {
namespace {

namespace fs = std::filesystem;

bool works_with_cache(const fs::path& folder) {
    return measure_transform(*test_device({.tuning = fft::Tuning::portable, .cache_folder = folder}), {16})
        .within(5e-7);
}

TEST_CASE("a compiled kernel is kept, and used again") {
    const Scratch cache;
    REQUIRE(works_with_cache(cache.path()));
    const fs::path entry = *fs::directory_iterator(cache.path());
    const auto long_ago = fs::last_write_time(entry) - std::chrono::hours(1);
    fs::last_write_time(entry, long_ago);
    REQUIRE(works_with_cache(cache.path()));
    CHECK(fs::last_write_time(entry) == long_ago);
}

TEST_CASE("pinned memory is used again, and a new size takes the place of the oldest") {
    const std::shared_ptr<fft::Device> device = test_device();
    const fft::Queue queue = device->make_queue();
    fft::PinnedStock stock;
    stock.start_keeping();
    auto first = stock.take(queue, 1000);
    auto second = stock.take(queue, 1000);
    const fft::PinnedMemory* const kept = first.get();
    std::ranges::fill(first->bytes(), std::byte{7});
    std::ranges::fill(second->bytes(), std::byte{8});
    stock.give_back(std::move(second));
    stock.give_back(std::move(first));
    const auto other = stock.take(queue, 600);
    CHECK(other->bytes().size() == 600);
    const auto again = stock.take(queue, 1000); // the older has made room
    CHECK(again.get() == kept);
    CHECK(again->bytes()[999] == std::byte{7});
}

TEST_CASE("a damaged cache entry is harmless, and is replaced") {
    const Scratch cache;
    REQUIRE(works_with_cache(cache.path()));
    const fs::path entry = *fs::directory_iterator(cache.path());
    const std::string good = read_file(entry);
    std::string flipped = good;
    flipped[good.size() / 2] ^= 1;
    for (const std::string& damaged : {std::string(), good.substr(0, good.size() / 2), flipped, random_bytes(999)}) {
        cache.write(entry.filename(), damaged);
        CHECK(works_with_cache(cache.path()));
        CHECK((read_file(entry) != damaged));
    }
}

TEST_CASE("a cache folder that cannot be made is harmless") {
    const Scratch scratch;
    CHECK(works_with_cache(scratch.write("file", "x") / "cache"));
}

TEST_CASE("the cache gives an entry back only under its own key") {
    const Scratch scratch;
    const fft::DiskCache cache(scratch.path());
    const fft::DiskCache::Binary binary{1, '\n', 0, 255};
    cache.store("driver 1", binary);
    CHECK(cache.load("driver 1") == binary);
    CHECK_FALSE(cache.load("driver 2"));
}

TEST_CASE("waiting for a device sleeps") {
    const auto device = test_device();
    const fft::Queue queue = device->make_queue();
    cl::UserEvent gate(device->context());
    const std::vector<cl::Event> waits{gate};
    queue.enqueueBarrierWithWaitList(&waits);
    const std::jthread opener([&] {
        std::this_thread::sleep_for(std::chrono::seconds(1));
        gate.setStatus(CL_COMPLETE);
    });

    const std::clock_t before = std::clock();
    fft::sleep_until_done(queue);
    CHECK(gate.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>() == CL_COMPLETE);
    CHECK(std::clock() - before < CLOCKS_PER_SEC / 4); // processor time, of all threads
}

} // namespace
} // namespace ozma::test
