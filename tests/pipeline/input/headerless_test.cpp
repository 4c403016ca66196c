#include "pipeline/input/unpacker.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"

#include <limits>

namespace ozma::test {
namespace {

using namespace std::string_literals;

Samples decoded(const std::string& name, const std::string& bytes) {
    return first_samples(*Scratch().open(name, bytes, 1e6), 0, 100);
}

TEST_CASE("headerless formats decode as documented") {
    CHECK(decoded("a.cu8", "\x00\xFF\x80\x7F"s) == Samples{{-127.5, 127.5}, {0.5, -0.5}});
    CHECK(decoded("a.cs8", "\x80\x7F\x01\xFF"s) == Samples{{-128, 127}, {1, -1}});
    CHECK(decoded("a.CS16", "\x00\x80\x02\x01"s) == Samples{{-32768, 258}});
    CHECK(decoded("a.cf32", "\x00\x00\x80\x3F\x00\x00\x00\xC0"s) == Samples{{1, -2}});
    CHECK(decoded("a.cs1", "\xE4"s) == Samples{{-1, -1}, {1, -1}, {-1, 1}, {1, 1}});
}

TEST_CASE("NaN and infinity are read as zero") {
    const std::array<float, 4> parts{std::numeric_limits<float>::quiet_NaN(), 2, 3,
                                     -std::numeric_limits<float>::infinity()};
    CHECK(decoded("a.cf32", {reinterpret_cast<const char*>(parts.data()), sizeof parts}) == Samples{{0, 2}, {3, 0}});
}

TEST_CASE("several files are one recording, each cut to whole samples") {
    const Scratch scratch;
    const auto recording = open_recording(
        {.files = {scratch.write("a.cs8", "\1\2\3"), scratch.write("b.cs8", "\4\5")}, .sample_rate_hz = 1});
    CHECK(first_samples(*recording, 0, 9) == Samples{{1, 2}, {4, 5}});
    REQUIRE(recording->info.warnings.size() == 1);
    CHECK_CONTAINS(recording->info.warnings[0], "a.cs8: ends within a sample");
}

TEST_CASE("inputs that cannot be read are refused with the way out") {
    const Scratch scratch;
    CHECK_REFUSED(scratch.open("a.cs8", "abcd"), "--sample-rate");
    CHECK_REFUSED(scratch.open("a.bin", random_bytes(100000), 1), "--format");
    CHECK_REFUSED(scratch.open("zeros.bin", std::string(100000, '\0'), 1), "--format");
    CHECK_REFUSED(scratch.open("empty.cs8", "", 1), "empty.cs8: is empty");
    CHECK_REFUSED(open_recording({{scratch / "none.cs8"}}), "No such file");
    CHECK_REFUSED(open_recording({{scratch.path()}}), "is a folder");
    CHECK_REFUSED(open_recording({{scratch / "a.cs8", scratch.write("b.cu8", "ab")}}), "is not cs8");
}

TEST_CASE("unpacking one of several streams gives that stream's samples") {
    const std::string text = random_bytes(4096);
    const auto packed = std::as_bytes(std::span(text));
    for (fft::SampleFormat format : {fft::cs1, fft::four_levels(3), fft::SampleFormat{.bits = 4}, fft::cs8, fft::cs16})
        for (const bool complex : {false, true})
            for (const std::size_t streams : {2U, 3U, 16U}) {
                format.complex = complex;
                const std::size_t parts = format.parts();
                std::vector<float> all(40 * streams * parts);
                std::vector<float> last(40 * parts);
                Unpacker(format).unpack(packed, 0, 1, all);
                Unpacker(format).unpack(packed, streams - 1, streams, last);
                std::vector<float> expected;
                for (std::size_t i = 0; i < last.size(); ++i)
                    expected.push_back(all[(i / parts * streams + streams - 1) * parts + i % parts]);
                CHECK(last == expected);
            }
}

} // namespace
} // namespace ozma::test
