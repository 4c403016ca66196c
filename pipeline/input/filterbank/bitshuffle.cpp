#include "pipeline/input/filterbank/bitshuffle.hpp"

#include "pipeline/core/compiler.hpp"

#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

namespace ozma {
namespace {

using Bytes = std::span<const std::byte>;

// Takes bytes off the front of an input. Once it has run short, it gives nothing more.
class Cursor {
public:
    Cursor(std::size_t size, const ReadBytes& read) : size_(size), read_(read) {}

    [[nodiscard]] bool ran_short() const { return ran_short_; }

    // They are valid until the next call.
    Bytes take(std::size_t count) {
        constexpr std::size_t piece_bytes = std::size_t{120} << 10;
        ran_short_ = ran_short_ || count > size_ - taken_;
        if (ran_short_)
            return {};
        if (count > rest_.size()) {
            piece_.resize(std::min(std::max(count, piece_bytes), size_ - taken_));
            read_(taken_, piece_);
            rest_ = piece_;
        }
        taken_ += count;
        return std::exchange(rest_, rest_.subspan(count)).first(count);
    }

    std::size_t big_endian(std::size_t bytes) {
        std::size_t value = 0;
        for (const std::byte byte : take(bytes))
            value = value << 8 | std::to_integer<std::size_t>(byte);
        return value;
    }

private:
    std::size_t size_;
    const ReadBytes& read_;
    std::size_t taken_ = 0;
    std::vector<std::byte> piece_;
    Bytes rest_; // of the piece
    bool ran_short_ = false;
};

bool decompress(BlockCompression compression, Bytes block, std::span<std::byte> out) {
    if (compression == BlockCompression::lz4)
        return std::max(block.size(), out.size()) <= LZ4_MAX_INPUT_SIZE &&
               LZ4_decompress_safe(reinterpret_cast<const char*>(block.data()), reinterpret_cast<char*>(out.data()),
                                   static_cast<int>(block.size()), static_cast<int>(out.size())) == std::ssize(out);
    thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
    return context &&
           ZSTD_decompressDCtx(context.get(), out.data(), out.size(), block.data(), block.size()) == out.size();
}

// A shuffled block is [byte of an element][bit][element], with eight elements to a byte. This restores `Width` bytes
// of each element at once: they are that many squares of 8 by 8 bits, transposed by swapping ever larger corners.
template <std::size_t Width>
OZMA_VECTORIZED void unshuffle_bytes(const std::byte* __restrict rows, std::size_t row_bytes, std::size_t element_bytes,
                                     std::byte* __restrict elements) {
    const std::size_t step = Width > 1 ? Width : element_bytes;
    for (std::size_t group = 0; group < row_bytes; ++group) {
        std::array<std::uint32_t, 8> words{};
#pragma GCC unroll 32
        for (std::size_t row = 0; row < 8 * Width; ++row)
            words[row % 8] |= std::to_integer<std::uint32_t>(rows[row * row_bytes + group]) << row / 8 * 8;
        const auto swap_corners = [&](unsigned size, std::uint32_t corners) {
#pragma GCC unroll 8
            for (std::size_t i = 0; i < 8; ++i)
                if ((i & size) == 0) {
                    const std::uint32_t difference = (words[i] >> size ^ words[i + size]) & corners;
                    words[i] ^= difference << size;
                    words[i + size] ^= difference;
                }
        };
        swap_corners(1, 0x55555555);
        swap_corners(2, 0x33333333);
        swap_corners(4, 0x0F0F0F0F);
#pragma GCC unroll 8
        for (std::size_t i = 0; i < 8; ++i)
            std::memcpy(&elements[(8 * group + i) * step], &words[i], Width);
    }
}

void unshuffle(Bytes shuffled, std::size_t element_bytes, std::byte* elements) {
    const std::size_t row_bytes = shuffled.size() / element_bytes / 8;
    if (element_bytes == sizeof(float))
        return unshuffle_bytes<sizeof(float)>(shuffled.data(), row_bytes, element_bytes, elements);
    for (std::size_t byte = 0; byte < element_bytes; ++byte)
        unshuffle_bytes<1>(&shuffled[8 * byte * row_bytes], row_bytes, element_bytes, elements + byte);
}

} // namespace

bool decode_bitshuffle(Bytes stored, BlockCompression compression, std::size_t element_bytes,
                       std::size_t block_elements, std::span<std::byte> chunk) {
    const auto read = [&](std::uint64_t offset, std::span<std::byte> piece) {
        std::ranges::copy(stored.subspan(offset, piece.size()), piece.begin());
    };
    return decode_bitshuffle(stored.size(), read, compression, element_bytes, block_elements, chunk);
}

bool decode_bitshuffle(std::size_t stored_bytes, const ReadBytes& read, BlockCompression compression,
                       std::size_t element_bytes, std::size_t block_elements, std::span<std::byte> chunk) {
    constexpr std::size_t usual_block_bytes = 8192;
    constexpr std::size_t fewest_block_elements = 128;
    const bool compressed = compression != BlockCompression::none;
    Cursor in(stored_bytes, read);
    if (element_bytes == 0 || (compressed && in.big_endian(8) != chunk.size()))
        return false;
    if (compressed)
        block_elements = in.big_endian(4) / element_bytes;
    if (block_elements == 0)
        block_elements = std::max(usual_block_bytes / element_bytes / 8 * 8, fewest_block_elements);
    if (block_elements % 8 != 0)
        return false;

    // The last block is shorter, and the last few elements, which do not make up eight, are stored as they are.
    std::vector<std::byte> shuffled;
    while (const std::size_t bytes = std::min(block_elements, chunk.size() / element_bytes / 8 * 8) * element_bytes) {
        shuffled.resize(compressed ? bytes : 0);
        const Bytes block = in.take(compressed ? in.big_endian(4) : bytes);
        if (in.ran_short() || (compressed && !decompress(compression, block, shuffled)))
            return false;
        unshuffle(compressed ? shuffled : block, element_bytes, chunk.data());
        chunk = chunk.subspan(bytes);
    }
    std::ranges::copy(in.take(chunk.size()), chunk.begin());
    return !in.ran_short();
}

} // namespace ozma
