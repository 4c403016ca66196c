#include "tests/support/streams.hpp"

#include "pipeline/input/live/udp_socket.hpp"
#include "tests/support/catch.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/ioctl.h>

#include <fstream>
#include <iostream>
#include <random>
#include <sstream>

namespace ozma::test {
namespace {

// On 127.0.0.1, where the receiver does not listen.
unsigned reserve_port(const Descriptor& reservation) {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address;
    REQUIRE(bind(reservation.number(), reinterpret_cast<sockaddr*>(&address), size) == 0);
    REQUIRE(getsockname(reservation.number(), reinterpret_cast<sockaddr*>(&address), &size) == 0);
    return ntohs(address.sin_port);
}

// The system's table has a line for each socket: its address and its peer's, its state, and its two queues.
bool is_bound_and_empty(bool is_ipv6, unsigned port) {
    const std::string wanted = fmt::format("{}:{:04X}", is_ipv6 ? "01000000" : "0200007F", port);
    std::ifstream table(is_ipv6 ? "/proc/net/udp6" : "/proc/net/udp");
    for (std::string line; std::getline(table, line);) {
        std::array<std::string, 5> words;
        std::istringstream(line) >> words[0] >> words[1] >> words[2] >> words[3] >> words[4];
        if (words[1].ends_with(wanted))
            return words[4].ends_with(":00000000");
    }
    return false;
}

} // namespace

void Contents::append(const Recording& recording) {
    const RecordingInfo& info = recording.info;
    bytes.resize(info.channel_groups);
    gaps.resize(info.channel_groups);
    for (std::size_t group = 0; group < info.channel_groups && info.samples > 0; ++group) {
        std::string more(info.group_bytes(info.samples), 'x');
        std::vector<Gap> lost = recording.read({0, {group}, {std::as_writable_bytes(std::span(more))}});
        std::ranges::sort(lost, {}, &Gap::begin);
        const std::size_t offset = bytes[group].size();
        for (const Gap& gap : lost) {
            std::fill_n(&more[gap.begin], gap.end - gap.begin, '\0');
            if (gaps[group].empty() || gaps[group].back().second < offset + gap.begin)
                gaps[group].emplace_back(offset + gap.begin, 0);
            gaps[group].back().second = offset + gap.end;
        }
        bytes[group] += more;
    }
}

Contents contents_of(const Recording& recording) {
    Contents contents;
    contents.append(recording);
    return contents;
}

void check_same_kind(const RecordingInfo& found, const RecordingInfo& wanted) {
    const auto shape = [](const RecordingInfo& info) {
        return std::vector{info.channel_groups, info.group_channels, info.polarizations, info.antennas,
                           info.step_bits()};
    };
    const auto band = [](const RecordingInfo& info) {
        return std::tie(info.center_frequency_hz, info.channel_step_hz, info.channel_frequencies_hz, info.sidebands,
                        info.swap_iq, info.real_band_from_center);
    };
    CHECK(shape(found) == shape(wanted));
    CHECK((found.sample_format == wanted.sample_format));
    CHECK(found.sample_rate_hz == wanted.sample_rate_hz);
    CHECK((band(found) == band(wanted)));
    CHECK(found.source.name == wanted.source.name);
}

ReadClock HandClock::reader() const {
    return [this] {
        const double seconds = seconds_;
        return Instant{seconds, time_after(start, seconds).value()};
    };
}

std::unique_ptr<LiveInput> open_live(InputSettings settings, const std::filesystem::path& source,
                                     const ReadClock& clock, const RadioSettings& radio) {
    settings.files = {source};
    const double deadline_s = read_system_clock().steady_s + 120;
    auto input = LiveInput::open(
        settings, radio, [&] { return read_system_clock().steady_s > deadline_s; }, clock);
    if (!input)
        throw std::runtime_error("the source never showed its samples");
    return input;
}

LiveInput::Arrived await(LiveInput& input, std::uint64_t end) {
    LiveInput::Arrived arrived = input.wait_for(end, std::chrono::minutes(2));
    REQUIRE((arrived.has_ended || arrived.samples.end >= end));
    return arrived;
}

Contents drain(LiveInput& input, std::uint64_t ring_samples) {
    input.start(ring_samples);
    Contents contents;
    for (std::uint64_t done = 0;; done += ring_samples) {
        const LiveInput::Arrived arrived = await(input, done + ring_samples);
        contents.append(*input.window({done, std::min(arrived.samples.end, done + ring_samples)}));
        input.release(done + ring_samples);
        if (arrived.has_ended && arrived.samples.end <= done + ring_samples) {
            CHECK(arrived.failure.value_or("no failure") == "no failure");
            return contents;
        }
    }
}

Feeder::Feeder() {
    std::array<int, 2> ends{};
    REQUIRE(pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) == 0);
    output_.emplace(ends[0]);
    input_.emplace(ends[1]);
}

