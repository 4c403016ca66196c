#include "pipeline/core/error.hpp"
#include "pipeline/core/quantity.hpp"
#include "pipeline/core/utc_time.hpp"
#include "tests/support/catch.hpp"

namespace ozma::test {
namespace {

TEST_CASE("quantities take plain numbers or units") {
    for (const char* text : {"2500000", "2.5e6", "2.5MHz", "2.5 mhz", " 2500 kHz ", "+2.5M", "2.5Msps"})
        CHECK(parse_hertz(text) == 2.5e6);
    CHECK(parse_hertz("1420.4 MHz") == 1420.4e6);
    CHECK(parse_hertz("-5mHz") == -5e-3);
    CHECK(parse_seconds("200us") == 200e-6);
    CHECK(parse_seconds("1.5 min") == 90);
    CHECK(parse_bytes("500MB") == 500'000'000);
    CHECK(parse_bytes("2GiB") == 2'147'483'648);
    CHECK(parse_fft_size("32K") == 32768);
}

TEST_CASE("what is not a quantity is refused") {
    for (const char* text : {"", "MHz", "fast", "2.5 s", "nan", "inf", "1e999", "1.2.3", "1 000"})
        CHECK_REFUSED(parse_hertz(text), "is not understood");
    CHECK_REFUSED(parse_hertz("2,5MHz"), "ambiguous");
    CHECK_REFUSED(parse_bytes("-1GB"), "above zero");
    CHECK_REFUSED(parse_count("1.5", 1, 9), "whole number");
    CHECK_REFUSED(parse_fft_size("1000"), "use 512 or 1024");
    CHECK_REFUSED(parse_fft_size("32M"), "from 2 to 16777216");
}

TEST_CASE("times are read as ISO 8601") {
    for (const char* text : {"2024-11-17T02:05:19.5Z", "2024-11-17 02:05:19.500", "2024-11-16T21:05:19.5-05:00"})
        CHECK(format_time(parse_time(text)) == "2024-11-17T02:05:19.500000000Z");
    CHECK(format_time(parse_time("1969-12-31T23:59:59.123456789Z")) == "1969-12-31T23:59:59.123456789Z");
    for (const char* text : {"2023-02-29", "17/17/2024", "2024-11-17T25:00", "9999-01-01"})
        CHECK_REFUSED(parse_time(text), "is not a time");
}

TEST_CASE("a time may be spelt in any way that is not ambiguous") {
    for (const char* const text :
         {"2024-11-17-14:05:19", "2024/11/17 14:05:19 UTC", "20241117T140519Z", "17.11.2024 14:05:19",
          "17/11/2024 2:05:19 pm", "11/17/2024 14:05:19,0", "Sun, 17 Nov 2024 15:05:19 +0100",
          "November 17, 2024 at 2:05:19 PM", "17-NOV-2024 14:05:19"}) {
        INFO(text);
        CHECK(parse_time(text) == parse_time("2024-11-17T14:05:19Z"));
    }
    CHECK_REFUSED(parse_time("01/02/2024"), "day or its month first");
    CHECK_REFUSED(parse_time("17 Noc 2024"), "is not a time");
    CHECK_REFUSED(parse_time("2024-11-17 14:05.5"), "is not a time");
}

} // namespace
} // namespace ozma::test
