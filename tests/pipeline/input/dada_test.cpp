#include "tests/support/catch.hpp"
#include "tests/support/signals.hpp"
#include "tests/support/writers.hpp"

namespace ozma::test {
namespace {

std::unique_ptr<Recording> open_as_dada(const std::string& samples, const Keys& keys) {
    return Scratch().open("scan.bin", dada_file(samples, keys));
}

std::string start_of(const Keys& keys) {
    return format_time(open_as_dada("ab", keys)->info.start_time.value());
}

TEST_CASE("a PSRDADA start time takes in a long offset, picoseconds, and every decimal of an MJD") {
    CHECK(start_of({{"UTC_START", "2013-07-02-01:37:40.5"}, {"OBS_OFFSET", "6400000000"}, {"TSAMP", "0.03125"}}) ==
          "2013-07-02T01:39:20.500000000Z");
    CHECK(start_of({{"UTC_START", "2023-07-19-15:24:04"}, {"PICOSECONDS", "107083414"}}) ==
          "2023-07-19T15:24:04.000107083Z");
    CHECK(start_of({{"UTC_START", "unset"}, {"MJD_START", "56475.0678240740740740740739736849"}}) ==
          "2013-07-02T01:37:40.000000000Z");
    CHECK_FALSE(open_as_dada("ab", {{"UTC_START", "None"}})->info.start_time);
}

TEST_CASE("PSRDADA frequencies follow the sign of BW, for real samples too") {
    const Voltages voltages = Voltages(16, 1024).tone(100, 200);
    const std::string complex = voltages.packed(Format::cs8);
    std::string real;
    for (std::size_t i = 0; i < complex.size(); i += 2)
        real += complex[i];
    const auto found = [](const std::string& samples, const char* parts, const char* band_mhz) {
        return listed(search_for(
            *open_as_dada(samples, {{"TSAMP", "976.5625"}, {"FREQ", "1"}, {"BW", band_mhz}, {"NDIM", parts}})));
    };
    CHECK(found(complex, "2", "0.001024") == "line 1000100");
    CHECK(found(complex, "2", "-0.001024") == "line 999900");
    CHECK(found(real, "1", "0.000512") == "line 999844");
    CHECK(found(real, "1", "-0.000512") == "line 1000156");
}

TEST_CASE("PSRDADA files are placed by their offsets") {
    const Scratch scratch;
    const auto part = [&](const std::string& samples, const std::string& offset) {
        return scratch.write(offset + ".dada", dada_file(samples, {{"OBS_OFFSET", offset}, {"OBS_OVERLAP", "2"}}));
    };
    const auto recording = open_recording({{part("\1\1\2\2", "10"), part("\2\2\3\3", "12"), part("\5\5\6", "18")}});
    CHECK(first_samples(*recording, 0, 9) == Samples{{1, 1}, {2, 2}, {3, 3}, {0, 0}, {5, 5}});
    CHECK_CONTAINS(recording->info.warnings.at(0), "2 of 11 bytes are missing");
    CHECK_CONTAINS(recording->info.warnings.at(1), "ends within a sample");
    CHECK_REFUSED(open_recording({{scratch / "18.dada", scratch / "10.dada"}}), "in order");
    CHECK_REFUSED(open_recording({{scratch / "10.dada", part("ab", "4000000000000")}}), "time stamps span");
}

TEST_CASE("PSRDADA that is not plain voltages is refused with the cause") {
    CHECK_REFUSED(open_as_dada("abcd", {{"NPOL", "4"}, {"NDIM", "1"}}), "detected power");
    CHECK_REFUSED(open_as_dada("abcd", {{"STATE", "Intensity"}}), "detected power");
    CHECK_REFUSED(open_as_dada("abcd", {{"ORDER", "FPT"}, {"NCHAN", "2"}}), "ORDER FPT needs RESOLUTION");
    CHECK_REFUSED(open_as_dada("abcd", {{"ORDER", "TAFP"}}), "ORDER TAFP");
    CHECK_REFUSED(open_as_dada("abcd", {{"INSTRUMENT", "CASPSR"}}), "CASPSR");
    CHECK_REFUSED(open_as_dada("abcd", {{"ENCODING", "GRAY"}}), "ENCODING GRAY");
    CHECK_REFUSED(open_as_dada("abcd", {{"NBIT", "2"}}), "NBIT is '2'");
    CHECK_REFUSED(open_as_dada("abcd", {{"NCHAN", "4000000000"}}), "NCHAN is 4000000000");
    CHECK_REFUSED(open_as_dada("abcd", {{"HDR_SIZE", "9000000000"}}), "HDR_SIZE is 9000000000");
    CHECK_REFUSED(open_as_dada("abcd", {{"TSAMP", "unset"}}), "--sample-rate");
    CHECK_REFUSED(Scratch().open("cut.dada", dada_file("").substr(0, 1000)), "ends within its PSRDADA header");
}

TEST_CASE("in a PSRDADA ORDER, an axis of length 1 may stand anywhere") {
    const auto recording = open_as_dada("\1\2\3\4", {{"ORDER", "FTP"}, {"NPOL", "2"}, {"NDIM", "1"}});
    CHECK(first_samples(*recording, 1, 9) == Samples{2, 4});
}

} // namespace
} // namespace ozma::test
