#include "pipeline/input/live/udp_socket.hpp"

#include "pipeline/core/error.hpp"
#include "pipeline/core/number.hpp"

#include <netdb.h>
#include <netinet/in.h>

#include <cstring>

namespace ozma {
namespace {

bool is_multicast(const UdpAddress& address) {
    if (address.storage.ss_family == AF_INET6)
        return IN6_IS_ADDR_MULTICAST(&reinterpret_cast<const sockaddr_in6*>(address.get())->sin6_addr);
    return IN_MULTICAST(ntohl(reinterpret_cast<const sockaddr_in*>(address.get())->sin_addr.s_addr));
}

} // namespace

UdpAddress parse_udp_address(const std::string& name) {
    const std::string rest = name.substr(std::min(name.size(), std::string_view("udp://").size()));
    const std::size_t colon = std::min(rest.rfind(':'), rest.size());
    const std::string port = rest.substr(std::min(colon + 1, rest.size()));
    const bool is_bracketed = rest.starts_with('[') && colon > 1 && rest[colon - 1] == ']';
    const std::string host = is_bracketed ? rest.substr(1, colon - 2) : rest.substr(0, colon);

    addrinfo hints{};
    hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
    hints.ai_family = is_bracketed ? AF_INET6 : AF_INET;
    hints.ai_socktype = SOCK_DGRAM;
    addrinfo* found = nullptr;
    if (!name.starts_with("udp://") || to_number<std::uint16_t>(port).value_or(0) == 0 ||
        getaddrinfo(host.c_str(), port.c_str(), &hints, &found) != 0)
        throw InputError(name, "is not udp://ADDRESS:PORT, such as udp://10.0.0.2:46227 or udp://[::1]:46227")
            .about("input");
    UdpAddress address{.bytes = found->ai_addrlen};
    std::memcpy(&address.storage, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    if (is_multicast(address))
        throw InputError(name, "is a multicast group, which Ozma does not join; send to an address of this machine")
            .about("input");
    return address;
}

UdpSocket::UdpSocket(std::string name, const UdpAddress& address)
    : name_(std::move(name)), descriptor_(socket(address.storage.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0)) {
    const auto set = [&](int level, int option, int value) {
        return setsockopt(descriptor_.number(), level, option, &value, sizeof value) == 0;
    };
    if (!descriptor_.is_open() || !set(SOL_SOCKET, SO_RCVBUF, wanted_buffer_bytes) ||
        (address.storage.ss_family == AF_INET6 && !set(IPPROTO_IPV6, IPV6_V6ONLY, 1)) ||
        bind(descriptor_.number(), address.get(), address.bytes) != 0)
        throw InputError(name_, "cannot receive there: " + system_failure() +
                                    "; name an address of this machine, and a free port")
            .about("input");
    set(SOL_SOCKET, SO_RCVBUFFORCE, wanted_buffer_bytes); // CAP_NET_ADMIN may go beyond net.core.rmem_max
    expect(65536);
}

void UdpSocket::expect(std::size_t longest_bytes) {
    constexpr std::size_t batch = 64;
    bytes_.resize(batch * longest_bytes);
    places_.resize(batch);
    messages_.assign(batch, {});
    for (std::size_t i = 0; i < batch; ++i) {
        places_[i] = {&bytes_[i * longest_bytes], longest_bytes};
        messages_[i].msg_hdr.msg_iov = &places_[i];
        messages_[i].msg_hdr.msg_iovlen = 1;
    }
}

std::span<const std::span<const std::byte>> UdpSocket::receive(bool waits) {
    const bool may_have_more = was_full() || !waits || descriptor_.becomes_readable();
    const int count = may_have_more ? recvmmsg(descriptor_.number(), messages_.data(),
                                               static_cast<unsigned>(messages_.size()), MSG_DONTWAIT, nullptr)
                                    : 0;
    if (count < 0 && errno != EAGAIN && errno != EINTR)
        throw InputError(name_, "cannot be read: " + system_failure());
    datagrams_.resize(static_cast<std::size_t>(std::max(count, 0)));
    for (std::size_t i = 0; i < datagrams_.size(); ++i)
        datagrams_[i] = {static_cast<const std::byte*>(places_[i].iov_base),
                         (messages_[i].msg_hdr.msg_flags & MSG_TRUNC) != 0 ? 0 : messages_[i].msg_len};
    return datagrams_;
}

// Linux reports twice the size, since it counts its own overhead.
std::size_t UdpSocket::buffer_bytes() const {
    int bytes = 0;
    socklen_t size = sizeof bytes;
    getsockopt(descriptor_.number(), SOL_SOCKET, SO_RCVBUF, &bytes, &size);
    return static_cast<std::size_t>(bytes) / 2;
}

} // namespace ozma
