#pragma once

#include "pipeline/input/recording.hpp"

namespace ozma {

/// For a Recording whose reading takes much memory of its own.
class ReadBuffers {
public:
    virtual ~ReadBuffers() = default;

    /// The most, for all threads together.
    [[nodiscard]] virtual std::uint64_t buffer_bytes() const = 0;

    static std::uint64_t bytes_of(const Recording& recording) {
        const auto* const own = dynamic_cast<const ReadBuffers*>(&recording);
        return own != nullptr ? own->buffer_bytes() : 0;
    }
};

} // namespace ozma