Feeder::Feeder(std::string bytes, std::size_t longest_piece) : Feeder() {
    writer_ = std::jthread([this, all = std::move(bytes), longest_piece](const std::stop_token& stop) {
        std::minstd_rand random;
        for (std::size_t done = 0, size = 0; done < all.size(); done += size) {
            size = 1 + random() % longest_piece;
            write(std::string_view(all).substr(done, size), stop);
        }
        close();
    });
}

std::filesystem::path Feeder::path() const {
    return "/proc/self/fd/" + std::to_string(output_->number());
}

void Feeder::write(std::string_view bytes, const std::stop_token& stop) const {
    while (!bytes.empty() && !stop.stop_requested())
        if (pollfd request{input_->number(), POLLOUT, 0}; poll(&request, 1, 20) > 0)
            bytes.remove_prefix(
                static_cast<std::size_t>(std::max<ssize_t>(::write(input_->number(), bytes.data(), bytes.size()), 0)));
}

void Feeder::wait_until_read() const {
    for (int unread = 0; ioctl(output_->number(), FIONREAD, &unread) == 0 && unread > 0;)
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

UdpFeeder::UdpFeeder(const std::string& host)
    : reservation_(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)), port_(reserve_port(reservation_)),
      address_(fmt::format("udp://{}:{}", host, port_)),
      socket_(socket(parse_udp_address(address_).storage.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0)) {}

void UdpFeeder::wait_until_read() const {
    const double deadline_s = read_system_clock().steady_s + 120;
    while (!is_bound_and_empty(address_.find('[') != std::string::npos, port_)) {
        if (read_system_clock().steady_s > deadline_s)
            throw std::runtime_error("nothing reads " + address_);
        std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
}

void UdpFeeder::send(std::span<const std::string> datagrams) const {
    constexpr std::size_t safe_bytes = 100'000; // half of Linux's usual buffer
    const UdpAddress target = parse_udp_address(address_);
    std::size_t unread = safe_bytes;
    for (const std::string& datagram : datagrams) {
        if (unread >= safe_bytes) {
            wait_until_read();
            unread = 0;
        }
        unread += 2 * datagram.size() + 1024; // with the system's overhead
        if (sendto(socket_.number(), datagram.data(), datagram.size(), 0, target.get(), target.bytes) < 0)
            throw std::runtime_error("cannot send to " + address_);
    }
}

std::string test_radio([[maybe_unused]] const std::filesystem::path& file,
                       [[maybe_unused]] const std::string& arguments) {
#ifdef OZMA_TEST_RADIO
    setenv("SOAPY_SDR_PLUGIN_PATH", OZMA_TEST_RADIO, 1);
    return "soapy:driver=ozma_test,file=" + file.string() + (arguments.empty() ? "" : ",") + arguments;
#else
    std::cout << "SKIPPED: built without SoapySDR\n";
    return {};
#endif
}

} // namespace ozma::test
