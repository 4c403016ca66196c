#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "tests/support/writers.hpp"

namespace ozma::test {
namespace {

// One channel of two bits: 40000 samples a frame.
std::unique_ptr<Recording> open_as_mark5b(const std::string& bytes, std::optional<double> rate_hz,
                                          const char* date = "2014-01-01") {
    const Scratch scratch;
    return open_recording({.files = {scratch.write("scan.bin", bytes)},
                           .sample_rate_hz = rate_hz,
                           .channel_count = 1,
                           .bits = 2,
                           .reference_date = parse_time(date)});
}

const std::string ones(10000, '\x55');

std::vector<float> frame_levels(const Recording& recording) {
    const Samples samples = first_samples(recording, 0, 1000000);
    std::vector<float> levels;
    for (std::size_t i = 0; i < samples.size(); i += 40000)
        levels.push_back(samples[i].real());
    return levels;
}

TEST_CASE("Mark5B takes its rate from a change of second, and its date from the nearest thousand days") {
    const std::string bytes =
        mark5b_frame(56999, 86399, 2, ones) + mark5b_frame(56999, 86399, 3, ones) + mark5b_frame(57000, 0, 0, ones);
    const auto recording = open_as_mark5b(bytes, {});
    CHECK(recording->info.sample_rate_hz == 160000);
    CHECK(recording->info.samples == 120000);
    CHECK(format_time(recording->info.start_time.value()) == "2014-12-08T23:59:59.500000000Z");
    CHECK(format_time(open_as_mark5b(bytes, {}, "2018-06-01")->info.start_time.value()) ==
          "2017-09-03T23:59:59.500000000Z");
}

TEST_CASE("Mark5B frames that are filler, missing or cut short keep their time") {
    const auto frame = [](unsigned number) { return mark5b_frame(56821, 5, number, ones); };
    const std::string filler = mark5b_frame(56821, 5, 2, bytes_of(std::vector<std::uint32_t>(2500, 0x11223344)));
    const auto recording = open_as_mark5b(
        frame(0).substr(77) + frame(1) + filler + frame(4) + frame(5).substr(0, 4321) + frame(6) + frame(7), 1e6);
    CHECK(frame_levels(*recording) == std::vector<float>{1, 0, 0, 1, 0, 1, 1});
    CHECK_CONTAINS(recording->info.warnings.at(0), "14260 bytes are not part of a whole frame");
}

TEST_CASE("Mark5B names the options for what it does not store") {
    const std::string bytes = mark5b_frame(56821, 5, 0, ones) + mark5b_frame(56821, 5, 1, ones);
    CHECK_REFUSED(Scratch().open("scan.m5b", bytes, 1e6), "--channel-count and --bits");
    CHECK_REFUSED(open_as_mark5b(bytes, {}), "--sample-rate");
    CHECK_REFUSED(Scratch().open("scan.m5b", bytes.substr(0, 9000), 1e6), "no whole Mark5B frame");
}

} // namespace
} // namespace ozma::test
