#include "tests/support/catch.hpp"
#include "tests/support/signals.hpp"

#include <fmt/core.h>

namespace ozma::test {
namespace {

std::string unit(int bits, int samples, const std::string& data, const std::string& encoding = "binary",
                 int ifft_len = 1) {
    return fmt::format(
        "<workunit>\n<workunit_header><group_info>"
        "<data_desc><time_recorded_jd>2460000.75</time_recorded_jd><nsamples>{}</nsamples></data_desc>"
        "<recorder_cfg><bits_per_sample>16</bits_per_sample><sample_rate>2500000</sample_rate></recorder_cfg>"
        "<splitter_cfg><ifft_len>{}</ifft_len><wu_bits_per_sample>{}</wu_bits_per_sample></splitter_cfg></group_info>"
        "<subband_desc><base>1000</base><sample_rate>64</sample_rate></subband_desc></workunit_header>\n"
        "<data length={} encoding=\"{}\">{}</data>\n</workunit>\n",
        samples, ifft_len, bits, data.size(), encoding, data);
}

std::unique_ptr<Recording> open_as_setiathome(const std::string& text) {
    return Scratch().open("unit", text);
}

TEST_CASE("a work unit's header is read by parent") {
    const RecordingInfo info = open_as_setiathome(unit(0, 8, "ab"))->info;
    CHECK(info.format == Format::setiathome);
    CHECK(info.sample_format == fft::cs1);
    CHECK(info.sample_rate_hz == 64);
    CHECK(format_time(info.start_time.value()) == "2023-02-25T06:00:00.000000000Z");
}

TEST_CASE("a work unit's samples come from big-endian words, conjugated") {
    constexpr float high = 3.335875F;
    CHECK(first_samples(*open_as_setiathome(unit(2, 8, "\xFF\xE4")), 0, 5) ==
          Samples{{-1, 1}, {-1, -1}, {1, 1}, {1, -1}, {1, -1}});
    CHECK(first_samples(*open_as_setiathome(unit(4, 4, "\xFF\x63")), 0, 3) ==
          Samples{{-high, -high}, {-1, -1}, {high, -high}});
    CHECK(first_samples(*open_as_setiathome(unit(8, 2, "\xF0\x18")), 0, 2) == Samples{{-6.5, -0.5}, {7.5, 7.5}});
    CHECK(first_samples(*open_as_setiathome(unit(16, 1, "\x03\xFE")), 0, 1) == Samples{{-2, -3}});
}

TEST_CASE("a work unit's text encoding has spaces as digits, and may be two bytes short") {
    // The digits 1, 0, 0, 0 and 0, 0, 0, 1 are the numbers 1 and 2^18.
    const auto recording = open_as_setiathome(unit(16, 4, "\n!   \r\n   !\n", "x-setiathome"));
    CHECK(first_samples(*recording, 0, 4) == Samples{{0, -1}, {0, 0}, {4, 0}, {0x43, 0x24}});
    CHECK_REFUSED(open_as_setiathome(unit(16, 5, "!      !", "x-setiathome")), "cut short");
}

TEST_CASE("the band of a unit joined from eight bins starts half a bin under its base") {
    const Axes axes(open_as_setiathome(unit(2, 64, "abcdefghijklmnop", "binary", 8))->info, 64);
    CHECK(axes.frequency_hz(0, 0) == 996);
    CHECK(axes.frequency_hz(0, 63) == 1059);
    CHECK(axes.band().first_bin == 60);
}

TEST_CASE("damaged work units are refused") {
    CHECK_REFUSED(open_as_setiathome(unit(2, 8, "ab").substr(0, 200)), "no complete <workunit_header>");
    CHECK_REFUSED(open_as_setiathome(unit(3, 8, "ab")), "wu_bits_per_sample is 3");
    CHECK_REFUSED(open_as_setiathome(unit(2, -8, "ab")), "<nsamples>");
    CHECK_REFUSED(open_as_setiathome(unit(2, 2000000000, "ab")), "cut short");
    CHECK_REFUSED(open_as_setiathome(unit(2, 8, "ab", "base64")), "encoding");
    CHECK_REFUSED(open_as_setiathome(unit(2, 8, "abcd", "x-setiathome")), "outside its encoding");
    CHECK_REFUSED(open_as_setiathome(unit(2, 16, "ab")), "cut short"); // the closing tags are no samples
}

TEST_CASE("a work unit's text is refused if it has lost or gained characters") {
    const std::string line = std::string(63, 'A').append(" \n");
    const std::string text = unit(16, 64, "\n" + line + line + line, "x-setiathome");
    const std::size_t second = text.find(line) + line.size();
    CHECK(open_as_setiathome(text)->info.samples == 64);
    CHECK(open_as_setiathome(replaced(text, "\n", "\r\n"))->info.samples == 64);
    CHECK_REFUSED(open_as_setiathome(std::string(text).erase(second + 63, 1)), "line 2 of the work unit's data has 63");
    CHECK_REFUSED(open_as_setiathome(std::string(text).insert(second, "B")), "has 65 characters");
    CHECK_REFUSED(open_as_setiathome(std::string(text).insert(second, line)),
                  "has 261 characters, and should have 196");
}

} // namespace
} // namespace ozma::test
