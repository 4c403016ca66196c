#pragma once

#include "pipeline/result/picture.hpp"
#include "pipeline/stream/axes.hpp"
#include "pipeline/stream/search_settings.hpp"

namespace ozma::pictures {

/// A recording, and how it was searched.
struct PictureContext {
    const Recording& recording;
    const SearchSettings& settings;
    std::optional<StoredNoise> noise; ///< of stored spectra
    Observer observer{};

    /// What all threads together may take. The result is in memory too.
    [[nodiscard]] std::uint64_t memory_bytes() const {
        return settings.execution.memory_bytes.value_or(MemoryNeeds{}.usual_limit) / 3;
    }

    [[nodiscard]] Parallelism parallelism(std::uint64_t thread_bytes) const {
        const std::size_t threads = std::clamp<std::uint64_t>(memory_bytes() / thread_bytes, 1,
                                                              settings.execution.threads.value_or(available_cores()));
        return {threads, 2 * threads};
    }
};

/// What a picture would take.
struct Effort {
    double work = 0; ///< in units of unpacking and mixing one sample
    std::uint64_t thread_bytes = 0;
};

} // namespace ozma::pictures
