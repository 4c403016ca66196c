// The compression of Breakthrough Listen's archive: HDF5 filter 32008.
#pragma once

#include <cstddef>
#include <span>

namespace ozma {

/// Restores one chunk of elements of `element_bytes` each. `block_elements` is the filter's setting, 0 for its
/// default; an LZ4 chunk states its own. Returns false unless `stored` is sound and gives exactly `chunk`.
[[nodiscard]] bool decode_bitshuffle(std::span<const std::byte> stored, bool lz4, std::size_t element_bytes,
                                     std::size_t block_elements, std::span<std::byte> chunk);

} // namespace ozma
