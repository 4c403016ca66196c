#include "pipeline/input/plain_recording.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/input/encoding.hpp"
#include "pipeline/input/page_buffer.hpp"
#include "pipeline/input/zero_runs.hpp"

namespace ozma {
namespace {

// Floats are read in pieces that are still in the core's cache when they are worked on.
constexpr std::size_t piece_floats = 32768;

template <std::size_t Bytes>
OZMA_VECTORIZED void reverse_words(std::span<std::byte> words) {
    for (std::size_t i = 0; i < words.size() / Bytes; ++i)
        for (std::size_t j = 0; j < Bytes / 2; ++j)
            std::swap(words[i * Bytes + j], words[i * Bytes + Bytes - 1 - j]);
}

// A word of fewer bytes than a Number fills its top, which keeps the sign.
template <typename Number, std::size_t Bytes = sizeof(Number)>
OZMA_VECTORIZED void widen(const Word& word, std::span<std::byte> words, std::byte* __restrict floats) {
    constexpr std::size_t spare_bytes = sizeof(Number) - Bytes;
    if (word.big_endian)
        reverse_words<Bytes>(words);
    const double zero = word.zero;
    const double scale = word.scale;
    for (std::size_t i = 0; i < words.size() / Bytes; ++i) {
        Number number{};
        std::memcpy(reinterpret_cast<std::byte*>(&number) + spare_bytes, &words[i * Bytes], Bytes);
        const auto value = static_cast<float>((static_cast<double>(number) / (1 << 8 * spare_bytes) - zero) * scale);
        std::memcpy(floats + i * sizeof value, &value, sizeof value);
    }
}

void widen_words(const Word& word, std::span<std::byte> words, std::byte* floats) {
    if (word.kind == Word::Kind::floating)
        return (word.bits == 64 ? widen<double> : widen<float>)(word, words, floats);
    const bool is_unsigned = word.kind == Word::Kind::unsigned_integer;
    if (word.bits == 24)
        return (is_unsigned ? widen<std::uint32_t, 3> : widen<std::int32_t, 3>)(word, words, floats);
    if (is_unsigned)
        return (word.bits == 16 ? widen<std::uint16_t> : widen<std::uint32_t>)(word, words, floats);
    return (word.bits == 16 ? widen<std::int16_t> : widen<std::int32_t>)(word, words, floats);
}

bool kernels_read(const Word& word) {
    return word.bits == 8 || (!word.big_endian && word.bits == (word.kind == Word::Kind::floating ? 32 : 16));
}

fft::SampleFormat format_for(const Word& word, bool complex) {
    if (!kernels_read(word))
        return {.complex = complex};
    return {.bits = word.bits,
            .complex = complex,
            .is_signed = word.kind == Word::Kind::signed_integer,
            .zero = static_cast<float>(word.zero),
            .scale = static_cast<float>(word.scale)};
}

} // namespace

OZMA_VECTORIZED bool zero_non_finite_floats(std::span<std::byte> bytes) {
    constexpr std::uint32_t exponent = 0x7F800000;
    std::uint32_t changes = 0;
    for (std::size_t i = 0; i < bytes.size() / 4; ++i) {
        std::uint32_t word = 0;
        std::memcpy(&word, &bytes[4 * i], 4);
        const std::uint32_t finite = (word & exponent) == exponent ? 0 : word;
        changes |= word ^ finite;
        std::memcpy(&bytes[4 * i], &finite, 4);
    }
    return changes != 0;
}

PlainRecording::PlainRecording(FileSequence bytes, RecordingInfo described, const fft::SampleFormat& format)
    : bytes_(std::move(bytes)) {
    info = std::move(described);
    info.sample_format = format;
    info.samples = bytes_.size() * 8 / info.step_bits();
}

PlainRecording::PlainRecording(FileSequence bytes, RecordingInfo described, const Word& word, bool complex,
                               const InputSettings& settings)
    : PlainRecording(std::move(bytes), std::move(described), format_for(word, complex)) {
    if (kernels_read(word))
        return;
    foreign_word_ = word;
    info.stored_bits = word.bits;
    info.samples = bytes_.size() / (word.bits / 8 * info.sample_format.parts() * info.group_streams());
    if (word.kind == Word::Kind::floating)
        return;
    const bool stated_signed = word.kind == Word::Kind::signed_integer;
    const Codes codes(
        probe_bytes(bytes_.size(), word.bits / 8,
                    [&](std::uint64_t offset, std::span<std::byte> piece) { bytes_.read(offset, piece); }),
        word.bits, word.big_endian);
    if (settle_encoding(encoding_of(stated_signed), codes.evident_encoding(), settings, info) != stated_signed) {
        foreign_word_->kind = stated_signed ? Word::Kind::unsigned_integer : Word::Kind::signed_integer;
        foreign_word_->zero = stated_signed ? std::exp2(word.bits - 1) : 0;
    }
}

std::vector<Gap> PlainRecording::read(const ReadRequest& request) const {
    const std::span<std::byte> buffer = request.buffers.front();
    if (info.sample_format.bits < 32)
        return bytes_.read(request.offset, buffer);

    const std::size_t word_bytes = info.bits() / 8;
    const std::size_t floats = buffer.size() / sizeof(float);
    PageBuffer foreign(foreign_word_ ? piece_floats * word_bytes : 0);
    std::vector<Gap> gaps;
    for (std::size_t first = 0; first < floats; first += piece_floats) {
        const std::size_t count = std::min(piece_floats, floats - first);
        const std::span<std::byte> piece = buffer.subspan(first * sizeof(float), count * sizeof(float));
        const std::span<std::byte> words = foreign_word_ ? foreign.bytes().first(count * word_bytes) : piece;
        std::vector<Gap> lost = bytes_.read((request.offset / sizeof(float) + first) * word_bytes, words);
        if (foreign_word_ && foreign_word_->zero != 0) // once converted, filler zeros would look like samples
            std::ranges::copy(find_zero_runs(words, info.bits()), std::back_inserter(lost));
        for (const Gap& gap : lost)
            gaps.push_back(
                {0, (first + gap.begin / word_bytes) * sizeof(float), (first + gap.end / word_bytes) * sizeof(float)});
        if (foreign_word_)
            widen_words(*foreign_word_, words, piece.data());
        if (zero_non_finite_floats(piece) && lost.empty())
            met_non_finite_ = true;
    }
    return gaps;
}

std::vector<std::string> PlainRecording::warnings_from_reading() const {
    if (!met_non_finite_)
        return {};
    return {std::string(non_finite_warning)};
}

} // namespace ozma
