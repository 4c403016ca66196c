#include "pipeline/stages/condition/channel_noise.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/noise/blocks.hpp"

namespace ozma::dispersed {
namespace {

// Spectra are added four at a time, so that the sums are read and written less often.
constexpr std::size_t added_spectra = 4;

template <std::size_t Count>
OZMA_VECTORIZED void add_spectra(const float* __restrict values, std::size_t pitch, std::span<const float> origins,
                                 float* __restrict counts, float* __restrict sums, float* __restrict squares) {
    for (std::size_t c = 0; c < origins.size(); ++c)
        for (std::size_t i = 0; i < Count; ++i) {
            const float value = if_finite(values[i * pitch + c], values[i * pitch + c] - origins[c]);
            counts[c] += if_finite(values[i * pitch + c], 1);
            sums[c] += value;
            squares[c] += value * value;
        }
}

struct Piece {
    float count = 0;
    float mean = 0;
    float variance = 0;
};

// Pools the pieces of one channel whose mean and variance are near the medians, so that a bright pulse does not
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

std::vector<float> sum_pieces(const SpectraView& spectra) {
    const std::size_t channels = spectra.channels;
    const std::size_t pieces = pieces_in(spectra.samples);
    std::vector<float> sums(pieces * piece_rows * channels);
    for (std::size_t piece = 0, sample = 0; piece < pieces; ++piece) {
        float* const own = &sums[piece * piece_rows * channels];
        const std::size_t end = spectra.samples * (piece + 1) / pieces;
        for (std::size_t c = 0; c < channels; ++c) {
            std::size_t first = sample;
            while (first < end && !std::isfinite(spectra.at(first)[c]))
                ++first;
            own[c] = first < end ? spectra.at(first)[c] : 0;
        }
        while (sample < end) {
            const bool several = sample + added_spectra <= end;
            (several ? add_spectra<added_spectra> : add_spectra<1>)(spectra.at(sample), spectra.pitch, {own, channels},
                                                                    own + channels, own + 2 * channels,
                                                                    own + 3 * channels);
            sample += several ? added_spectra : 1;
        }
    }
    return sums;
}

std::vector<ChannelNoise> measure_channels(std::span<const float> sums, std::size_t channels) {
    std::vector<ChannelNoise> noises(channels);
    std::vector<Piece> own;
    std::vector<float> scratch;
    for (std::size_t c = 0; c < channels; ++c) {
        own.clear();
        float live = 0;
        for (std::size_t at = c; at < sums.size(); at += piece_rows * channels) {
            constexpr float rounding = 1e-5F; // a piece that varies less than this is constant, and so holds no data
            const float count = sums[at + channels];
            const float mean = sums[at + 2 * channels] / count;
            if (const float variance = sums[at + 3 * channels] / count - mean * mean;
                count >= 8 && variance > rounding * mean * mean) {
                own.push_back({count, sums[at] + mean, variance});
                live += count;
            }
        }
        if (!own.empty())
            noises[c] = pooled(own, scratch);
        noises[c].count = live;
    }
    return noises;
}

Scaling::Scaling(std::span<const ChannelNoise> channels, float gamma_shape) {
    for (const ChannelNoise& noise : channels) {
        means.push_back(noise.mean);
        gains.push_back(std::isnormal(noise.deviation) ? std::sqrt(gamma_shape) / noise.deviation : 0);
    }
}

} // namespace ozma::dispersed
