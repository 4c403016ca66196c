// How damage to stored data is noticed.
#pragma once

#include "pipeline/core/error.hpp"

#include <zlib.h>

#include <cstdint>
#include <span>

namespace ozma {

/// CRC-32, as zlib and gzip have it. `before` is that of the bytes that come first.
inline std::uint32_t checksum(std::span<const std::byte> bytes, std::uint32_t before = 0) {
    return bytes.empty() ? before
                         : static_cast<std::uint32_t>(
                               crc32_z(before, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

inline std::uint32_t checksum(std::string_view text, std::uint32_t before = 0) {
    return checksum(std::as_bytes(std::span(text)), before);
}

/// Throws InputError unless what was read is valid.
inline void require_valid(bool valid) {
    if (!valid)
        throw InputError("is damaged");
}

} // namespace ozma
