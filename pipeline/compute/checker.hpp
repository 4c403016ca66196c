// No device is trusted: the host repeats its work. This is the policy; what is compared, and with what tolerance,
// is each stage's own.
#pragma once

#include "pipeline/core/error.hpp"

#include <fmt/core.h>

#include <atomic>
#include <mutex>
#include <random>

namespace ozma {

enum class Checks : std::uint8_t {
    sampled, ///< the first call of each kind, and a sample of the rest
    all,     ///< every call, as --verify asks
};

/// Chooses which calls of a stage the host repeats, and which of their values. Threads may share it.
class Checker {
public:
    /// Counts the calls of one kind.
    using Calls = std::atomic<std::uint64_t>;

    explicit Checker(Checks checks) : checks_(checks) {}

    [[nodiscard]] bool checks_all() const { return checks_ == Checks::all; }

    /// Counts a call, and says whether to check it: the first, and every `interval`th after it.
    bool is_due(Calls& calls, std::uint64_t interval) const { return checks_all() || calls++ % interval == 0; }
    /// The same at random, for calls that come in a pattern, which a fixed interval might always miss.
    bool is_due_at_random(Calls& calls, std::uint64_t interval) { return calls++ == 0 || pick(interval) == 0; }

    /// A random index below `count`.
    std::size_t pick(std::size_t count) {
        const std::lock_guard lock(mutex_);
        return random_() % count;
    }

private:
    Checks checks_;
    std::mutex mutex_;
    std::minstd_rand random_;
};

/// `what` is such as "a bin's power".
[[noreturn]] inline void throw_mismatch(std::string_view what, double found, double expected) {
    throw MismatchError(fmt::format("{} is {:.7g} where the host has {:.7g}", what, found, expected));
}

/// Runs `test`, and says in any MismatchError from it that the samples were made up.
template <typename Test>
void as_known_answer_test(Test test) try {
    test();
} catch (const MismatchError& error) {
    throw MismatchError(std::string("in the known-answer test, ") + error.what());
}

} // namespace ozma
