#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "tests/support/signals.hpp"
#include "tests/support/writers.hpp"

#include <fstream>

namespace ozma::test {
namespace {

const std::string stereo = wav_format(2, 16, 1000);

std::string samples(std::size_t count, std::int16_t value = 7) {
    return bytes_of(std::vector<std::int16_t>(2 * count, value));
}

std::string auxi(std::uint32_t hz) {
    std::string body =
        bytes_of(std::vector<std::uint16_t>{2024, 11, 0, 17, 2, 5, 19, 250}) + std::string(16, '\0') + bytes_of(hz);
    body.resize(164);
    return wav_chunk("auxi", body);
}

TEST_CASE("a WAV file's auxi chunk gives time and tuning, and its name what is missing") {
    const auto info_of = [](const std::string& name, const std::string& chunk) {
        return Scratch().open(name, wav_file(stereo + chunk + wav_chunk("data", samples(2))))->info;
    };
    const RecordingInfo stated = info_of("SDRuno_20200101_000000Z_7100kHz.wav", auxi(1420405751));
    CHECK(stated.center_frequency_hz == 1420405751);
    CHECK(format_time(stated.start_time.value()) == "2024-11-17T02:05:19.250000000Z");
    CHECK(info_of("SDRSharp_20200101_000000Z_8400000000Hz_IQ.wav", auxi(4105032704)).center_frequency_hz == 8.4e9);

    const RecordingInfo xml = info_of("SDRSharp_20200102_030405Z_7100kHz_IQ.wav",
                                      wav_chunk("auxi", bytes_of(std::vector<char16_t>(40, u'<'))));
    CHECK(xml.center_frequency_hz == 7.1e6);
    CHECK(format_time(xml.start_time.value()) == "2020-01-02T03:04:05.000000000Z");
}

TEST_CASE("a WAV size that is zero, out of date or too large gives way to the file's length") {
    const std::uint32_t stated = GENERATE(0U, 8U, 4000U);
    const auto recording =
        Scratch().open("a.wav", "RIFF" + bytes_of(0U) + "WAVE" + stereo + "data" + bytes_of(stated) + samples(100));
    CHECK(recording->info.samples == 100);
    CHECK_CONTAINS(recording->info.warnings.at(0), "but 400 are there");
}

TEST_CASE("a WAV size that wrapped at 4 GiB is followed, up to the chunk after it") {
    const Scratch scratch;
    const std::string start = wav_file(stereo + "data" + bytes_of(40U));
    const auto path = scratch.write("long.wav", start);
    std::filesystem::resize_file(path, start.size() + (std::uint64_t{1} << 32) + 40); // takes no room
    std::ofstream(path, std::ios::app) << wav_chunk("LIST", "INFO");
    const RecordingInfo info = open_recording({{path}})->info;
    CHECK(info.samples == (1U << 30) + 10);
    CHECK(info.warnings.empty());
}

TEST_CASE("KiwiSDR chunks are joined, and timed by their sound stamps") {
    // 2020-08-13T06:52:20Z is 370358 s into its GPS week. The first two stamps are junk, and the sixth chunk is lost.
    std::string chunks = stereo;
    for (std::uint32_t i = 0; i < 8; ++i)
        if (i != 5)
            chunks += wav_chunk("kiwi", std::string(2, '\0') +
                                            bytes_of(i < 2 ? 99 * i : 370358U, 150'000'000 + 100'000'000 * i)) +
                      wav_chunk("data", samples(100, static_cast<std::int16_t>(i + 1)));
    const auto recording = Scratch().open("20200813T065220Z_77500_HB9ODP_iq.wav", wav_file(chunks));
    CHECK(recording->info.center_frequency_hz == 77500);
    CHECK(format_time(recording->info.start_time.value()) == "2020-08-13T06:52:20.150000000Z");
    const Samples found = first_samples(*recording, 0, 999);
    REQUIRE(found.size() == 800);
    CHECK(Samples{found[0], found[499], found[500], found[600]} == Samples{{1, 1}, {5, 5}, {0, 0}, {7, 7}});
    CHECK_CONTAINS(recording->info.warnings.at(0), "100 of 800 samples are missing");
}

TEST_CASE("WAV files continue each other only if they are alike") {
    const Scratch scratch;
    const auto part = [&](const std::string& name, std::uint32_t hz) {
        return scratch.write(name, wav_file(stereo + auxi(hz) + wav_chunk("data", samples(3))));
    };
    CHECK(open_recording({{part("a.wav", 5), part("b.wav", 5)}})->info.samples == 6);
    CHECK_REFUSED(open_recording({{part("a.wav", 5), part("b.wav", 6)}}), "b.wav: differs");
}

TEST_CASE("WAV files without usable samples are refused") {
    const Scratch scratch;
    const std::string data = wav_chunk("data", samples(3));
    CHECK_REFUSED(scratch.open("a.wav", wav_file(stereo)), "no data chunk");
    CHECK_REFUSED(scratch.open("a.wav", wav_file(data)), "no fmt chunk");
    CHECK_REFUSED(scratch.open("a.wav", wav_file(wav_format(0, 16, 1) + data)), "0 channels");
    CHECK_REFUSED(scratch.open("a.wav", wav_file(wav_format(2, 16, 1, true) + data)), "encoding 3 with 16 bits");
    CHECK_REFUSED(scratch.open("a.wav", wav_file(wav_format(2, 16, 0) + data)), "--sample-rate");
    CHECK_REFUSED(scratch.open("a.wav", samples(30)), "does not start as a WAV");
}

TEST_CASE("parts whose names give their times are placed by them") {
    const Scratch scratch;
    const std::string extension = GENERATE(".wav", ".cs16");
    const auto part = [&](const std::string& time) {
        return scratch.write("SDRSharp_20241117_" + time + "Z_7100kHz_IQ" + extension,
                             extension == ".wav" ? wav_file(stereo + wav_chunk("data", samples(5500))) : samples(5500));
    };
    const auto recording =
        open_recording({.files = {part("020000"), part("020005"), part("030000")}, .sample_rate_hz = 1000});
    REQUIRE(recording->info.captures.size() == 2);
    CHECK(recording->info.captures[1].first_sample == 11000);
    CHECK(recording->info.captures[1].start_s == 3600);
    CHECK_REFUSED(open_recording({.files = {part("030000"), part("020000")}, .sample_rate_hz = 1000}), "in order");
}

TEST_CASE("SDR Console's XML gives the tuning, and the time in UTC where the name has local time") {
    const std::u16string xml = uR"(<?xml version="1.0"?><SDR-XML-Root><Definition UTC="20-01-2020 01:50:24" )"
                               uR"(RadioCenterFreq="162550001" UTCSeconds="1579485024"/></SDR-XML-Root>)";
    const std::string chunk = wav_chunk("auxi", bytes_of(std::vector(xml.begin(), xml.end())));
    const RecordingInfo info =
        Scratch()
            .open("19-Jan-2020 175024.012 162.550MHz.wav", wav_file(stereo + chunk + wav_chunk("data", samples(2))))
            ->info;
    CHECK(info.center_frequency_hz == 162550001);
    CHECK(format_time(info.start_time.value()) == "2020-01-20T01:50:24.012000000Z");
    CHECK(info.warnings.empty());
}

TEST_CASE("stereo that holds one signal is real audio, and I and Q stay so however alike a carrier makes them") {
    const Voltages voltages = Voltages(16, 1024).tone(100, 200);
    const auto found = [&](const std::function<std::complex<float>(std::complex<float>, std::size_t)>& pair_of) {
        std::vector<std::int16_t> words;
        for (const std::complex<float> sample : voltages.samples) {
            const std::complex<float> pair = pair_of(300.0F * sample, words.size() / 2);
            words.insert(words.end(), {static_cast<std::int16_t>(pair.real()), static_cast<std::int16_t>(pair.imag())});
        }
        return listed(search_for(
            *Scratch().open("a.wav", wav_file(wav_format(2, 16, 1024) + wav_chunk("data", bytes_of(words))))));
    };
    for (const std::complex<float> gains : {std::complex(1.0F, 1.0F), {1, -1}, {1, 0}, {0, 1}, {0.5, 1}})
        CHECK(found([&](std::complex<float> sample, std::size_t) { return gains * sample.real(); }) == "line 100");
    CHECK(found([](std::complex<float> sample, std::size_t i) {
              return std::complex(sample.real(), sample.real() + (i % 3 == 0 ? 1.0F : 0.0F));
          }) == "line 100");
    CHECK(found([](std::complex<float> sample, std::size_t) { return std::conj(sample) + std::complex(2e4F, 2e4F); }) ==
          "line -100, line 0");
}

} // namespace
} // namespace ozma::test
