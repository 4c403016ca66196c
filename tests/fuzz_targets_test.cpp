#include "fuzz/targets.hpp"
#include "pipeline/core/error.hpp"
#include "tests/support/catch.hpp"

#include <algorithm>

namespace ozma::test {
namespace {

// A fuzzer that starts from refused inputs would never get past the header.
TEST_CASE("each fuzz target accepts most of its seeds") {
    for (const fuzz::Target& target : fuzz::targets()) {
        INFO(target.name);
        const std::vector<std::string> seeds = target.seeds();
        const auto accepted = std::ranges::count_if(seeds, [&](const std::string& seed) {
            return error_of<InputError>([&] { target.parse(seed); }) == "no error";
        });
        CHECK(2 * static_cast<std::size_t>(accepted) > seeds.size());
    }
}

} // namespace
} // namespace ozma::test
