#include "pipeline/input/unpacker.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"

#include <limits>

namespace ozma::test {
namespace {

using namespace std::string_literals;

TEST_CASE("a long read is exact at any alignment, and writes nothing else") {
    const Scratch scratch;
    const std::string content = random_bytes(800'000);
    const File file(scratch.write("bytes", content));
    for (const std::size_t length : {200'001U, 262'144U, 262'147U, 700'000U})
        for (const std::size_t shift : {0U, 1U, 16U, 63U}) {
            std::string buffer(length + 128, '#');
            file.read(3, std::as_writable_bytes(std::span(buffer).subspan(shift, length)));
            CHECK((buffer == std::string(shift, '#') + content.substr(3, length) + std::string(128 - shift, '#')));
        }
}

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
            for (const std::size_t streams : {2U, 3U, 4U, 8U, 16U}) {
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

TEST_CASE("the names that SDR programs give files say rate, frequency and time") {
    const Scratch scratch;
    const RecordingInfo gqrx = scratch.open("gqrx_20241117_020519_1420405751_2400000_fc.raw", "12345678")->info;
    CHECK(gqrx.format == Format::cf32);
    CHECK(gqrx.sample_rate_hz == 2.4e6);
    CHECK(gqrx.center_frequency_hz == 1420405751);
    CHECK(format_time(gqrx.start_time.value()) == "2024-11-17T02:05:19.000000000Z");

    const auto facts = [&](const std::string& name, std::optional<double> rate_hz = {}) {
        const RecordingInfo info = scratch.open(name, "abcd", rate_hz)->info;
        return std::pair(info.center_frequency_hz.value_or(0), info.sample_rate_hz);
    };
    CHECK(facts("g001_433.92M_250k.cu8") == std::pair(433.92e6, 250e3));
    CHECK(facts("g001_868.3MHz_1.024Msps.cs16") == std::pair(868.3e6, 1.024e6));
    CHECK(facts("g001_433.92M_250k.cu8", 5) == std::pair(433.92e6, 5.0));
    CHECK(facts("SDRconnect_IQ_20241117_020519_7100000HZ.cs16", 5) == std::pair(7.1e6, 5.0));
    CHECK(facts("baseband_137100000Hz_02-05-19_17-11-2024.cs16", 5) == std::pair(137.1e6, 5.0));
    CHECK(facts("noise_10M.cs8", 5) == std::pair(0.0, 5.0));
    CHECK_REFUSED(facts("test_32k.cs8"), "--sample-rate");
    CHECK_REFUSED(open_recording({{scratch / "g001_433.92M_250k.cu8", scratch.write("g002_315M_250k.cu8", "ab")}}),
                  "another frequency");
}

TEST_CASE("the names from SatDump, osmocom_fft and SDR Console say rate, frequency and time") {
    const auto [name, format, time] = GENERATE(table<std::string, Format, std::string>(
        {{"2023-08-05_18-02-45_2400000SPS_433920000Hz.s8", Format::cs8, "45.000"},
         {"2023-08-05_18-02-45-534_2400000SPS_433920000Hz.s16", Format::cs16, "45.534"},
         {"2023-08-05_18-02-45-1691258565.534000_2400000SPS_433920000Hz.f32", Format::cf32, "45.534"},
         {"2023-08-05_18-02-45_2400000SPS_433920000Hz.cu8", Format::cu8, "45.000"},
         {"name-f4.339200e+08-s2.400000e+06-t20230805180245.cfile", Format::cf32, "45.000"},
         {"05-Aug-2023 180245.012 433.920MHz.cs16", Format::cs16, "45.012"}}));
    INFO(name);
    const RecordingInfo info =
        Scratch().open(name, "12345678", name.starts_with("05") ? std::optional(2.4e6) : std::nullopt)->info;
    CHECK(info.format == format);
    CHECK(info.sample_rate_hz == 2.4e6);
    CHECK(info.center_frequency_hz.value() == Approx(433.92e6).epsilon(1e-14));
    CHECK(format_time(info.start_time.value()) == "2023-08-05T18:02:" + time + "000000Z");
    CHECK(info.warnings.size() == (name.starts_with("2023") ? 0 : 1)); // of local time
}

} // namespace
} // namespace ozma::test
