#pragma once

#include "pipeline/input/live/descriptor.hpp"

#include <sys/socket.h>

#include <span>
#include <string>
#include <vector>

namespace ozma {

struct UdpAddress {
    sockaddr_storage storage{};
    socklen_t bytes = 0;

    [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
};

/// From udp://ADDRESS:PORT, with the address in numbers. Throws InputError.
UdpAddress parse_udp_address(const std::string& name);

/// Receives at one address, many datagrams in a call.
class UdpSocket {
public:
    /// What it asks the system to buffer: a quarter of a second at 8 Gbit/s.
    static constexpr int wanted_buffer_bytes = 256 << 20;

    /// Throws InputError.
    explicit UdpSocket(const std::string& name) : UdpSocket(name, parse_udp_address(name)) {}

    /// Datagrams over this size come empty.
    void expect(std::size_t longest_bytes);
    /// Those that have come, which last until the next call. With `waits`, it waits a moment for the first.
    std::span<const std::span<const std::byte>> receive(bool waits);

    [[nodiscard]] bool was_full() const { return datagrams_.size() == messages_.size(); }
    /// That the system gave.
    [[nodiscard]] std::size_t buffer_bytes() const;
    [[nodiscard]] const std::string& name() const { return name_; }

private:
    UdpSocket(std::string name, const UdpAddress& address);

    std::string name_;
    Descriptor descriptor_;
    std::vector<std::byte> bytes_;
    std::vector<iovec> places_;
    std::vector<mmsghdr> messages_;
    std::vector<std::span<const std::byte>> datagrams_;
};

} // namespace ozma
