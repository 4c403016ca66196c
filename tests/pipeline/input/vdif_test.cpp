#include "tests/support/catch.hpp"
#include "tests/support/signals.hpp"
#include "tests/support/writers.hpp"

namespace ozma::test {
namespace {

std::unique_ptr<Recording> open_as_vdif(const std::vector<VdifFrame>& frames,
                                        std::optional<double> sample_rate_hz = {}) {
    std::string bytes;
    for (const VdifFrame& frame : frames)
        bytes += frame.bytes();
    return Scratch().open("scan.vdif", bytes, sample_rate_hz);
}

// The code that each frame of a stream is filled with; -1 for a lost one.
std::vector<long> codes(const Recording& recording, std::size_t stream) {
    const Samples samples = first_samples(recording, stream, 1000000);
    std::vector<long> found;
    for (std::size_t i = 0; i < samples.size(); i += 8)
        found.push_back(samples[i].real() == 0 ? -1 : std::lround(samples[i].real() * 35.5 + 127.5));
    return found;
}

std::string filled(int code) {
    return std::string(8, static_cast<char>(code));
}

TEST_CASE("VDIF samples fill bytes from the low bits, channels fastest") {
    constexpr float high = 3.316505F;
    const bool legacy = GENERATE(false, true);
    CHECK(first_samples(*open_as_vdif({{.payload = filled(0xE4), .bits = 2, .legacy = legacy}}, 32), 0, 4) ==
          Samples{-high, -1, 1, high});
    CHECK(first_samples(*open_as_vdif({{.payload = filled(0xE4), .bits = 2, .log_channels = 1}}, 16), 1, 2) ==
          Samples{-1, high});
    CHECK(first_samples(*open_as_vdif({{.payload = filled(0x06), .bits = 1, .complex = true}}, 32), 0, 2) ==
          Samples{{-1, 1}, {1, -1}});
}

TEST_CASE("VDIF frames are placed by their headers, and lost ones keep their time") {
    const std::string filler = "\x44\x33\x22\x11\x44\x33\x22\x11";
    const auto recording = open_as_vdif({{5, 2, 9, filled(1)},
                                         {5, 3, 4, filled(2)},
                                         {5, 3, 9, filled(3)},
                                         {6, 1, 9, filled(4)},
                                         {6, 0, 4, filled(5)},
                                         {.second = 999, .payload = filled(6), .invalid = true},
                                         {6, 1, 4, filler},
                                         {6, 2, 4, filled(7)}},
                                        32);
    CHECK(recording->info.channels() == 2);
    CHECK(codes(*recording, 0) == std::vector<long>{-1, 2, 5, -1, 7});
    CHECK(codes(*recording, 1) == std::vector<long>{1, 3, -1, 4, -1});
    CHECK(format_time(recording->info.start_time.value()) == "2020-01-01T00:00:05.500000000Z");
}

TEST_CASE("the VDIF sample rate comes from the header, from the frame numbers, or from the user") {
    CHECK(open_as_vdif({{.word4 = 3U << 24 | 1U << 23 | 16}})->info.sample_rate_hz == 32e6);
    CHECK(open_as_vdif({{.complex = true, .word4 = 1U << 24 | 500}})->info.sample_rate_hz == 500e3);
    CHECK(open_as_vdif({{0, 3}, {0, 4}, {1, 0}})->info.sample_rate_hz == 40);
    CHECK_REFUSED(open_as_vdif({{0, 3}, {0, 4}}), "give --sample-rate");
    CHECK_REFUSED(open_as_vdif({{0, 3}, {0, 4}}, 16), "check --sample-rate");
}

TEST_CASE("VDIF seconds count leap seconds") {
    const auto recording = open_as_vdif({{.second = 366 * 86400 + 1, .epoch = 32}}, 8); // 2016 ended with one
    CHECK(format_time(recording->info.start_time.value()) == "2017-01-01T00:00:00.000000000Z");
}

TEST_CASE("any stretch of a long VDIF file with gaps is read right") {
    std::vector<VdifFrame> frames;
    const auto is_lost = [](std::uint32_t set, std::uint32_t thread) {
        return (set > 900 && set < 1400) || (set + thread) % 97 == 50;
    };
    for (std::uint32_t set = 0; set < 6000; ++set)
        for (const std::uint32_t thread : {1U, 0U})
            if (!is_lost(set, thread))
                frames.push_back({set / 100, set % 100, thread, filled(static_cast<int>(set + thread))});
    frames[5000].second = 900000; // one bad stamp loses one frame, nothing more
    const auto recording = open_as_vdif(frames);
    REQUIRE(recording->info.samples == 48000);

    for (const std::uint32_t first_set : {0U, 850U, 1000U, 1390U, 3333U, 5900U}) {
        std::vector<std::byte> bytes(795);
        const std::vector<Gap> gaps = recording->read({first_set * 8 + 3, {1}, {bytes}});
        for (std::size_t i = 0; i < bytes.size(); ++i) {
            const auto set = static_cast<std::uint32_t>(first_set + (i + 3) / 8);
            const bool in_gap =
                std::ranges::any_of(gaps, [&](const Gap& gap) { return gap.begin <= i && i < gap.end; });
            REQUIRE(in_gap == is_lost(set, 1));
            REQUIRE((in_gap || bytes[i] == static_cast<std::byte>(set + 1)));
        }
    }
}

// Two and a half seconds of 100 frames.
std::vector<VdifFrame> long_scan() {
    std::vector<VdifFrame> frames;
    for (std::uint32_t set = 0; set < 250; ++set)
        frames.push_back({7 + set / 100, set % 100, 0, filled(1)});
    return frames;
}

TEST_CASE("one damaged VDIF header loses one frame, wherever it is") {
    for (const std::size_t index : {0U, 1U, 60U, 98U, 125U, 249U})
        for (const auto field : {&VdifFrame::second, &VdifFrame::number, &VdifFrame::thread}) {
            std::vector<VdifFrame> frames = long_scan();
            frames[index].*field ^= 256;
            CAPTURE(index, frames[index].second, frames[index].number);
            const auto recording = open_as_vdif(frames);
            CHECK(recording->info.sample_rate_hz == 800);
            CHECK(recording->info.channels() == 1);
            CHECK(format_time(recording->info.start_time.value()).starts_with("2020-01-01T00:00:07.0"));
            CHECK(std::ranges::count(codes(*recording, 0), 1) == 249);
        }
}

TEST_CASE("VDIF data that cannot be used is never left out in silence") {
    const std::vector<VdifFrame> frames = long_scan();
    std::string bytes;
    for (const VdifFrame& frame : frames)
        bytes += frame.bytes();
    const Scratch scratch;
    const auto shifted = scratch.open("a.vdif", std::string(bytes).erase(4035, 3), 800);
    CHECK_CONTAINS(shifted->info.warnings.front(), "37 bytes are not part of a whole frame");
    CHECK(shifted->info.samples == 2000);
    CHECK_CONTAINS(scratch.open("c.vdif", bytes + random_bytes(4000), 800)->info.warnings.back(),
                   "no valid frame after byte 10000");

    std::string filler;
    while (filler.size() < 80)
        filler += "\x44\x33\x22\x11";
    CHECK(scratch.open("b.vdif", filler + bytes)->info.samples == 2000);

    const auto part = [&](const char* name, std::size_t first) {
        return scratch.write(name, bytes.substr(first * 40, 3200));
    };
    CHECK_REFUSED(open_recording({{part("0.vdif", 0), part("2.vdif", 160), part("1.vdif", 80)}}), "in order");
}

TEST_CASE("a tone in one VDIF thread is found there") {
    const std::array<std::string, 2> threads{Voltages(16, 1024, 1).packed(Format::cs1),
                                             Voltages(16, 1024, 2).tone(-77, 40).packed(Format::cs1)};
    std::string bytes;
    for (std::uint32_t set = 0; set < 64; ++set)
        for (const std::uint32_t thread : {0U, 1U})
            bytes +=
                VdifFrame{set / 4, set % 4, thread, threads.at(thread).substr(std::size_t{set} * 64, 64), 1, 0, true}
                    .bytes();
    CHECK(listed(search_for(*Scratch().open("no-extension", bytes))) == "line -77 in 1");
}

TEST_CASE("impossible VDIF files are refused") {
    CHECK_REFUSED(Scratch().open("a.vdif", random_bytes(1000)), "is not VDIF");
    CHECK_REFUSED(open_as_vdif({{.invalid = true}}, 8), "no valid VDIF frame");
    CHECK_REFUSED(open_as_vdif({{.bits = 5}}, 8), "5 bits");
    CHECK_REFUSED(open_as_vdif({{.log_channels = 31}}, 8), "whole samples");
    CHECK_REFUSED(open_as_vdif({{0}, {100000000}}, 8), "time stamps span");
    CHECK_REFUSED(open_as_vdif({{100}, {0}}, 8), "older than its first");
}

TEST_CASE("VDIF goes on after a frame that is cut short") {
    std::string bytes;
    for (std::uint32_t i = 0; i < 9; ++i)
        bytes += VdifFrame{.number = i, .payload = filled(static_cast<int>(i))}.bytes().substr(
            0, i == 2 || i == 6 ? 35 : 40);
    CHECK(codes(*Scratch().open("scan.vdif", bytes, 800), 0) == std::vector<long>{0, 1, -1, 3, 4, 5, -1, 7, 8});
}

TEST_CASE("VDIF in two's complement gets a warning, and can be read as such") {
    const Scratch scratch;
    const std::string payload = "\xFF" + Voltages(1, 512).packed(Format::cs8).substr(1);
    CHECK_CONTAINS(scratch.open("a.vdif", VdifFrame{.payload = payload}.bytes(), 1024)->info.warnings.at(0),
                   "--encoding twos-complement");
    const auto recording =
        open_recording({.files = {scratch / "a.vdif"}, .sample_rate_hz = 1024, .encoding = Encoding::twos_complement});
    CHECK(recording->info.warnings.empty());
    CHECK(first_samples(*recording, 0, 1) == Samples{-1});
}

TEST_CASE("Mark5B inside VDIF keeps its own codes") {
    CHECK(first_samples(*open_as_vdif({{.payload = filled(0xE4), .bits = 2, .word4 = 0xABADDEED}}, 32), 0, 4) ==
          Samples{-3.316505F, 1, -1, 3.316505F});
}

} // namespace
} // namespace ozma::test
