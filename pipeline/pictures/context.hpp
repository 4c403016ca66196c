#pragma once

#include "pipeline/compute/memory_plan.hpp"
#include "pipeline/core/threads.hpp"
#include "pipeline/result/candidate.hpp"
#include "pipeline/result/picture.hpp"
#include "pipeline/stream/axes.hpp"
#include "pipeline/stream/search_settings.hpp"
#include <set>

namespace ozma {

/// A recording, and how it was searched.
struct PictureContext {
    const Recording& recording;
    const SearchSettings& settings;
    std::optional<StoredNoise> noise; ///< of stored spectra
    Observer observer{};
    bool is_exhaustive = true; ///< every picture is made, however long that takes

    /// What all threads together may take. The result is in memory too.
    [[nodiscard]] std::uint64_t memory_bytes() const {
        return settings.execution.memory_bytes.value_or(default_memory_bytes) / 3;
    }

    [[nodiscard]] Parallelism parallelism(std::uint64_t thread_bytes) const {
        const std::size_t threads =
            std::clamp<std::uint64_t>(memory_bytes() / thread_bytes, 1, settings.execution.cores());
        return {threads, 2 * threads};
    }
};

namespace pictures {

/// The cost of making one picture.
struct Effort {
    double work = 0; ///< in units of unpacking and mixing one sample
    std::uint64_t thread_bytes = 0;
};

/// Limits the work spent on one search's pictures, each of which reads the recording again.
class Budget {
public:
    /// Allows as much work as `passes` passes over the samples. Keeps a reference to the context.
    Budget(const PictureContext& context, const Axes& axes, double passes);

    [[nodiscard]] double work() const { return work_; }
    /// Deducts the effort and returns true if it is affordable. The first picture of a kind need only fit in memory.
    bool allows(Kind kind, const Effort& effort);

private:
    const PictureContext& context_;
    double work_;
    double spent_ = 0; // by each thread
    std::set<Kind> made_;
};

} // namespace pictures
} // namespace ozma
