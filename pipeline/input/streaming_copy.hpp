#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace ozma {

#ifdef __SSE2__

inline constexpr bool has_streaming_copy = true;

/// Copies to memory without bringing it into the cache.
inline void streaming_copy(std::span<const std::byte> from, std::byte* to) {
    constexpr std::size_t line_bytes = 64;
    std::size_t done = std::min(from.size(), -reinterpret_cast<std::uintptr_t>(to) % line_bytes);
    std::memcpy(to, from.data(), done);
    for (; done + line_bytes <= from.size(); done += line_bytes)
        for (std::size_t at = done; at < done + line_bytes; at += sizeof(__m128i))
            _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                             _mm_loadu_si128(reinterpret_cast<const __m128i*>(&from[at])));
    std::memcpy(to + done, from.data() + done, from.size() - done);
    _mm_sfence(); // such stores are not ordered with others
}

#else

inline constexpr bool has_streaming_copy = false;

inline void streaming_copy(std::span<const std::byte> from, std::byte* to) {
    std::ranges::copy(from, to);
}

#endif

} // namespace ozma
