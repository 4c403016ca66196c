// What Ctrl-C, and the other signals that ask a program to end, do to unfinished files.
#pragma once

#include <filesystem>
#include <functional>
#include <list>
#include <mutex>

namespace ozma {

/// From now on, such a signal does every OnInterrupt before it ends the program. Call it before any thread starts.
void clean_up_on_interrupts();

/// Whether that has been called. If not, as in the library, nothing else here has any effect on signals.
bool are_interrupts_handled();

/// An interrupt waits until this is released. A thread may hold it more than once.
[[nodiscard]] std::unique_lock<std::recursive_mutex> hold_interrupts();

/// While this lasts, its action is done before an interrupt ends the program. The newest goes first.
class OnInterrupt {
public:
    explicit OnInterrupt(std::function<void()> action);
    OnInterrupt(const OnInterrupt&) = delete;
    OnInterrupt& operator=(const OnInterrupt&) = delete;
    ~OnInterrupt();

private:
    std::list<std::function<void()>>::iterator place_;
};

/// A file or an empty folder that is removed when this object goes, or the program is interrupted.
class Leftover {
public:
    explicit Leftover(std::filesystem::path path);
    Leftover(const Leftover&) = delete;
    Leftover& operator=(const Leftover&) = delete;
    ~Leftover() { remove(); }

    [[nodiscard]] const std::filesystem::path& path() const { return path_; }

private:
    void remove() const;

    std::filesystem::path path_;
    OnInterrupt on_interrupt_;
};

/// While this lasts, the first Ctrl-C is only noted, and the program goes on. Interrupts must be handled.
class CaughtCtrlC {
public:
    enum class Signals : std::uint8_t { ctrl_c, all };

    explicit CaughtCtrlC(Signals signals = Signals::ctrl_c);
    CaughtCtrlC(const CaughtCtrlC&) = delete;
    CaughtCtrlC& operator=(const CaughtCtrlC&) = delete;
    ~CaughtCtrlC();

    [[nodiscard]] static bool has_come();
};

} // namespace ozma
