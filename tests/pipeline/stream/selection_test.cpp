// What the user selects or overrides, and what the data themselves rule out.
#include "tests/support/catch.hpp"
#include "tests/support/signals.hpp"
#include "tests/support/writers.hpp"

#include <fmt/core.h>

namespace ozma::test {
namespace {

// Four channels of 1024 Hz. Channel c has a line 10 (c + 1) Hz above its centre; channel 2 has two spikes as well.
std::unique_ptr<Recording> four_channels(Format format, InputSettings settings = {}) {
    std::vector<std::string> channels;
    for (unsigned c = 0; c < 4; ++c) {
        Voltages voltages = Voltages(40, 1024, c + 1).tone(10 * (c + 1), 30);
        channels.push_back(
            (c == 2 ? voltages.tone(-200, 200, 5, 6).tone(-300, 200, 30, 31) : voltages).packed(Format::cs8));
    }
    std::string bytes = guppi_block(channels[0] + channels[1] + channels[2] + channels[3],
                                    {{"OBSNCHAN", "4"}, {"TBIN", "0.0009765625"}});
    if (format == Format::vdif) { // two threads of two channels
        bytes.clear();
        for (std::uint32_t frame = 0; frame < 80; ++frame) {
            std::string payload;
            for (std::size_t i = 0; i < 2048; ++i)
                payload += channels[frame % 2 * 2 + i % 2].substr(frame / 2 * 2048 + i / 2 * 2, 2);
            bytes +=
                VdifFrame{
                    .second = frame / 2, .thread = frame % 2, .payload = payload, .log_channels = 1, .complex = true}
                    .bytes();
        }
        settings.encoding = Encoding::twos_complement;
    }
    const Scratch scratch;
    settings.files = {scratch.write("scan", bytes)};
    settings.center_frequency_hz = 11536; // so the first channel is at 10000 Hz
    return open_recording(settings);
}

TEST_CASE("channels, times and frequencies are selected, and keep their numbers") {
    const auto recording = four_channels(GENERATE(Format::guppi, Format::vdif));
    const auto found = [&](const Selection& selection) {
        return listed(search_for(*recording, {.selection = selection}));
    };
    const std::string third = "spike 11748 at 30.5 in 2, spike 11848 at 5.5 in 2, line 12078 in 2";
    CHECK(found({}) == "line 10010, line 11044 in 1, " + third + ", line 13112 in 3");
    CHECK(found({.channels = {{0, 1}, {3, 4}}}) == "line 10010, line 13112 in 3");
    CHECK(found({.channels = {{2, 3}}}) == third);
    CHECK(found({.channels = {{2, 3}}, .time_s = Interval{.low = 20}}) == "spike 11748 at 30.5 in 2, line 12078 in 2");
    CHECK(found({.frequency_hz = Interval{11044, 11800}}) == "line 11044 in 1, spike 11748 at 30.5 in 2");
    CHECK(found({.mask_hz = {{11848.2, 11848.3}, {.high = 11500}, {12078, 12078}}}) ==
          "spike 11748 at 30.5 in 2, line 13112 in 3");

    CHECK_CONTAINS(search_for(*recording, {.selection = {.mask_hz = {{1420, 1421}}}}).warnings.at(0),
                   "--mask covers nothing");
    CHECK_REFUSED(found({.channels = {{3, 5}}}), "has no channel 4");
    CHECK_REFUSED(found({.time_s = Interval{.low = 41}}), "runs from 0 to 40 s");
    CHECK_REFUSED(found({.frequency_hz = Interval{1420, 1421}}), "runs from 9488 to 13583 Hz");
}

TEST_CASE("false alarms are spread over what is selected") {
    const MemoryRecording recording(Voltages(64, 8192));
    const Selection eighth{.time_s = Interval{0, 32}, .frequency_hz = Interval{0, 2047}};
    const std::size_t found = search_for(recording, {.false_alarms = 100, .selection = eighth}).candidates.size();
    CHECK(found > 50);
    CHECK(found < 130);
}

TEST_CASE("sidebands, channel frequencies and an I/Q swap move the candidates") {
    const auto lines = [](const InputSettings& settings) {
        return listed(search_for(*four_channels(Format::vdif, settings), {.selection = {.channels = {{0, 2}}}}));
    };
    CHECK(lines({.files = {}, .swap_iq = true}) == "line 9990, line 11004 in 1");
    CHECK(lines({.files = {}, .sidebands = {Sideband::lower}}) == "line 13062, line 12028 in 1");
    CHECK(lines({.files = {}, .sidebands = {Sideband::lower}, .swap_iq = true}) == "line 13082, line 12068 in 1");
    CHECK(lines({.files = {},
                 .channel_frequencies_hz = {5e4, 2e4, 3e4, 4e4},
                 .sidebands = {Sideband::upper, Sideband::lower}}) == "line 50010, line 19980 in 1");
    CHECK_REFUSED(lines({.files = {}, .channel_frequencies_hz = {1, 2}}),
                  "has 4 channels, but --channel-frequencies lists 2");

    const Scratch scratch;
    const auto path = scratch.write("a.cs8", "\1\2");
    CHECK(first_samples(*open_recording({.files = {path}, .sample_rate_hz = 1, .swap_iq = true}), 0, 9) ==
          Samples{{2, 1}});
    CHECK_REFUSED(open_recording({.files = {path}, .sample_rate_hz = 1, .sidebands = {Sideband::lower}}),
                  "--center-frequency");
    CHECK_REFUSED(open_recording({.files = {path}, .sample_rate_hz = 1, .bits = 2}), "is not Mark5B");
}

TEST_CASE("runs of zeros, NaN and infinities in samples neither hide a signal nor make one") {
    const auto [name, blank] = GENERATE(std::pair("cu8", std::string(1, '\0')), std::pair("cu8", std::string("\x80")),
                                        std::pair("cs8", std::string(1, '\0')), std::pair("cs1", std::string(1, '\0')),
                                        std::pair("cf32", bytes_of(0.0F)), std::pair("cf32", bytes_of(std::nanf(""))),
                                        std::pair("cf32", bytes_of(-HUGE_VALF)));
    INFO(name);
    const Format format = value_named(formats(), name);
    std::string bytes = Voltages(64)
                            .tone(1000, 300)
                            .tone(3000, 3)
                            .tone(-2000, 80, 5, 6)
                            .packed(format == Format::cu8 ? Format::cs8 : format);
    for (char& byte : bytes)
        byte = static_cast<char>(format == Format::cu8 ? byte ^ 0x80 : byte);
    const std::size_t spectrum_bytes = bytes.size() / 64;
    for (const auto& [from, until] : {std::pair(10.25, 40.5), {50.25, 50.375}, {52.5, 53.25}})
        for (auto at = static_cast<std::size_t>(from * static_cast<double>(spectrum_bytes));
             static_cast<double>(at) < until * static_cast<double>(spectrum_bytes); at += blank.size())
            bytes.replace(at, blank.size(), blank);

    const SearchResult result =
        search_for(*Scratch().open(fmt::format("a.{}", name), bytes, 32768), {.selection = {.mask_hz = {{0, 0}}}});
    CHECK(listed(result) == "spike -2000 at 5.5, line 1000, line 3000");
    CHECK(result.valid_spectra.at(0) <= 35);
    CHECK_CONTAINS(result.warnings.at(0), "run of zeros");
}

TEST_CASE("a short run of zero bytes is lost data, but a clipped signal is not") {
    Voltages voltages(16);
    const auto found = [&](std::size_t zeros) {
        std::string bytes = voltages.packed(Format::cs8);
        for (char& byte : bytes)
            byte = static_cast<char>(byte == -127 ? 0 : byte ^ 0x80);
        return search_for(*Scratch().open("a.cu8", bytes.replace(100001, zeros, zeros, '\0'), 32768),
                          {.selection = {.mask_hz = {{0, 0}}}});
    };
    for (const std::size_t zeros : {20U, 50U, 80U, 200U, 511U})
        CHECK(listed(found(zeros)).empty());
    voltages.tone(40, 1e8, 5, 6);
    const SearchResult clipped = found(0);
    CHECK(clipped.valid_spectra.at(0) == 16);
    CHECK(clipped.candidates.at(0).frequency_hz == 40);
}

} // namespace
} // namespace ozma::test
