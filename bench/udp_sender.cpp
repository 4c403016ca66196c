// Sends noise as VDIF over UDP to a port of 127.0.0.1, in real time, to measure `ozma watch udp://127.0.0.1:PORT`.
// The headers state the rate and the true time. It needs no library:
//
//     c++ -O2 -std=c++20 bench/udp_sender.cpp -o udp_sender
#include <netinet/in.h>
#include <netinet/udp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <thread>
#include <vector>

namespace {

constexpr std::uint32_t payload_bytes = 8000;

struct Sending {
    std::uint32_t threads = 0; // VDIF's
    std::uint32_t bits = 0;    // 8 for complex samples, or 2 for real ones
    std::uint32_t frames_per_second = 0;
};

// Each frame takes its samples from a random place in these, so that the stream has no period.
std::vector<std::uint8_t> noise_codes(std::uint32_t bits, std::mt19937& random) {
    std::normal_distribution<float> noise;
    std::vector<std::uint8_t> bytes(std::size_t{16} << 20);
    for (std::uint8_t& byte : bytes)
        for (std::uint32_t shift = 0; shift < 8; shift += bits) {
            const float code = bits == 8 ? std::clamp(128 + 30 * noise(random), 0.0F, 255.0F)
                                         : std::clamp(2 + noise(random), 0.0F, 3.0F);
            byte = static_cast<std::uint8_t>(byte | static_cast<unsigned>(code) << shift);
        }
    return bytes;
}

// VTP's sequence number, and a header of extended version 1. Seconds count from 2020.
using PacketStart = std::array<std::uint32_t, 10>;

PacketStart packet_start(const Sending& sending, std::uint64_t index, std::uint32_t first_second) {
    const std::uint64_t set = index / sending.threads;
    const std::uint32_t band_khz = sending.frames_per_second * (4 * payload_bytes / sending.bits / 1000);
    return {static_cast<std::uint32_t>(index),
            static_cast<std::uint32_t>(index >> 32),
            first_second + static_cast<std::uint32_t>(set / sending.frames_per_second),
            40U << 24 | static_cast<std::uint32_t>(set % sending.frames_per_second),
            (32 + payload_bytes) / 8,
            (sending.bits == 8 ? 1U << 31 : 0) | (sending.bits - 1) << 26 |
                static_cast<std::uint32_t>(index % sending.threads) << 16,
            1U << 24 | band_khz,
            0xACABFEED};
}

int send_noise(const Sending& sending, sockaddr_in target, double duration_s) {
    using namespace std::chrono;
    constexpr std::size_t batch = 8; // packets that the system cuts from one call's bytes, which must be under 64 KiB
    constexpr int packet_bytes = sizeof(PacketStart) + payload_bytes;
    std::mt19937 random;
    std::vector<std::uint8_t> noise = noise_codes(sending.bits, random);
    const int descriptor = socket(AF_INET, SOCK_DGRAM, 0);
    setsockopt(descriptor, SOL_UDP, UDP_SEGMENT, &packet_bytes, sizeof packet_bytes);
    const double packets_per_s = 1.0 * sending.frames_per_second * sending.threads;
    const auto packets = static_cast<std::uint64_t>(duration_s * sending.frames_per_second) * sending.threads;
    const auto start = ceil<seconds>(system_clock::now());
    const auto first_second = static_cast<std::uint32_t>((start - sys_days(2020y / 1 / 1)).count());
    const auto elapsed_s = [&] { return duration<double>(system_clock::now() - start).count(); };

    std::array<PacketStart, batch> starts{};
    std::array<iovec, 2 * batch> pieces{};
    msghdr message{};
    message.msg_name = &target;
    message.msg_namelen = sizeof target;
    message.msg_iov = pieces.data();
    double worst_delay_s = 0;
    for (std::uint64_t sent = 0; sent < packets;) {
        const auto count = std::min({batch, packets - sent, static_cast<std::uint64_t>(packets_per_s / 1000) + 1});
        const double delay_s = elapsed_s() - static_cast<double>(sent + count) / packets_per_s;
        worst_delay_s = std::max(worst_delay_s, delay_s);
        std::this_thread::sleep_for(duration<double>(-delay_s));
        for (std::size_t i = 0; i < count; ++i) {
            starts[i] = packet_start(sending, sent + i, first_second);
            pieces[2 * i] = {starts[i].data(), sizeof starts[i]};
            pieces[2 * i + 1] = {&noise[random() % (noise.size() - payload_bytes)], payload_bytes};
        }
        message.msg_iovlen = 2 * count;
        if (sendmsg(descriptor, &message, 0) < 0) {
            std::perror("cannot send");
            return 1;
        }
        sent += count;
    }
    std::printf("%.0f frames in %.3f s: %.3f Gbit/s of samples, at worst %.1f ms late\n", static_cast<double>(packets),
                elapsed_s(), 8e-9 * payload_bytes * static_cast<double>(packets) / elapsed_s(), 1e3 * worst_delay_s);
    return 0;
}

} // namespace

int main(int count, char** words) {
    const auto number = [&](int index, double usual) { return index < count ? std::atof(words[index]) : usual; };
    const double port = number(1, 0);
    const double threads = std::floor(number(4, 4));
    const double bits = number(5, 8);
    const double frames_per_second = std::round(number(2, 0) * 1e9 / (8 * payload_bytes * threads));
    if (!(port >= 1 && port <= 65535 && threads >= 1 && threads <= 1024 && (bits == 2 || bits == 8) &&
          frames_per_second >= 1 && frames_per_second <= 500'000 && number(3, 0) > 0)) {
        std::fputs("usage: ozma-udp-sender PORT GBIT_PER_S SECONDS [THREADS, 4] [BITS, 8 complex or 2 real]\n", stderr);
        return 2;
    }
    sockaddr_in target{};
    target.sin_family = AF_INET;
    target.sin_port = htons(static_cast<std::uint16_t>(port));
    target.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return send_noise({static_cast<std::uint32_t>(threads), static_cast<std::uint32_t>(bits),
                       static_cast<std::uint32_t>(frames_per_second)},
                      target, number(3, 0));
}
