#include "pipeline/input/live/udp_socket.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "tests/support/streams.hpp"
#include "tests/support/writers.hpp"

#include <fstream>
#include <future>

namespace ozma::test {
namespace {

using Datagrams = std::vector<std::string>;

// Two threads of 100 frames a second, each of 256 samples.
VdifFrame udp_frame(std::uint32_t set, std::uint32_t thread) {
    return {.second = 1000 + set / 100,
            .number = set % 100,
            .thread = thread,
            .payload = random_bytes(256, 2 * set + thread)};
}

Datagrams udp_sets(std::uint32_t first, std::uint32_t end) {
    Datagrams frames;
    for (std::uint32_t i = 2 * first; i < 2 * end; ++i)
        frames.push_back(udp_frame(i / 2, i % 2).bytes());
    return frames;
}

const InputSettings udp_rate{.files = {}, .sample_rate_hz = 25600};

// Its clock stands still, so no frame is given up because the machine is slow.
struct UdpStream {
    explicit UdpStream(const Datagrams& first, const InputSettings& settings = udp_rate,
                       const std::string& host = "127.0.0.2")
        : feeder(host) {
        auto sending = std::async(std::launch::async, [&] { feeder.send(first); });
        input = open_live(settings, feeder.address(), [this, read = clock.reader()] {
            const Instant now = read();
            ++readings;
            return now;
        });
        input->start(1 << 24);
        sending.get();
    }

    // Returns once the receiver has placed all that was sent, and has seen the new time.
    void set_clock(double seconds) {
        const auto let_it_loop = [&] {
            for (const unsigned before = readings; readings < before + 3;)
                std::this_thread::sleep_for(std::chrono::milliseconds(1));
        };
        feeder.wait_until_read();
        let_it_loop();
        clock.set(seconds);
        let_it_loop();
    }

    [[nodiscard]] Contents finish() const {
        feeder.wait_until_read();
        input->stop();
        const LiveInput::Arrived arrived = await(*input, std::uint64_t{1} << 60);
        CHECK(!arrived.failure);
        return contents_of(*input->window(arrived.samples));
    }

