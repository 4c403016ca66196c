#include "pipeline/core/names.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/examples.hpp"
#include "tests/support/files.hpp"
#include "tests/support/work_unit.hpp"
#include "tests/support/writers.hpp"

namespace ozma::test {
namespace {

TEST_CASE("an option that overrides a header's value works when that is unreadable, and the refusal names it") {
    const std::string rate = "--sample-rate";
    const std::string frequency = "--center-frequency";
    const std::string time = "--start-time";
    const auto sigmf = [](const std::string& capture) {
        return sigmf_meta("ci8", R"(, "core:sample_rate": 9)", "{" + capture + "}");
    };
    std::vector<std::array<std::string, 3>> cases{
        {"a.raw", guppi_block("abcd", {{"TBIN", "'fast'"}}), rate},
        {"a.raw", guppi_block("abcd", {{"OBSFREQ", "'L band'"}}), frequency},
        {"a.raw", guppi_block("abcd", {{"STT_IMJD", "'today'"}}), time},
        {"a.raw", guppi_block("abcd", {{"OBSBW", "'wide'"}, {"OBSFREQ", "1400"}}), "--sideband"},
        {"a.dada", dada_file("abcd", {{"TSAMP", "0,5"}}), rate},
        {"a.dada", dada_file("abcd", {{"FREQ", "nan"}}), frequency},
        {"a.dada", dada_file("abcd", {{"UTC_START", "yyyy-mm-dd-hh:mm:ss"}}), time},
        {"a.dada", dada_file("abcd", {{"ENCODING", "SIGNED"}}), "--encoding"},
        {"a.sigmf-meta", sigmf_meta("ci8", R"(, "core:sample_rate": [1])"), rate},
        {"a.sigmf-meta", sigmf(R"("core:frequency": "FM")"), frequency},
        {"a.sigmf-meta", sigmf(R"("core:datetime": 1731405600)"), time},
        {"a.inf", presto_inf({{"Width of each time series bin (sec)", "?"}}), rate},
        {"a.inf", presto_inf({{"Central freq of low channel (MHz)", "?"}}), frequency},
        {"a.fil", fil_header({{"nchans", 1}}, {{"tsamp", -1}}) + "abcd", rate},
        {"a.fil", fil_header({{"nchans", 1}}, {{"fch1", 1e300}}) + "abcd", frequency},
        {"a.wu", WorkUnit().set("sample_rate", "?").text(), rate},
        {"a.wu", WorkUnit().set("base", "?").text(), frequency},
        {"a.wu", WorkUnit().set("time_recorded_jd", "?").text(), time}};
    if (is_built(Format::psrfits))
        cases.push_back({"a.sf", replaced(random_example(Format::psrfits, 1).bytes, "  60000", "'today'"), time});

    const Scratch scratch;
    scratch.write("a.sigmf-data", "abcd");
    scratch.write("a.dat", "abcd");
    for (const auto& [name, bytes, option] : cases) {
        INFO(name << " " << option);
        InputSettings settings{{scratch.write(name, bytes)}};
        CHECK_REFUSED(open_recording(settings), option);
        settings.sample_rate_hz = option == rate ? std::optional(5.0) : std::nullopt;
        settings.center_frequency_hz = option == frequency ? std::optional(7e6) : std::nullopt;
        settings.start_time = option == time ? std::optional(parse_time("2020-02-02")) : std::nullopt;
        settings.encoding = option == "--encoding" ? std::optional(Encoding::twos_complement) : std::nullopt;
        settings.sidebands.assign(option == "--sideband" ? 1 : 0, Sideband::lower);
        const RecordingInfo info = open_recording(settings)->info;
        CHECK(info.samples > 0);
        CHECK(info.sample_rate_hz == settings.sample_rate_hz.value_or(info.sample_rate_hz));
        CHECK((!settings.center_frequency_hz || info.center_frequency_hz == 7e6));
        CHECK((!settings.start_time || info.start_time == settings.start_time));
    }
}

TEST_CASE("a time zone must exist") {
    CHECK(format_time(parse_time("2024-11-17T02:05:19+14:00")) == "2024-11-16T12:05:19.000000000Z");
    CHECK_REFUSED(parse_time("2024-11-17T02:05:19+99:00"), "is not a time");
    CHECK_REFUSED(parse_time("2024-11-17T02:05:19-01:60"), "is not a time");
}

} // namespace
} // namespace ozma::test
