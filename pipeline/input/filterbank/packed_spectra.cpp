#include "pipeline/input/filterbank/packed_spectra.hpp"

#include "pipeline/core/threads.hpp"
#include "pipeline/input/page_buffer.hpp"

namespace ozma {
namespace {

constexpr std::size_t piece_values = 65536;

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
      format_({.bits = packing.bits,
               .complex = false,
               .is_signed = packing.is_signed,
               .high_bits_first = packing.high_bits_first,
               .levels = packing.is_signed ? std::array<float, 4>{0, 1, -2, -1} : std::array<float, 4>{0, 1, 2, 3}}),
      unpacker_(format_), channels_(header.channels), spectrum_values_(header.products * header.channels) {}

std::optional<fft::SampleFormat> PackedSpectra::narrow_format() const {
    return packing_.bits <= (packing_.big_endian ? 8 : 16) ? std::optional(format_) : std::nullopt;
}

std::uint64_t PackedSpectra::first_bit(const Slab& slab, std::size_t spectrum) const {
    return ((slab.first_spectrum + spectrum) * spectrum_values_ + slab.product * channels_ + slab.first_channel) *
           packing_.bits;
}

// Short spectra are read many at a time, with what lies between the wanted parts.
template <typename Take>
void PackedSpectra::read_pieces(const File& file, std::uint64_t offset, const Slab& slab, Take take) const {
    const std::size_t piece_spectra = std::clamp<std::size_t>(piece_values / spectrum_values_, 1, slab.spectra + 1);
    PageBuffer piece(format_.bytes((piece_spectra - 1) * spectrum_values_ + slab.channels) + 1);
    for (std::size_t done = 0; done < slab.spectra; done += piece_spectra) {
        const std::size_t count = std::min(piece_spectra, slab.spectra - done);
        const std::size_t lead = first_bit(slab, done) % 8 / packing_.bits;
        const std::span bytes =
            piece.bytes().first(format_.bytes(lead + (count - 1) * spectrum_values_ + slab.channels));
        file.read(offset + first_bit(slab, done) / 8, bytes);
        take(bytes, lead, done, count);
    }
}

void PackedSpectra::read(const File& file, std::uint64_t offset, const Slab& slab, std::span<float> floats) const {
    const unsigned bits = packing_.bits;
    if (packing_.is_float && !packing_.big_endian)
        return read_packed(file, offset, slab, std::as_writable_bytes(floats));
    read_pieces(
        file, offset, slab, [&](std::span<std::byte> bytes, std::size_t lead, std::size_t first, std::size_t count) {
            if (packing_.big_endian && bits > 8)
                reverse_each_word(bytes, bits / 8);
            if (!packing_.is_float && bits == 32)
                (packing_.is_signed ? integers_to_floats<std::int32_t> : integers_to_floats<std::uint32_t>)(bytes);
            const std::size_t at_once = slab.channels == spectrum_values_ ? count : 1; // nothing lies between them
            for (std::size_t i = 0; i < count; i += at_once)
                unpacker_.unpack(bytes, lead + i * spectrum_values_, 1,
                                 floats.subspan((first + i) * slab.channels, at_once * slab.channels));
        });
}

void PackedSpectra::read_packed(const File& file, std::uint64_t offset, const Slab& slab,
                                std::span<std::byte> bytes) const {
    const std::size_t row_bytes = format_.bytes(slab.channels);
    const bool is_one_stretch = slab.channels == spectrum_values_;
    if (!is_one_stretch && 2 * spectrum_values_ <= piece_values)
        return read_pieces(file, offset, slab,
                           [&](std::span<std::byte> piece, std::size_t /*lead*/, std::size_t first, std::size_t count) {
                               for (std::size_t i = 0; i < count; ++i)
                                   std::memcpy(&bytes[(first + i) * row_bytes],
                                               &piece[format_.bytes(i * spectrum_values_)], row_bytes);
                           });

    constexpr std::size_t least_thread_bytes = std::size_t{4} << 20; // which take far longer than starting it
    const std::size_t threads = std::clamp<std::size_t>(slab.spectra * row_bytes / least_thread_bytes, 1, slab.threads);
    run_all(threads, threads, [&](std::size_t thread) {
        const std::size_t first = slab.spectra * thread / threads;
        const std::size_t end = slab.spectra * (thread + 1) / threads;
        const std::size_t at_once = is_one_stretch ? end - first : 1;
        for (std::size_t i = first; i < end; i += at_once)
            file.read(offset + first_bit(slab, i) / 8, bytes.subspan(i * row_bytes, at_once * row_bytes));
    });
}

} // namespace ozma
