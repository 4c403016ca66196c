// The compression of Breakthrough Listen's archive: HDF5 filter 32008.
#pragma once

#include "pipeline/input/encoding.hpp"

namespace ozma {

/// As the filter's settings number them.
enum class BlockCompression : unsigned { none = 0, lz4 = 2, zstandard = 3 };

/// Restores one chunk of elements of `element_bytes` each. `block_elements` is the filter's setting, 0 for its
/// default; a compressed chunk states its own. Returns false unless `stored` is valid and gives exactly `chunk`.
[[nodiscard]] bool decode_bitshuffle(std::span<const std::byte> stored, BlockCompression compression,
                                     std::size_t element_bytes, std::size_t block_elements, std::span<std::byte> chunk);
/// The same for stored bytes that are read a piece at a time, which stays in the core's cache.
[[nodiscard]] bool decode_bitshuffle(std::size_t stored_bytes, const ReadBytes& read, BlockCompression compression,
                                     std::size_t element_bytes, std::size_t block_elements, std::span<std::byte> chunk);

} // namespace ozma
