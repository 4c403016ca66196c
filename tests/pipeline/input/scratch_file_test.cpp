#include "pipeline/input/scratch_file.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"

namespace ozma::test {
namespace {

TEST_CASE("a large scratch file reads back what was written across its stripes, and zeros elsewhere") {
    constexpr std::uint64_t size = 210'000'003;
    constexpr std::size_t gap = 100'000;
    const Scratch folder;
    const std::optional<ScratchFile> file = ScratchFile::with_room(folder.path(), size);
    REQUIRE(file);
    const std::string written = random_bytes(3'000'001);
    const std::array<std::uint64_t, 3> places{gap, size / 3, size - written.size()};
    for (const std::uint64_t place : places)
        file->write(place, std::as_bytes(std::span(written)));
    for (const std::uint64_t place : places) {
        std::string found(gap + written.size(), 'x');
        file->read(place - gap, std::as_writable_bytes(std::span(found)));
        CHECK((found == std::string(gap, '\0') + written));
    }
    CHECK(std::filesystem::is_empty(folder.path()));
}

} // namespace
} // namespace ozma::test
