#include "pipeline/input/filterbank/packed_spectra.hpp"

#include "pipeline/input/page_buffer.hpp"

namespace ozma {
namespace {

void reverse_each_word(std::span<std::byte> bytes, std::size_t word_bytes) {
    for (std::size_t at = 0; at + word_bytes <= bytes.size(); at += word_bytes)
        std::ranges::reverse(bytes.subspan(at, word_bytes));
}

template <typename Integer>
void integers_to_floats(std::span<std::byte> bytes) {
    for (std::size_t at = 0; at + sizeof(Integer) <= bytes.size(); at += sizeof(Integer)) {
        Integer integer = 0;
        std::memcpy(&integer, &bytes[at], sizeof integer);
        const auto value = static_cast<float>(integer);
        std::memcpy(&bytes[at], &value, sizeof value);
    }
}

} // namespace

PackedSpectra::PackedSpectra(const FilterbankHeader& header, const Packing& packing)
    : packing_(packing),
      unpacker_({.bits = packing.bits,
                 .complex = false,
                 .is_signed = packing.is_signed,
                 .high_bits_first = packing.high_bits_first,
                 .levels = packing.is_signed ? std::array<float, 4>{0, 1, -2, -1} : std::array<float, 4>{0, 1, 2, 3}}),
      channels_(header.channels), spectrum_values_(header.products * header.channels) {}

// Short spectra are read many at a time, with what lies between the wanted parts.
void PackedSpectra::read(const File& file, std::uint64_t offset, const Slab& slab, std::span<float> floats) const {
    constexpr std::size_t piece_values = 65536;
    const unsigned bits = packing_.bits;
    const std::size_t piece_spectra = std::clamp<std::size_t>(piece_values / spectrum_values_, 1, slab.spectra + 1);
    const auto bytes_for = [&](std::size_t values) { return (values * bits + 7) / 8; };
    PageBuffer piece(bytes_for((piece_spectra - 1) * spectrum_values_ + slab.channels) + 1);
    for (std::size_t done = 0; done < slab.spectra; done += piece_spectra) {
        const std::size_t count = std::min(piece_spectra, slab.spectra - done);
        const std::uint64_t first_bit =
            ((slab.first_spectrum + done) * spectrum_values_ + slab.product * channels_ + slab.first_channel) * bits;
        const std::size_t lead = first_bit % 8 / bits;
        const std::span bytes = piece.bytes().first(bytes_for(lead + (count - 1) * spectrum_values_ + slab.channels));
        file.read(offset + first_bit / 8, bytes);
        if (packing_.big_endian && bits > 8)
            reverse_each_word(bytes, bits / 8);
        if (!packing_.is_float && bits == 32)
            (packing_.is_signed ? integers_to_floats<std::int32_t> : integers_to_floats<std::uint32_t>)(bytes);
        const std::size_t at_once = slab.channels == spectrum_values_ ? count : 1; // nothing lies between them
        for (std::size_t i = 0; i < count; i += at_once)
            unpacker_.unpack(bytes, lead + i * spectrum_values_, 1,
                             floats.subspan((done + i) * slab.channels, at_once * slab.channels));
    }
}

} // namespace ozma
