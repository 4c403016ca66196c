#include "fft/layout.hpp"
#include "fft/transform.hpp"
#include "tests/support/catch.hpp"

namespace ozma::test {
namespace {

void check_fits(std::size_t size, fft::Sink sink, fft::Limits limits) {
    CAPTURE(size, limits.local_bytes, limits.group_items);
    std::size_t done = 1;
    for (const fft::PassLayout& pass : choose_layout(size, sink, limits)) {
        CHECK(pass.span == done);
        CHECK(pass.local_bytes() <= limits.local_bytes);
        CHECK(pass.group_items() <= limits.group_items);
        CHECK(pass.block <= pass.points * pass.points * pass.points); // the kernel has three rounds
        done *= pass.block * pass.split;
    }
    CHECK(done == size);
}

TEST_CASE("every size has a layout within any device's limits") {
    for (std::size_t size = fft::min_size; size <= fft::max_size; size *= 2)
        for (const std::size_t local_bytes : {0U, 16384U, 32768U, 49152U, 65536U, 229376U})
            for (const std::size_t group_items : {1U, 2U, 32U, 96U, 256U, 1024U})
                for (const fft::Sink sink : {fft::Sink::store, fft::Sink::power})
                    check_fits(size, sink, {local_bytes, group_items});
}

TEST_CASE("32K takes one trip through memory") {
    CHECK(choose_layout(32768, fft::Sink::store, {229376, 1024}).size() == 1);
    CHECK(choose_layout(32768, fft::Sink::power, {32768, 256}).size() == 1);
}

} // namespace
} // namespace ozma::test
