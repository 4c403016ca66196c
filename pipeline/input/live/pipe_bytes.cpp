#include "pipeline/input/live/pipe_bytes.hpp"

#include "pipeline/core/error.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstring>
#include <thread>

namespace ozma {
namespace {

constexpr std::size_t pipe_read_bytes = std::size_t{1} << 20; // the largest pipe that Linux gives any user

} // namespace

PipeBytes::PipeBytes(const std::filesystem::path& path, ReadClock clock)
    : name_(path == "-" ? "standard input" : path), clock_(std::move(clock)),
      descriptor_(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                              : open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY)) {
    struct stat status {};
    if (!descriptor_.is_open() || fstat(descriptor_.number(), &status) != 0)
        throw InputError(name_, "cannot be read: " + system_failure()).about("input");
    if (S_ISDIR(status.st_mode))
        throw InputError(name_, "is a folder; name a pipe or a file in it").about("input");
    if (isatty(descriptor_.number()) != 0)
        throw InputError(name_, "is a terminal; pipe samples into it, or name another source");
    is_file_ = S_ISREG(status.st_mode);
    fcntl(descriptor_.number(), F_SETPIPE_SZ, static_cast<int>(pipe_read_bytes)); // a smaller one works too
}

void PipeBytes::check_can_hold(std::uint64_t bytes) const {
    if (bytes > most_held_bytes)
        throw InputError(name_, "claims a block of over 4 GiB, which a stream cannot have; its header is damaged");
}

void PipeBytes::make_room() {
    if (first_ >= end_ - first_ && first_ > 0) {
        std::memmove(buffer_.data(), held().data(), held().size());
        end_ -= std::exchange(first_, 0);
    }
    buffer_.resize(std::max(buffer_.size(), end_ + pipe_read_bytes));
}

bool PipeBytes::read_more(bool is_stopped) {
    using namespace std::chrono_literals;
    constexpr ssize_t trickle_bytes = 16384;
    // The program that feeds the pipe has usually been stopped too, and is given a moment to write what it holds.
    if (is_stopped && !deadline_s_)
        deadline_s_ = read_system_clock().steady_s + 0.5;
    if (has_ended_ || (is_stopped && is_file_)) {
        has_ended_ = true;
        return false;
    }
    has_ended_ = deadline_s_ && read_system_clock().steady_s >= *deadline_s_; // after this last read
    if (std::exchange(is_trickling_, false)) // waking for each small write would take several percent of a core
        std::this_thread::sleep_for(2ms);
    if (!descriptor_.becomes_readable())
        return false;

    make_room();
    const ssize_t count = read(descriptor_.number(), &buffer_[end_], pipe_read_bytes);
    if (count < 0 && errno != EINTR && errno != EAGAIN)
        throw InputError(name_, "cannot be read: " + system_failure());
    has_ended_ = has_ended_ || count == 0;
    if (count <= 0)
        return false;
    end_ += static_cast<std::size_t>(count);
    is_trickling_ = count < trickle_bytes;
    last_arrival_ = clock_();
    first_arrival_ = first_arrival();
    return true;
}

} // namespace ozma
