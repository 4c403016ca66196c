#include "pipeline/input/headerless.hpp"

#include "pipeline/vectorized.hpp"

#include <algorithm>
#include <cstring>

namespace ozma {
namespace {

// One NaN or infinity would spread over its whole spectrum, and from there into the sums.
OZMA_VECTORIZED void zero_non_finite_floats(std::span<std::byte> bytes) {
    constexpr std::uint32_t exponent = 0x7F800000;
    for (std::size_t i = 0; i < bytes.size() / 4; ++i) {
        std::uint32_t word = 0;
        std::memcpy(&word, &bytes[4 * i], 4);
        word = (word & exponent) == exponent ? 0 : word;
        std::memcpy(&bytes[4 * i], &word, 4);
    }
}

class Headerless final : public Recording {
public:
    Headerless(std::vector<File> files, fft::SampleFormat format) : files_(std::move(files), format.bytes(1)) {
        info.sample_format = format;
        info.samples = files_.size() * 8 / format.sample_bits();
        info.warnings = files_.cut_warnings("sample");
    }

    [[nodiscard]] std::vector<Gap> read(const ReadRequest& request) const override {
        // Floats are read in pieces that are still in the core's cache when they are checked.
        constexpr std::size_t piece_bytes = std::size_t{128} << 10;
        const std::span<std::byte> bytes = request.planes.front();
        const bool floats = info.sample_format == fft::cf32;
        const std::size_t step = floats ? piece_bytes : bytes.size();
        for (std::size_t at = 0; at < bytes.size(); at += step) {
            const std::span<std::byte> piece = bytes.subspan(at, std::min(step, bytes.size() - at));
            files_.read(request.offset + at, piece);
            if (floats)
                zero_non_finite_floats(piece);
        }
        return {};
    }

private:
    FileSequence files_;
};

} // namespace

std::optional<fft::SampleFormat> headerless_samples(Format format) {
    switch (format) {
    case Format::cu8:
        return fft::cu8;
    case Format::cs8:
        return fft::cs8;
    case Format::cs16:
        return fft::cs16;
    case Format::cf32:
        return fft::cf32;
    case Format::cs1:
        return fft::cs1;
    default:
        return std::nullopt;
    }
}

std::unique_ptr<Recording> open_headerless(std::vector<File> files, const InputSettings& settings) {
    return std::make_unique<Headerless>(std::move(files), headerless_samples(settings.format.value()).value());
}

} // namespace ozma
