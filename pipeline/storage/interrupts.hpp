// What Ctrl-C, and the other signals that ask a program to end, do to unfinished files.
#pragma once

#include <filesystem>
#include <mutex>

namespace ozma {

/// From now on, such a signal removes every Leftover before it ends the program. Call it before any thread starts.
void clean_up_on_interrupts();

/// An interrupt waits until this is released. A thread may hold it more than once.
[[nodiscard]] std::unique_lock<std::recursive_mutex> hold_interrupts();

/// A file or an empty folder that is removed when this object goes, or the program is interrupted.
class Leftover {
public:
    explicit Leftover(std::filesystem::path path);
    Leftover(const Leftover&) = delete;
    Leftover& operator=(const Leftover&) = delete;
    ~Leftover();

    [[nodiscard]] const std::filesystem::path& path() const { return path_; }

private:
    std::filesystem::path path_;
};

} // namespace ozma
