#pragma once

#include "pipeline/compute/execution.hpp"

namespace ozma {

/// The host memory that a job keeps to without --memory.
inline constexpr std::uint64_t default_memory_bytes = 950'000'000;

/// False if the device is left to Ozma, and the memory is too little even to load a GPU's driver.
bool may_load_drivers(const ExecutionOptions& execution);

/// A job needs more memory than it may have.
class MemoryError : public InputError {
public:
    /// The message is `its_need` and then the way to need less.
    MemoryError(const std::string& its_need, std::string_view its_way, std::uint64_t needed)
        : InputError(its_need + " " + std::string(its_way)), need(its_need), way_to_less(its_way),
          needed_bytes(needed) {}

    std::string need;
    std::string_view way_to_less;
    std::uint64_t needed_bytes;
};

/// What a MemoryPlan comes to.
struct Allocation {
    std::size_t readers = 1;   ///< threads that read blocks and work on them
    std::size_t lookahead = 1; ///< blocks that may be under way or waiting to be committed
    std::size_t cores = 1;     ///< threads for arithmetic between blocks
    std::string notice{};      ///< for the user, if the job exceeds the default limit even on one thread
};

/// Shares out host memory before anything is read. Everything that takes part in a pass adds its needs, in bytes,
/// and the threads get the rest.
class MemoryPlan {
public:
    /// Keeps a reference to the options.
    MemoryPlan(const Backend& backend, const ExecutionOptions& execution);

    std::uint64_t fixed = 0;
    std::uint64_t per_thread = 0;
    std::uint64_t per_result = 0; ///< for a block's result that waits to be committed
    std::uint64_t default_limit = default_memory_bytes;
    std::string_view way_to_less = "lower --fft-size or choose fewer --channels";

    /// Each thread needs this much for one step only, so the largest such need holds.
    void need_scratch(std::uint64_t bytes) { scratch_ = std::max(scratch_, bytes); }
    /// Says how many readers are of use. The largest such number holds; without any, there is one for each core.
    void want_readers(std::size_t count) { wanted_readers_ = std::max(wanted_readers_.value_or(0), count); }
    /// Adds what OpenCL drivers hold that were loaded and then passed over, for a job that fills its memory.
    void allow_for_idle_drivers();

    [[nodiscard]] std::uint64_t thread_bytes() const { return per_thread + scratch_ + 2 * per_result; }
    /// What the limit leaves once one thread has all that it needs.
    [[nodiscard]] std::uint64_t spare() const;
    /// Throws MemoryError if even one thread would exceed the given limit, or what this process can have.
    [[nodiscard]] Allocation allocate() const;

private:
    [[nodiscard]] std::uint64_t fixed_with_program() const;
    [[nodiscard]] std::uint64_t limit() const;

    const ExecutionOptions& execution_;
    bool uses_opencl_;
    std::uint64_t scratch_ = 0;
    std::optional<std::size_t> wanted_readers_;
};

} // namespace ozma
