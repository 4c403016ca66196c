#pragma once

#include "pipeline/input/file.hpp"
#include "pipeline/input/filterbank/filterbank.hpp"
#include "pipeline/input/unpacker.hpp"

namespace ozma {

/// Turns values that lie end to end in a file, as [spectrum][product][channel], into floats.
class PackedSpectra {
public:
    struct Packing {
        unsigned bits = 32; ///< 1, 2, 4, 8, 16 or 32
        bool is_float = true;
        bool is_signed = false;
        bool high_bits_first = false; ///< of values smaller than a byte
        bool big_endian = false;
    };

    PackedSpectra(const FilterbankHeader& header, const Packing& packing);

    /// `offset` is that of spectrum 0. Threads may call it at once.
    void read(const File& file, std::uint64_t offset, const Slab& slab, std::span<float> floats) const;

    /// As SpectraFile::packed_format.
    [[nodiscard]] std::optional<fft::SampleFormat> narrow_format() const;
    /// The values as the file stores them. Each spectrum's part must be whole bytes.
    void read_packed(const File& file, std::uint64_t offset, const Slab& slab, std::span<std::byte> bytes) const;

private:
    // Calls `take(bytes, lead, first_spectrum, spectra)` for consecutive pieces of the slab. A piece's first value
    // comes after `lead` others, and its spectra lie as far apart as in the file.
    template <typename Take>
    void read_pieces(const File& file, std::uint64_t offset, const Slab& slab, Take take) const;
    [[nodiscard]] std::uint64_t first_bit(const Slab& slab, std::size_t spectrum) const;

    Packing packing_;
    fft::SampleFormat format_;
    Unpacker unpacker_;
    std::uint64_t channels_;
    std::uint64_t spectrum_values_;
};

} // namespace ozma
