#include "pipeline/stages/condition/channel_noise.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/noise/blocks.hpp"

namespace ozma::dispersed {
namespace {

float masked(float value, std::int32_t mask) {
    return std::bit_cast<float>(std::bit_cast<std::int32_t>(value) & mask);
}

// Spectra are added four at a time, so that the sums are read and written less often.
constexpr std::size_t added_spectra = 4;

template <std::size_t Count>
OZMA_VECTORIZED void add_spectra(const float* __restrict values, std::size_t pitch, float blank,
                                 std::span<const float> origins, float* __restrict counts, float* __restrict sums,
                                 float* __restrict squares) {
    for (std::size_t c = 0; c < origins.size(); ++c)
        for (std::size_t i = 0; i < Count; ++i) {
            const std::int32_t mask = mask_of(values[i * pitch + c], blank);
            const float value = masked(values[i * pitch + c] - origins[c], mask);
            counts[c] += masked(1, mask);
            sums[c] += value;
            squares[c] += value * value;
        }
}

OZMA_VECTORIZED void scale_spectrum(const float* __restrict values, float blank, const float* __restrict means,
                                    const float* __restrict gains, std::span<float> scaled) {
    for (std::size_t c = 0; c < scaled.size(); ++c)
        scaled[c] = masked((values[c] - means[c]) * gains[c], mask_of(values[c], blank));
}

struct Piece {
    float count = 0;
    float mean = 0;
    float variance = 0;
};

// Pools the stretches of one channel whose mean and variance are near the medians, so that a bright pulse does not
// count as noise.
ChannelNoise pooled(std::span<const Piece> pieces, std::vector<float>& scratch) {
    const auto median_of = [&](auto value) {
        scratch.resize(pieces.size());
        std::ranges::transform(pieces, scratch.begin(), value);
        return short_median(scratch); // which sorts them
    };
    const float variance = median_of([](const Piece& piece) { return piece.variance; });
    const float mean = median_of([](const Piece& piece) { return piece.mean; });
    const float distance = median_of([&](const Piece& piece) { return std::abs(piece.mean - mean); });
    const float excursion = std::max({scratch[scratch.size() - std::min<std::size_t>(scratch.size(), 2)],
                                      std::abs(pieces.front().mean - mean), std::abs(pieces.back().mean - mean)});
    const float error = std::sqrt(variance / pieces.front().count);
    double count = 0;
    double sum = 0;
    double squares = 0;
    for (const Piece& piece : pieces)
        if (const double off = piece.mean - mean; piece.variance <= (3 + 100 / piece.count) * variance &&
                                                  std::abs(off) <= std::max(8 * distance, 6 * error)) {
            count += piece.count;
            sum += piece.count * off;
            squares += piece.count * (piece.variance + off * off);
        }
    if (count < 2)
        return {};
    return {static_cast<float>(mean + sum / count),
            static_cast<float>(std::sqrt((squares - sum * sum / count) / (count - 1))),
            distance / static_cast<float>(median_distance_sigmas) / error, excursion / error, scratch.back() / error};
}

} // namespace

std::vector<ChannelNoise> measure_channels(const SpectraView& spectra, std::span<const ChannelNoise> earlier) {
    const std::size_t samples = spectra.samples;
    const std::size_t channels = spectra.channels;
    const std::size_t pieces = std::clamp<std::size_t>(samples / 32, 1, 15);
    std::vector<float> origins(channels, missing); // subtracted first, so that the squares keep their precision
    for (std::size_t c = 0; c < channels; ++c)
        for (std::size_t sample = 0; sample < samples && mask_of(origins[c], spectra.blank) == 0; ++sample)
            origins[c] = c < earlier.size() && earlier[c].deviation > 0 ? earlier[c].mean : spectra.at(sample)[c];
    std::vector<float> sums(3 * pieces * channels); // [piece][count, sum, squares][channel]
    for (std::size_t piece = 0, sample = 0; piece < pieces; ++piece) {
        float* const own = &sums[piece * 3 * channels];
        for (const std::size_t end = samples * (piece + 1) / pieces; sample < end;) {
            const bool several = sample + added_spectra <= end;
            (several ? add_spectra<added_spectra> : add_spectra<1>)(spectra.at(sample), spectra.pitch, spectra.blank,
                                                                    origins, own, own + channels, own + 2 * channels);
            sample += several ? added_spectra : 1;
        }
    }
    std::vector<ChannelNoise> noises(channels);
    std::vector<Piece> own;
    std::vector<float> scratch;
    for (std::size_t c = 0; c < channels; ++c) {
        own.clear();
        float live = 0;
        for (std::size_t at = c; at < sums.size(); at += 3 * channels) {
            constexpr float rounding = 1e-5F; // a piece that varies less than this is constant, and so holds no data
            const float count = sums[at];
            const float mean = sums[at + channels] / count;
            if (const float variance = sums[at + 2 * channels] / count - mean * mean;
                count >= 8 && variance > rounding * mean * mean) {
                own.push_back({count, origins[c] + mean, variance});
                live += count;
            }
        }
        if (!own.empty())
            noises[c] = c < earlier.size() && earlier[c].bad ? ChannelNoise{.bad = true} : pooled(own, scratch);
        noises[c].count = live;
    }
    return noises;
}

Scaling::Scaling(std::span<const ChannelNoise> channels, float gamma_shape, float its_blank) : blank(its_blank) {
    for (const ChannelNoise& noise : channels) {
        means.push_back(noise.mean);
        gains.push_back(std::isnormal(noise.deviation) ? std::sqrt(gamma_shape) / noise.deviation : 0);
    }
}

void Scaling::apply(const float* values, float* scaled) const {
    scale_spectrum(values, blank, means.data(), gains.data(), {scaled, means.size()});
}

} // namespace ozma::dispersed
