#pragma once

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

namespace ozma {

/// An open pipe, socket or file.
class Descriptor {
public:
    /// Negative if it could not be opened.
    explicit Descriptor(int number) : number_(number) {}
    Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
    Descriptor& operator=(Descriptor&&) = delete;
    ~Descriptor() {
        if (is_open())
            close(number_);
    }

    [[nodiscard]] bool is_open() const { return number_ >= 0; }
    [[nodiscard]] int number() const { return number_; }

    /// Whether a read would not block, after a wait that is too short for anyone to notice.
    [[nodiscard]] bool becomes_readable() const {
        constexpr int patience_ms = 50;
        pollfd request{number_, POLLIN, 0};
        return poll(&request, 1, patience_ms) > 0;
    }

private:
    int number_;
};

/// What the last call to the system failed with.
inline std::string system_failure() {
    return std::generic_category().message(errno);
}

} // namespace ozma
