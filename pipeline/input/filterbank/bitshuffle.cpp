#include "pipeline/input/filterbank/bitshuffle.hpp"

#include "pipeline/vectorized.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <vector>

namespace ozma {
namespace {

using Bytes = std::span<const std::byte>;

// Takes bytes off the front of an input. Once it has run short, it gives nothing more.
class Cursor {
public:
    explicit Cursor(Bytes bytes) : rest_(bytes) {}

    [[nodiscard]] bool ran_short() const { return ran_short_; }
    [[nodiscard]] bool at_end() const { return rest_.empty(); }

    Bytes take(std::size_t count) {
        ran_short_ = ran_short_ || count > rest_.size();
        const Bytes taken = rest_.first(ran_short_ ? 0 : count);
        rest_ = ran_short_ ? Bytes() : rest_.subspan(count);
        return taken;
    }

    std::size_t big_endian(std::size_t bytes) {
        std::size_t value = 0;
        for (const std::byte byte : take(bytes))
            value = value << 8 | std::to_integer<std::size_t>(byte);
        return value;
    }

    // LZ4 continues a length of 15 in further bytes, up to one that is not 255.
    std::size_t lz4_length(std::size_t nibble) {
        std::size_t length = nibble;
        for (std::size_t more = nibble == 15 ? 255 : 0; more == 255; length += more)
            more = big_endian(1);
        return length;
    }

private:
    Bytes rest_;
    bool ran_short_ = false;
};

// An LZ4 block is literals and matches in turn, and ends in literals.
bool decode_lz4(Bytes block, std::span<std::byte> out) {
    constexpr std::size_t shortest_match = 4;
    Cursor in(block);
    for (std::size_t done = 0;;) {
        const std::size_t token = in.big_endian(1);
        const Bytes literals = in.take(in.lz4_length(token >> 4));
        if (in.ran_short() || literals.size() > out.size() - done)
            return false;
        std::ranges::copy(literals, out.subspan(done).begin());
        done += literals.size();
        if (in.at_end())
            return done == out.size();

        const std::size_t low = in.big_endian(1);
        const std::size_t distance = low | in.big_endian(1) << 8;
        std::size_t length = shortest_match + in.lz4_length(token & 15);
        if (distance == 0 || distance > done || length > out.size() - done)
            return false;
        // A match may overlap itself. It then repeats, so each copy may be as long as all before it.
        for (const std::size_t source = done - distance; length > 0;) {
            const std::size_t count = std::min(length, done - source);
            std::memcpy(&out[done], &out[source], count);
            done += count;
            length -= count;
        }
    }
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

bool decode_bitshuffle(Bytes stored, bool lz4, std::size_t element_bytes, std::size_t block_elements,
                       std::span<std::byte> chunk) {
    constexpr std::size_t usual_block_bytes = 8192;
    constexpr std::size_t fewest_block_elements = 128;
    Cursor in(stored);
    if (element_bytes == 0 || (lz4 && in.big_endian(8) != chunk.size()))
        return false;
    if (lz4)
        block_elements = in.big_endian(4) / element_bytes;
    if (block_elements == 0)
        block_elements = std::max(usual_block_bytes / element_bytes / 8 * 8, fewest_block_elements);
    if (block_elements % 8 != 0)
        return false;

    // The last block is shorter, and the last few elements, which do not make up eight, are stored as they are.
    std::vector<std::byte> shuffled;
    while (const std::size_t bytes = std::min(block_elements, chunk.size() / element_bytes / 8 * 8) * element_bytes) {
        shuffled.resize(lz4 ? bytes : 0);
        const Bytes block = in.take(lz4 ? in.big_endian(4) : bytes);
        if (in.ran_short() || (lz4 && !decode_lz4(block, shuffled)))
            return false;
        unshuffle(lz4 ? shuffled : block, element_bytes, chunk.data());
        chunk = chunk.subspan(bytes);
    }
    std::ranges::copy(in.take(chunk.size()), chunk.begin());
    return !in.ran_short();
}

} // namespace ozma
