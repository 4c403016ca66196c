#include "pipeline/core/number.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/examples.hpp"
#include "tests/support/files.hpp"
#include "tests/support/streams.hpp"
#include "tests/support/writers.hpp"

#include <sys/stat.h>

#include <random>

namespace ozma::test {
namespace {

const InputSettings kilohertz_bytes{.files = {}, .format = Format::rs8, .sample_rate_hz = 1000};

// The clock stands still, so the pipe is a replay whatever the machine's load.
void check_pipe_equals_file(const std::string& bytes, InputSettings settings, std::uint64_t ring_samples,
                            std::size_t longest_piece = 100'000) {
    const Scratch scratch;
    settings.files = {scratch.write("recording.bin", bytes)};
    const auto file = open_recording(settings);
    const HandClock clock;
    const Feeder feeder(bytes, longest_piece);
    const auto input = open_live(settings, feeder.path(), clock.reader());
    check_same_kind(input->info(), file->info);
    CHECK(input->info().format == file->info.format);
    CHECK(input->info().bits() == file->info.bits());
    CHECK(input->info().corrections == file->info.corrections);
    CHECK((!file->info.start_time || input->info().start_time == file->info.start_time));
    const Contents found = drain(*input, ring_samples);
    const Contents wanted = contents_of(*file);
    REQUIRE(found.bytes.front().size() == wanted.bytes.front().size());
    CHECK(found.gaps == wanted.gaps);
    REQUIRE((found == wanted));
}

std::string noise_words(std::size_t count, double mean, double deviation, std::size_t word_bytes) {
    std::mt19937 random(1);
    std::normal_distribution<double> noise(mean, deviation);
    std::string bytes;
    for (std::size_t i = 0; i < count; ++i)
        bytes += bytes_of(std::lround(noise(random))).substr(0, word_bytes);
    return bytes;
}

TEST_CASE("a pipe gives the samples of the same file, in every format that can stream") {
    const Format format =
        GENERATE(Format::cu8, Format::cs16, Format::cf32, Format::cs1, Format::ru8, Format::rf32, Format::wav,
                 Format::dada, Format::fil, Format::tim, Format::guppi, Format::vdif, Format::mark5b);
    for (unsigned seed = 0; seed < 24; ++seed) {
        INFO(name_of(formats(), format) << ", seed " << seed);
        Example example = random_example(format, seed);
        if (seed % 2 == 1) {
            example.settings.center_frequency_hz = 1.4e9;
            example.settings.start_time = HandClock::start;
        }
        check_pipe_equals_file(example.bytes, example.settings, 64);
    }
}

TEST_CASE("a long pipe keeps to what its start settled, and loses nothing in a small ring") {
    constexpr std::size_t bytes = 3'000'000;
    SECTION("bare samples that end within one") {
        check_pipe_equals_file(random_bytes(bytes + 3), {.files = {}, .format = Format::cs16, .sample_rate_hz = 1e4},
                               4096);
    }
    SECTION("a filterbank of signed values that does not say so") {
        check_pipe_equals_file(fil_header({{"nchans", 100}, {"nbits", 8}}) + noise_words(bytes, 0, 10, 1), {}, 512);
    }
    SECTION("spectra that end within a byte") {
        check_pipe_equals_file(fil_header({{"nchans", 67}, {"nbits", 1}}) + random_bytes(bytes / 2), {}, 4096);
    }
    SECTION("heaps of DADA") {
        check_pipe_equals_file(
            dada_file(random_bytes(bytes), {{"INSTRUMENT", "MKBF"}, {"NCHAN", "3"}, {"NPOL", "2"}, {"NDIM", "2"}}), {},
            1000);
    }
    SECTION("one signal in both channels of a WAV") {
        std::string stereo;
        for (const char byte : noise_words(bytes / 2, 128, 20, 1))
            stereo.append(2, byte);
        check_pipe_equals_file(wav_file(wav_format(2, 8, 8000) + wav_chunk("data", stereo)), {}, 8000);
    }
    SECTION("a WAV whose writer could not state its length") {
        const std::uint32_t stated = GENERATE(0U, 0xFFFFFFFFU, 0x7FFFF000U, 600'000U);
        check_pipe_equals_file("RIFF" + bytes_of(stated) + "WAVE" + wav_format(2, 24, 48000) + "data" +
                                   bytes_of(stated) + random_bytes(bytes),
                               {}, 8000);
    }
    SECTION("a WAV of many chunks") {
        std::string chunks = wav_format(2, 16, 12000);
        for (unsigned i = 0; i < 300; ++i)
            chunks += wav_chunk("JUNK", "odd") + wav_chunk("data", random_bytes(2048, i));
        check_pipe_equals_file(wav_file(chunks + wav_chunk("LIST", "INFO")), {}, 8000, 3000);
    }
}

TEST_CASE("a long pipe of GUPPI RAW has the file's overlaps, padding and lost blocks") {
    const int padding = GENERATE(0, 1, 2, 3); // none; after each block; none needed; after an aligned header
    std::string bytes;
    for (unsigned block = 0; block < 120; ++block) {
        Keys cards{{"OBSNCHAN", "3"}, {"OVERLAP", "16"}, {"PKTIDX", std::to_string(40 + 8 * block)}};
        if (padding > 0)
            cards["DIRECTIO"] = "1";
        for (int i = 0; i < (padding > 1 ? 24 : 0); ++i) // which make the header a multiple of 512 bytes
            cards["SPARE" + std::to_string(i)] = "0";
        std::string text = guppi_block(random_bytes(6000, block), cards);
        if (padding == 1)
            text.resize((text.size() + 511) / 512 * 512);
        if (padding == 3)
            text.insert(2560, 512, '\0');
        bytes += block == 70 || block == 71 ? "" : text;
    }
    check_pipe_equals_file(bytes + bytes.substr(0, 4000), {}, 800, 20'000);
}

TEST_CASE("a long pipe of VDIF or Mark5B has the file's rate, order and gaps") {
    std::string bytes;
    SECTION("VDIF") {
        for (std::uint32_t i = 0; i < 3000; ++i) {
            const std::uint32_t set = (i ^ 4) / 2; // out of order
            const VdifFrame frame{.second = 7 + set / 400,
                                  .number = set % 400,
                                  .thread = i % 2,
                                  .payload = random_bytes(1000, i),
                                  .invalid = i == 2100};
            const bool is_lost = i == 2003 || (i >= 2400 && i < 2800);
            bytes += is_lost ? "" : frame.bytes() + (i == 2200 ? frame.bytes() : "");
        }
        check_pipe_equals_file(bytes, {}, 8000);
    }
    SECTION("Mark5B") {
        for (unsigned i = 0; i < 200; ++i)
            bytes +=
                mark5b_frame(56821, 100 + i / 50, i % 50, random_bytes(10000, i)).substr(0, i == 150 ? 7000 : 10016);
        check_pipe_equals_file(bytes.substr(123), {.files = {}, .channel_count = 4, .bits = 2}, 80'000, 3'000'000);
    }
}

TEST_CASE("a pipe of VDIF fails if its frames outnumber the rate") {
    std::string bytes;
    for (std::uint32_t i = 0; i < 5000; ++i)
        bytes += VdifFrame{.second = i / 1000, .number = i % 1000, .payload = random_bytes(2000, i)}.bytes();
    const Scratch scratch;
    const auto input = open_live({.files = {}, .sample_rate_hz = 1.8e6}, scratch.write("a.vdif", bytes));
    input->start(20'000'000);
    CHECK_CONTAINS(await(*input, 20'000'000).failure.value_or(""), "more than the 900 frames a second");
}

TEST_CASE("a file is a replay, which waits for release and ends when it is stopped") {
    const Scratch scratch;
    const std::string bytes = random_bytes(9'000'000);
    const auto input = open_live(kilohertz_bytes, scratch.write("a.bin", bytes));
    CHECK(input->is_replay());
    input->start(8000);
    input->release(6'000'000);
    CHECK(await(*input, 6'008'000).samples.end == 6'008'000);
    const auto window = input->window({6'000'000, 6'008'000});
    CHECK((contents_of(*window).bytes.at(0) == bytes.substr(6'000'000, 8000)));
    CHECK(seconds_between(*input->info().start_time, *window->info.start_time) == 6000);
    input->stop();
    const LiveInput::Arrived arrived = await(*input, bytes.size());
    CHECK(arrived.samples.end == 6'008'000);
    CHECK(!arrived.failure);
}

// A pipe of 1000 samples a second, whose first 500 have come when the clock says 0.5 s.
struct SlowPipe {
    SlowPipe() {
        feeder.write(random_bytes(500));
        // The first reading is that of those samples' arrival. The next lets the wait for more end.
        const auto reader = [this, read = clock.reader()] {
            Instant now = read();
            now.steady_s -= readings++ == 0 ? 0.5 : 0;
            return now;
        };
        clock.set(0.5);
        input = open_live(kilohertz_bytes, feeder.path(), reader);
        input->start(2000);
        await(*input, 500);
    }

    void send(double at_s, std::size_t samples) {
        clock.set(at_s);
        feeder.write(random_bytes(samples));
    }

    std::atomic<unsigned> readings = 0;
    HandClock clock;
    Feeder feeder;
    std::unique_ptr<LiveInput> input;
};

TEST_CASE("a real-time pipe delivers each sample as it comes, and never waits") {
    SlowPipe pipe;
    CHECK(pipe.input->info().start_time == HandClock::start);
    for (std::uint64_t end = 1000; end <= 12'000; end += 500) {
        pipe.send(to_double(end) / 1000, 500);
        REQUIRE(await(*pipe.input, end).samples.end == end);
    }
    CHECK(!pipe.input->is_replay());
    CHECK(await(*pipe.input, 0).samples.first == 10'000);
    CHECK(contents_of(*pipe.input->window({9'000, 11'000})).gaps.at(0).at(0).second == 1000);
    CHECK(pipe.input->faults() == StreamFaults{});

    pipe.send(12.1, 100);
    pipe.input->stop();
    const LiveInput::Arrived arrived = await(*pipe.input, 20'000);
    CHECK(arrived.samples.end == 12'100);
    CHECK(!arrived.failure);
}

TEST_CASE("a real-time pipe that stalls gets a counted gap, so that its times stay right") {
    SlowPipe pipe;
    const unsigned readings = pipe.readings;
    pipe.send(4, 500);
    while (pipe.readings < readings + 2) // on arrival, and to judge the stall
        std::this_thread::yield();
    pipe.send(4.5, 500);
    CHECK(await(*pipe.input, 4500).samples.end == 4500);
    CHECK(pipe.input->faults() == StreamFaults{.lost_samples = 3000, .overflows = 1});
    const auto gaps = contents_of(*pipe.input->window({0, 4500})).gaps.at(0);
    CHECK((gaps == decltype(gaps){{500, 3500}}));
    CHECK(seconds_between(HandClock::start, *pipe.input->window({4000, 4500})->info.start_time) == Approx(4));
}

TEST_CASE("a named pipe with no writer can be stopped") {
    const Scratch scratch;
    REQUIRE(mkfifo((scratch / "fifo").c_str(), 0600) == 0);
    int asked = 0;
    CHECK(!LiveInput::open({.files = {scratch / "fifo"}}, {}, [&] { return ++asked > 2; }));
}

TEST_CASE("a pipe that is empty, holds text or cannot stream is refused") {
    const auto opening = [](const std::string& bytes, const InputSettings& settings = {}) {
        const HandClock clock;
        const Feeder feeder(bytes, 100'000);
        return open_live(settings, feeder.path(), clock.reader());
    };
    CHECK_REFUSED(opening(""), "is empty");
    CHECK_REFUSED(opening("No supported devices found.\n"), "holds text, not samples: 'No supported devices found.'");
    CHECK_REFUSED(opening("usb_open error -3\n", kilohertz_bytes), "holds text");
    CHECK_REFUSED(opening(random_bytes(5'000'000)), "give --format");
    CHECK_REFUSED(opening(random_bytes(1000), {.files = {}, .format = Format::cu8}), "give --sample-rate");
    CHECK_REFUSED(opening("\x89HDF\r\n\x1a\n" + random_bytes(1'000'000)), "cannot be read as a stream");
    CHECK_REFUSED(opening(random_example(Format::psrfits, 1).bytes), "cannot be read as a stream");
    CHECK_REFUSED(opening(random_example(Format::sigmf, 1).bytes), "cannot be read as a stream");
    CHECK_REFUSED(opening(fil_header({{"nchans", 64}})), "ends before its first samples");
    CHECK_REFUSED(opening(guppi_block(random_bytes(300'000), {{"BLOCSIZE", "100000000000"}})), "over 4 GiB");
    CHECK_REFUSED(open_live({}, "/nonexistent/pipe"), "cannot be read");
    CHECK_REFUSED(open_live({}, "-", read_system_clock, {.gain_db = 20}), "is no radio");
}

} // namespace
} // namespace ozma::test
