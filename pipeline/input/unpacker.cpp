#include "pipeline/input/unpacker.hpp"

#include "pipeline/core/compiler.hpp"

#include <bit>
#include <cstdint>
#include <cstring>

namespace ozma {
namespace {

float field_value(const fft::SampleFormat& format, unsigned byte, unsigned field) {
    const unsigned bit = format.high_bits_first ? 8 - (field + 1) * format.bits : field * format.bits;
    const unsigned code = (byte >> bit) & ((1U << format.bits) - 1);
    if (format.bits == 2)
        return format.levels.at(code);
    const bool negative = format.is_signed && code >= 1U << (format.bits - 1);
    return (static_cast<float>(code) - (negative ? static_cast<float>(1U << format.bits) : 0) - format.zero) *
           format.scale;
}

// With a step known to the compiler, the loop is vectorised. A Step of 0 stands for `step`.
template <typename Word, std::size_t Parts, std::size_t Step>
OZMA_VECTORIZED void convert(const std::byte* __restrict words, std::size_t step, float zero, float scale,
                             std::span<float> parts) {
    float* __restrict const out = parts.data();
    for (std::size_t i = 0; i < parts.size() / Parts; ++i)
        for (std::size_t part = 0; part < Parts; ++part) {
            Word word{};
            std::memcpy(&word, words + (i * (Step == 0 ? step : Step) * Parts + part) * sizeof word, sizeof word);
            out[i * Parts + part] = (static_cast<float>(word) - zero) * scale;
        }
}

template <typename Word>
void unpack_words(const fft::SampleFormat& format, const std::byte* words, std::size_t step, std::span<float> parts) {
    if (step == 1)
        convert<Word, 1, 1>(words, step, format.zero, format.scale, parts);
    else if (!format.complex)
        convert<Word, 1, 0>(words, step, format.zero, format.scale, parts);
    else if (step == 2)
        convert<Word, 2, 2>(words, step, format.zero, format.scale, parts);
    else
        convert<Word, 2, 0>(words, step, format.zero, format.scale, parts);
}

// Takes `Count` neighbouring values, from the `field`-th on, out of every `byte_step`-th byte.
template <std::size_t Count>
OZMA_VECTORIZED void look_up(const std::byte* bytes, std::size_t byte_step, const float* field, std::size_t fields,
                             std::span<float> parts) {
    for (std::size_t i = 0; i < parts.size() / Count; ++i)
        std::memcpy(&parts[i * Count], field + std::to_integer<std::size_t>(bytes[i * byte_step]) * fields,
                    Count * sizeof(float));
}

// Unpacks one of several real streams of 1 or 2 bits, as VLBI has them: `PerWord` of its samples lie in each Word.
// Levels are chosen with bit masks, because that vectorises and a table lookup does not.
template <typename Word, std::size_t PerWord>
OZMA_VECTORIZED void pick_levels(const std::byte* __restrict words, unsigned first_bit, std::array<float, 4> levels,
                                 std::span<float> parts) {
    const auto [bits_0, bits_1, bits_2, bits_3] = std::bit_cast<std::array<std::uint32_t, 4>>(levels);
    float* __restrict const out = parts.data();
    for (std::size_t i = 0; i < parts.size() / PerWord; ++i) {
        Word word{};
        std::memcpy(&word, words + i * sizeof word, sizeof word);
        for (std::size_t j = 0; j < PerWord; ++j) {
            const std::uint32_t code = std::uint32_t{word} >> first_bit >> j * 8 / PerWord;
            const std::uint32_t low = 0U - (code & 1);
            const std::uint32_t high = 0U - (code >> 1 & 1);
            const std::uint32_t lower = bits_0 ^ (low & (bits_0 ^ bits_1));
            const std::uint32_t upper = bits_2 ^ (low & (bits_2 ^ bits_3));
            out[i * PerWord + j] = std::bit_cast<float>(lower ^ (high & (lower ^ upper)));
        }
    }
}

} // namespace

Unpacker::Unpacker(const fft::SampleFormat& format) : format_(format) {
    if (format.bits < 8)
        for (unsigned byte = 0; byte < 256; ++byte)
            for (unsigned field = 0; field < 8 / format.bits; ++field)
                byte_values_.push_back(field_value(format, byte, field));
}

void Unpacker::unpack(std::span<const std::byte> packed, std::size_t first, std::size_t step,
                      std::span<float> parts) const {
    if (format_.bits < 8)
        return unpack_fields(packed, first, step, parts);
    const std::byte* const words = packed.subspan(format_.bytes(first)).data();
    if (format_.bits == 32)
        return unpack_words<float>(format_, words, step, parts);
    if (format_.bits == 16)
        return (format_.is_signed ? unpack_words<std::int16_t> : unpack_words<std::uint16_t>)(format_, words, step,
                                                                                              parts);
    return (format_.is_signed ? unpack_words<std::int8_t> : unpack_words<std::uint8_t>)(format_, words, step, parts);
}

void Unpacker::unpack_fields(std::span<const std::byte> packed, std::size_t first, std::size_t step,
                             std::span<float> parts) const {
    const std::size_t fields = 8 / format_.bits;
    const std::size_t first_bit = first * format_.sample_bits();
    const std::size_t step_bits = step * format_.sample_bits();
    const std::byte* const bytes = &packed[first_bit / 8];

    if (step == 1 && first_bit % 8 == 0 && parts.size() % fields == 0) { // whole bytes
        const auto whole = fields == 8 ? look_up<8> : (fields == 4 ? look_up<4> : look_up<2>);
        return whole(bytes, 1, byte_values_.data(), fields, parts);
    }
    if (format_.bits <= 2 && !format_.complex && !format_.high_bits_first && step > 1 &&
        std::has_single_bit(step_bits) && step_bits <= 32 &&
        first_bit % std::max<std::size_t>(step_bits, 8) < step_bits && parts.size() % 4 == 0) {
        constexpr std::array by_step{pick_levels<std::uint8_t, 4>, pick_levels<std::uint8_t, 2>,
                                     pick_levels<std::uint8_t, 1>, pick_levels<std::uint16_t, 1>,
                                     pick_levels<std::uint32_t, 1>};
        const std::array levels{byte_values_[0], byte_values_[fields], byte_values_[2 * fields],
                                byte_values_[3 * fields]};
        const std::size_t within = first_bit % step_bits;
        return by_step.at(std::bit_width(step_bits) - 2)(bytes - within / 8, static_cast<unsigned>(within), levels,
                                                         parts);
    }
    if (step_bits % 8 == 0) // the same place in each byte
        return (format_.complex ? look_up<2> : look_up<1>)(bytes, step_bits / 8,
                                                           &byte_values_[first_bit % 8 / format_.bits], fields, parts);

    auto part = parts.begin();
    for (std::size_t bit = first_bit; part != parts.end(); bit += step_bits)
        for (std::size_t i = 0; i < format_.parts(); ++i)
            *part++ = byte_values_[std::to_integer<std::size_t>(packed[bit / 8]) * fields + bit % 8 / format_.bits + i];
}

} // namespace ozma
