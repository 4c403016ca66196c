#include "tests/support/catch.hpp"
#include "tests/support/signals.hpp"
#include "tests/support/writers.hpp"

#include <fmt/core.h>

namespace ozma::test {
namespace {

std::unique_ptr<Recording> open_as_guppi(const std::string& bytes) {
    return Scratch().open("scan.raw", bytes);
}

TEST_CASE("GUPPI blocks are channel, time, polarization") {
    const Keys cards{{"OBSNCHAN", "'2   '"}, {"NPOL", GENERATE("2", "4")}, {"DIRECTIO", "'1 '"}};
    const auto recording =
        open_as_guppi(guppi_block("\1\2\3\4\5\6\7\10", cards) + guppi_block("\11\12\13\14\15\16\17\20", cards));
    CHECK(recording->info.format == Format::guppi);
    CHECK(recording->info.channels() == 2);
    CHECK(recording->info.polarizations == 2);
    CHECK(first_samples(*recording, 0, 9) == Samples{{1, 2}, {9, 10}});
    CHECK(first_samples(*recording, 3, 9) == Samples{{7, 8}, {15, 16}});
}

TEST_CASE("GUPPI samples of 2, 4 and 16 bits") {
    constexpr float high = 3.335875F;
    CHECK(first_samples(*open_as_guppi(guppi_block("\x1B", {{"NBITS", "2"}})), 0, 9) ==
          Samples{{high, 1}, {-1, -high}});
    CHECK(first_samples(*open_as_guppi(guppi_block("\x87", {{"NBITS", "4"}})), 0, 9) == Samples{{-8, 7}});
    CHECK(first_samples(*open_as_guppi(guppi_block("\xFF\xFF\x01\x01", {{"NBITS", "16"}})), 0, 9) ==
          Samples{{-1, 257}});
}

TEST_CASE("GUPPI overlap is read once, and a lost block keeps its time") {
    const auto at = [](const std::string& samples, const char* packet) {
        return guppi_block(samples, {{"OVERLAP", "1"}, {"PKTIDX", packet}});
    };
    const auto recording =
        open_as_guppi(at("\1\1\2\2\3\3", "10") + at("\3\3\4\4\5\5", "20") + at("\7\7\10\10\11\11", "40"));
    CHECK(first_samples(*recording, 0, 99) ==
          Samples{{1, 1}, {2, 2}, {3, 3}, {4, 4}, {5, 5}, {0, 0}, {7, 7}, {8, 8}, {9, 9}});
    CHECK_CONTAINS(recording->info.warnings.at(0), "1 of 4 blocks are missing");
}

TEST_CASE("a GUPPI header that is aligned may be padded all the same") {
    Keys cards{{"DIRECTIO", "1"}, {"BLOCSIZE", "512"}};
    for (int i = 0; i < 26; ++i) // with the usual ones and END, 32 cards: five times 512 bytes
        cards[fmt::format("CARD{}", i)] = "0";
    const std::string padding(GENERATE(0U, 512U), '\0');
    const std::string one = guppi_block(padding + std::string(512, '\5'), cards);
    REQUIRE(one.size() == 2560 + padding.size() + 512);
    CHECK(first_samples(*open_as_guppi(one + one), 0, 999) == Samples(512, {5, 5}));
}

TEST_CASE("GUPPI frequencies and times are right for either sideband, across blocks and files") {
    const int sign = GENERATE(1, -1);
    // Blocks of 2.5 spectra, of which the fifth is lost. The burst comes after it.
    const std::string quiet = Voltages(40, 1024, 1).packed(Format::cs8);
    const std::string loud = Voltages(40, 1024, 2).tone(100, 30).tone(-200, 200, 30, 31).packed(Format::cs8);
    constexpr std::size_t bytes = 5120;
    std::array<std::string, 2> files;
    for (std::size_t i = 0; i < 16; ++i)
        if (i != 4)
            files.at(i / 8) += guppi_block(quiet.substr(i * bytes, bytes) + loud.substr(i * bytes, bytes),
                                           {{"OBSNCHAN", "2"},
                                            {"TBIN", "0.0009765625"},
                                            {"OBSFREQ", "1"},
                                            {"OBSBW", fmt::format("{}", sign * 0.002048)},
                                            {"PKTIDX", std::to_string(20 + 10 * i)},
                                            {"PKTSIZE", "1024"},
                                            {"STT_IMJD", "60000"},
                                            {"STT_SMJD", "3600"},
                                            {"STT_OFFS", "0.25"}});
    const Scratch scratch;
    const auto recording =
        open_recording({{scratch.write("s.0000.raw", files[0]), scratch.write("s.0001.raw", files[1])}});
    CHECK(format_time(recording->info.start_time.value()) == "2023-02-25T01:00:05.250000000Z");

    const SearchResult result = search_for(*recording);
    CHECK(listed(result) ==
          (sign > 0 ? "spike 1000312 at 30.5 in 1, line 1000612 in 1" : "line 999388 in 1, spike 999688 at 30.5 in 1"));
    CHECK(result.valid_spectra == std::vector<std::uint64_t>{37, 37});
    CHECK_REFUSED(open_recording({{scratch / "s.0001.raw", scratch / "s.0000.raw"}}), "in order");
}

TEST_CASE("a GUPPI file that is cut short gives its whole blocks and a warning") {
    const std::string one = guppi_block("\1\2\3\4");
    const auto recording = open_as_guppi(one + one.substr(0, one.size() - GENERATE(1U, 200U)));
    CHECK(recording->info.samples == 2);
    CHECK_CONTAINS(recording->info.warnings.at(0), "ends within a block");
}

TEST_CASE("impossible GUPPI headers are refused") {
    const auto with = [](const std::string& name, const std::string& value) {
        return open_as_guppi(guppi_block("abcd", {{name, value}}));
    };
    CHECK_REFUSED(with("NBITS", "3"), "NBITS is 3");
    CHECK_REFUSED(with("OBSNCHAN", "0"), "OBSNCHAN is 0");
    CHECK_REFUSED(with("OBSNCHAN", "3"), "not a whole number of samples");
    CHECK_REFUSED(with("BLOCSIZE", "-4"), "not a count");
    CHECK_REFUSED(with("BLOCSIZE", "many"), "not a number");
    CHECK_REFUSED(with("OVERLAP", "2"), "OVERLAP 2");
    CHECK_REFUSED(with("PKTFMT", "'VDIF'"), "not supported");
    CHECK_REFUSED(with("TBIN", "0"), "--sample-rate");
    CHECK_REFUSED(open_as_guppi(guppi_block("ab") + guppi_block("abcd")), "differs in size");
    CHECK_REFUSED(open_as_guppi(guppi_block("ab", {{"PIPERBLK", "1"}}) + guppi_block("ab", {{"PKTIDX", "1e15"}})),
                  "time stamps span");
}

TEST_CASE("the first file of a GUPPI sequence, or its stem, stands for all of it") {
    const Scratch scratch;
    for (const char* const number : {"0000", "0001", "0003"})
        scratch.write(fmt::format("s.{}.raw", number), guppi_block("\1\2", {{"PKTIDX", number}}));
    CHECK(first_samples(*open_recording({{scratch / "s.0000.raw"}}), 0, 9) == Samples{{1, 2}, {1, 2}, {0, 0}, {1, 2}});
    CHECK(open_recording({{scratch / "s"}})->info.inputs.size() == 3);
    CHECK(open_recording({{scratch / "s.0001.raw"}})->info.samples == 1);
    CHECK(open_recording({.files = {scratch / "s.0000.raw"}, .single_file = true})->info.samples == 1);
}

TEST_CASE("each GUPPI antenna has the whole band, timed from SYNCTIME") {
    const RecordingInfo info = open_as_guppi(guppi_block("abcdefgh", {{"OBSNCHAN", "4"},
                                                                      {"NANTS", "2"},
                                                                      {"OBSFREQ", "1"},
                                                                      {"OBSBW", "0.002"},
                                                                      {"SYNCTIME", "1700000000"},
                                                                      {"PIPERBLK", "2"},
                                                                      {"PKTIDX", "8000000000"}}))
                                   ->info;
    const Axes axes(info, 1);
    CHECK(std::vector{axes.frequency_hz(0, 0), axes.frequency_hz(1, 0), axes.frequency_hz(2, 0)} ==
          std::vector<double>{999500, 1000500, 999500});
    CHECK(format_time(info.start_time.value()) == "2023-12-31T05:20:00.000000000Z");
}

TEST_CASE("GUPPI blocks keep their times where no two that are left are neighbours") {
    const auto samples = [](std::initializer_list<int> packets, const char* packet_bytes) {
        std::string bytes;
        for (const int packet : packets)
            bytes += guppi_block(std::string(32, 'a'), {{"PKTIDX", std::to_string(packet)}, {"PKTSIZE", packet_bytes}});
        return open_as_guppi(bytes)->info.samples;
    };
    CHECK(samples({0, 8, 16}, "8") == 80);
    CHECK(samples({0, 20, 50}, "0") == 96);
    CHECK(samples({0, 16, 32}, "8") == 48); // setigen counts samples
}

TEST_CASE("what follows a GUPPI file's last block is left out with a warning") {
    const auto recording = open_as_guppi(guppi_block("abcd") + std::string(1000, '\0'));
    CHECK(recording->info.samples == 2);
    CHECK_CONTAINS(recording->info.warnings.at(0), "last 1000 bytes are left out");
    CHECK_REFUSED(open_as_guppi(guppi_block("ab") + guppi_block("ab", {{"TBIN", "1"}})), "differs in size or tuning");
}

TEST_CASE("scans of different sources are not joined, even if their packets run on") {
    const Scratch folder;
    InputSettings settings;
    settings.files = {folder.write("on.raw", guppi_block("ab", {{"SRC_NAME", "'ON'"}, {"PKTIDX", "0"}})),
                      folder.write("off.raw", guppi_block("ab", {{"SRC_NAME", "'OFF'"}, {"PKTIDX", "1"}}))};
    CHECK_REFUSED(open_recording(settings), "off.raw: is of another source");
}

TEST_CASE("a GUPPI scan's stamp is the time of packet PKTSTART") {
    const auto start_with = [](Keys cards) {
        cards.merge(Keys{{"STT_IMJD", "60000"},
                         {"STT_SMJD", "10"},
                         {"PIPERBLK", "2"},
                         {"PKTIDX", "27262980"},
                         {"PKTSTART", "27262976"}});
        return format_time(Scratch().open("a.raw", guppi_block("abcdefgh", cards))->info.start_time.value());
    };
    CHECK(start_with({}) == "2023-02-25T00:00:10.008000000Z");
    CHECK(start_with({{"SYNCTIME", "1677283200"}, {"PKTIDX", "500"}, {"PKTSTART", "400"}}) ==
          "2023-02-25T00:00:01.000000000Z");
}

} // namespace
} // namespace ozma::test