    std::atomic<unsigned> readings = 0;
    HandClock clock;
    UdpFeeder feeder;
    std::unique_ptr<LiveInput> input;
};

std::unique_ptr<Recording> as_vdif_file(const Datagrams& frames) {
    std::string bytes;
    for (const std::string& frame : frames)
        bytes += frame;
    return Scratch().open("a.vdif", bytes, udp_rate.sample_rate_hz);
}

bool has_ipv6_loopback() {
    std::ifstream addresses("/proc/net/if_inet6");
    return std::string(std::istreambuf_iterator<char>(addresses), {}).find(" lo") != std::string::npos;
}

TEST_CASE("VDIF over UDP gives the samples of the same file, with or without sequence numbers") {
    const std::string way = GENERATE("bare", "VTP", "32 bits", "IPv6", "no rate", "rate in the header");
    INFO(way);
    if (way == "IPv6" && !has_ipv6_loopback())
        return;
    Datagrams frames = udp_sets(30, 400);
    for (std::string& frame : frames)
        if (way == "rate in the header") // 16 kHz of band, and so 125 frames a second
            frame.replace(16, 4, bytes_of(1U << 24 | 16));
    Datagrams sent = frames;
    sent.insert(sent.begin(), udp_frame(29, 1).bytes().replace(16, 4, frames[0], 16, 4)); // its set began too early
    for (std::uint32_t i = 0; i < sent.size() && (way == "VTP" || way == "32 bits"); ++i)
        sent[i].insert(0, bytes_of(0xFFFFFF00U + i, way == "VTP" ? (i >= 256 ? 1U : 0U) : 0xDEADBEEFU));

    const bool is_told = way != "no rate" && way != "rate in the header";
    const UdpStream stream(sent, is_told ? udp_rate : InputSettings{}, way == "IPv6" ? "[::1]" : "127.0.0.2");
    const auto file = as_vdif_file(frames);
    file->info.sample_rate_hz = way == "rate in the header" ? 32000 : 25600;
    check_same_kind(stream.input->info(), file->info);
    CHECK(stream.input->info().start_time == file->info.start_time);
    CHECK((stream.finish() == contents_of(*file)));
    CHECK((way == "rate in the header" || stream.input->faults() == StreamFaults{}));
    CHECK(!stream.input->is_replay());
}

TEST_CASE("lost, invalid, late, repeated and foreign packets are counted, and keep the time axis") {
    Datagrams first = udp_sets(0, 100);
    const std::string other_station = udp_frame(120, 0).bytes().replace(12, 2, "XY");
    first.insert(first.begin(), {"hello", other_station, udp_frame(9'000'000, 0).bytes()});
    const UdpStream stream(first);

    Datagrams sent = udp_sets(100, 300);
    std::reverse(sent.begin() + 100, sent.begin() + 160);
    const std::string late = sent[21]; // of set 110
    VdifFrame invalid = udp_frame(130, 0);
    invalid.invalid = true;
    sent[60] = invalid.bytes();
    sent[21] = other_station;
    sent[40] = sent[39]; // set 120 is lost
    VdifFrame longer = udp_frame(200, 0);
    longer.payload += longer.payload;
    sent.insert(sent.begin() + 300, {late, sent[2], longer.bytes(), "", udp_frame(380, 1).bytes()});
    const Datagrams absurd = udp_sets(5'000'000, 5'000'020);
    sent.insert(sent.begin() + 350, absurd.begin(), absurd.end());
    stream.feeder.send(sent);

    Datagrams kept = udp_sets(0, 300);
    for (const int index : {260, 240, 221})
        kept.erase(kept.begin() + index);
    CHECK((stream.finish() == contents_of(*as_vdif_file(kept))));
    const StreamFaults faults = stream.input->faults();
    CHECK(faults.lost_samples == 3 * 256 / 2);
    CHECK(faults.lost_packets == 3);
    CHECK(faults.late_packets == 1);
    CHECK(faults.repeated_packets == 2);
    CHECK(faults.foreign_packets == 3 + 1 + 3 + absurd.size());
}

TEST_CASE("a missing packet holds a slow stream up only for a moment") {
    UdpStream stream(udp_sets(0, 100));
    stream.feeder.send(udp_sets(101, 104));
    stream.set_clock(0.2);
    CHECK(await(*stream.input, 0).samples.end == 100 * 256);
    stream.set_clock(0.4);
    CHECK(await(*stream.input, 104 * 256).samples.end == 104 * 256);
}

TEST_CASE("a sender that resumes after an outage is followed, with a gap") {
    UdpStream stream(udp_sets(0, 100));
    constexpr std::uint32_t later = 100 * 86400 * 200; // sets, which reach into the next half year
    Datagrams resumed;
    for (std::uint32_t i = 0; i < 200; ++i) {
        VdifFrame frame = udp_frame(later + i / 2, i % 2);
        frame.epoch += 1;
        frame.second -= 182 * 86400;
        resumed.push_back(frame.bytes());
    }
    stream.set_clock(later / 100.0);
    stream.feeder.send(resumed);
    constexpr std::uint64_t first = std::uint64_t{later} * 256;
    REQUIRE(await(*stream.input, first + 25600).samples.end == first + 25600);
    const auto window = stream.input->window({first, first + 25600});
    CHECK((contents_of(*window) == contents_of(*as_vdif_file(resumed))));
    CHECK(window->info.start_time == as_vdif_file(resumed)->info.start_time);
    CHECK(stream.input->faults() ==
          StreamFaults{.lost_samples = first - 25600, .lost_packets = 2 * (std::uint64_t{later} - 100)});
}

TEST_CASE("a sender whose clock is set forward is followed in the end, and one set back is a failure") {
    UdpStream stream(udp_sets(100'000, 100'100));
    const std::uint32_t first = GENERATE(0U, 200'000U);
    stream.feeder.send(udp_sets(first, first + 50));
    stream.set_clock(4);
    CHECK(await(*stream.input, 0).samples.end == 25600);
    stream.feeder.send(udp_sets(first + 50, first + (first == 0 ? 51 : 150)));
    const LiveInput::Arrived arrived = await(*stream.input, 100'150 * 256);
    CHECK_CONTAINS(arrived.failure.value_or("followed"), first == 0 ? "went back by 1000" : "followed");
}

TEST_CASE("a UDP address that is wrong or taken is refused, and waiting for a sender can be stopped") {
    for (const char* const name : {"udp://", "udp://:5000", "udp://127.0.0.1", "udp://127.0.0.1:0",
                                   "udp://127.0.0.1:70000", "udp://::1:5000", "udp://a.invalid:5000"})
        CHECK_REFUSED(parse_udp_address(name), "is not udp://ADDRESS:PORT");
    CHECK_REFUSED(parse_udp_address("udp://239.1.1.1:5000"), "multicast");
    const UdpFeeder taken("127.0.0.1");
    CHECK_REFUSED(open_live({}, taken.address()), "cannot receive there");
    const UdpFeeder feeder;
    CHECK_REFUSED(open_live({.files = {}, .format = Format::cs8}, feeder.address()), "takes only VDIF");
    int asked = 0;
    CHECK(!LiveInput::open({.files = {feeder.address()}}, {}, [&] { return ++asked > 2; }));
}

} // namespace
} // namespace ozma::test
