#include "pipeline/core/number.hpp"
#include "pipeline/input/live/live_ring.hpp"
#include "pipeline/input/live/stream_clock.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/streams.hpp"

#include <random>

namespace ozma::test {
namespace {

RecordingInfo two_groups_of_bytes() {
    RecordingInfo info;
    info.sample_format = {.bits = 8, .complex = false};
    info.channel_groups = 2;
    info.sample_rate_hz = 1000;
    return info;
}

std::byte ring_byte(std::size_t group, std::uint64_t offset) {
    return static_cast<std::byte>(1 + (offset + 7 * group) % 251);
}

void write_next(LiveRing& ring, std::size_t samples) {
    std::vector<std::byte> bytes(samples);
    for (std::size_t group = 0; group < 2; ++group) {
        for (std::size_t i = 0; i < samples; ++i)
            bytes[i] = ring_byte(group, ring.end() + i);
        ring.write(group, ring.end(), bytes);
    }
    ring.publish(ring.end() + samples, false);
}

// How many bytes of the second group were there. The test stops if any is wrong.
std::size_t bytes_found(const LiveRing& ring, IndexRange range) {
    std::vector<std::byte> bytes(range.size());
    std::vector<std::byte> wanted(range.size());
    for (std::size_t i = 0; i < wanted.size(); ++i)
        wanted[i] = ring_byte(1, range.first + i);
    std::size_t found = range.size();
    for (const Gap& gap : ring.read(range.first, {0, {1}, {bytes}})) {
        std::ranges::fill(std::span(wanted).first(gap.end).subspan(gap.begin), std::byte{0});
        found -= gap.end - gap.begin;
    }
    REQUIRE((bytes == wanted));
    return found;
}

TEST_CASE("a live ring keeps what came before its start, and then only its size") {
    LiveRing ring(two_groups_of_bytes(), 0);
    write_next(ring, 300'000);
    ring.start(100'000);
    write_next(ring, 100'000);
    CHECK(bytes_found(ring, {0, 400'008}) == 400'000);
    CHECK(ring.wait_for(0, {}).backlog_end == 300'000);
    write_next(ring, 80'000);
    CHECK(ring.wait_for(0, {}).samples.first == 380'000);
    CHECK(bytes_found(ring, {0, 480'000}) == 100'000);
}

TEST_CASE("a read of a live ring that is being overwritten gives gaps, and never other samples") {
    LiveRing ring(two_groups_of_bytes(), 0);
    ring.start(70'000);
    const std::jthread writer([&](const std::stop_token& stop) {
        while (!stop.stop_requested())
            write_next(ring, 9'999);
    });
    std::size_t found = 0;
    for (std::uint64_t reads = 0, end = 0; reads < 200 || found == 0; ++reads) {
        const IndexRange held = ring.wait_for(end + 1, std::chrono::minutes(1)).samples;
        found += bytes_found(ring, held);
        end = held.end;
    }
}

TEST_CASE("a live ring passes over a long loss, and its record of short ones stays small") {
    LiveRing ring(two_groups_of_bytes(), 0);
    ring.start(100'000);
    constexpr std::uint64_t outage = std::uint64_t{1} << 50;
    for (std::size_t group = 0; group < 2; ++group)
        ring.lose(group, {0, outage});
    ring.publish(outage, false);
    write_next(ring, 1000);
    CHECK(ring.lost_samples() == outage);
    CHECK(bytes_found(ring, {outage - 5000, outage + 1000}) == 1000);

    for (std::size_t i = 0; i < 20'000; ++i)
        ring.lose(1, {ring.end() + 4 * i, ring.end() + 4 * i + 2});
    write_next(ring, 80'000);
    std::vector<std::byte> bytes(80'000);
    CHECK(ring.read(outage + 1000, {0, {1}, {bytes}}).size() < 1200);
    const std::size_t lost = 80'000 - bytes_found(ring, {outage + 1000, ring.end()});
    CHECK(lost >= 40'000);
    CHECK(ring.lost_samples() == outage + lost / 2);
}

Instant instant_at(double seconds) {
    return {seconds, time_after(HandClock::start, seconds).value()};
}

TEST_CASE("a stream's times follow the clock for weeks, though its crystal is 100 ppm off") {
    const double true_rate_hz = 2.4e6 * (1 + GENERATE(-100e-6, 100e-6));
    StreamClock clock(HandClock::start, 2.4e6);
    std::mt19937 random(1);
    std::exponential_distribution<double> delay_s(1 / 0.03);
    double worst_s = 0;
    double worst_change_s = 0;
    bool has_stalled = false;
    for (std::uint64_t end = 0; to_double(end) < 21 * 86400 * true_rate_hz;) {
        end += 2'400'000;
        const double true_s = to_double(end) / true_rate_hz;
        const UtcTime before = clock.time_of(end - 1000);
        const Instant arrival = instant_at(true_s + delay_s(random));
        has_stalled = has_stalled || clock.lost_in_stall(end, arrival) != 0U;
        clock.follow(end, arrival);
        worst_s = std::max(worst_s, std::abs(clock.lag_s(end, instant_at(true_s))));
        worst_change_s = std::max(worst_change_s, std::abs(seconds_between(before, clock.time_of(end - 1000))));
    }
    CHECK(worst_s < 0.02);
    CHECK(worst_change_s == 0);
    CHECK(!has_stalled);
}

TEST_CASE("a stream that is late loses samples only if it does not catch up") {
    StreamClock clock(HandClock::start, 1000);
    CHECK(clock.lost_in_stall(1000, instant_at(2)) == 0U);

    // Five seconds late, and then twice as fast as real time.
    for (std::uint64_t step = 0; step < 47; ++step)
        REQUIRE(!clock.lost_in_stall(2000 + 200 * step, instant_at(7 + 0.1 * to_double(step))));
    CHECK(clock.lost_in_stall(12000, instant_at(12)) == 0U);

    CHECK(!clock.lost_in_stall(13000, instant_at(20)));
    CHECK(!clock.lost_in_stall(13250, instant_at(20.25)));
    CHECK(clock.lost_in_stall(13500, instant_at(20.5)) == 7000U);
}

} // namespace
} // namespace ozma::test
