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

// Neighbouring channels are measured side by side, which lets the compiler vectorise their medians.
constexpr std::size_t lanes = 16;
using Lanes = std::array<float, lanes>;
using PieceValues = std::array<Lanes, max_pieces>;

constexpr float left_out = std::numeric_limits<float>::infinity(); // which sorts last

// Some channels' pieces. One that holds no data has the count 0, and its other values are `left_out`.
struct Pieces {
    PieceValues counts{};
    PieceValues means{};
    PieceValues variances{};
};

// `sums` starts at the first of the channels.
OZMA_VECTORIZED void read_pieces(const float* sums, std::size_t count, std::size_t pieces, std::size_t channels,
                                 Pieces& result) {
    constexpr float rounding = 1e-5F; // a piece that varies less than this is constant, and so holds no data
    for (std::size_t piece = 0; piece < max_pieces; ++piece) {
        std::array<Lanes, piece_rows> rows{};
        for (std::size_t row = 0; row < piece_rows && piece < pieces; ++row)
            std::copy_n(sums + (piece * piece_rows + row) * channels, count, rows[row].begin());
        for (std::size_t c = 0; c < lanes; ++c) {
            const float mean = rows[2][c] / rows[1][c];
            const float variance = rows[3][c] / rows[1][c] - mean * mean;
            const float level = rows[0][c] + mean;
            const bool has_data = (static_cast<unsigned>(rows[1][c] >= 8) &
                                   static_cast<unsigned>(variance > rounding * mean * mean)) != 0;
            result.counts[piece][c] = has_data ? rows[1][c] : 0;
            result.means[piece][c] = has_data ? level : left_out;
            result.variances[piece][c] = has_data ? variance : left_out;
        }
    }
}

// Sorts each channel's values, by a fixed sequence of comparisons.
OZMA_VECTORIZED void sort_pieces(PieceValues& values) {
    for (std::size_t first = 0; first < lanes; first += 8)
        for (std::size_t next = 1; next < max_pieces; ++next) {
            EightFloats higher;
            std::memcpy(&higher, &values[next][first], sizeof(higher));
            for (std::size_t i = 0; i < next; ++i) {
                EightFloats own;
                std::memcpy(&own, &values[i][first], sizeof(own));
                const EightFloats lower = own < higher ? own : higher;
                higher = own > higher ? own : higher;
                std::memcpy(&values[i][first], &lower, sizeof(lower));
            }
            std::memcpy(&values[next][first], &higher, sizeof(higher));
        }
}

// Pools the pieces of a channel whose mean and variance are near the medians, so that a bright pulse does not count as
// noise.
class PiecePool {
public:
    explicit PiecePool(const Pieces& pieces) : pieces_(pieces) {
        for (const Lanes& counts : pieces.counts)
            for (std::size_t c = 0; c < lanes; ++c)
                live_[c] += counts[c] > 0 ? 1U : 0U;
        PieceValues values = pieces.variances;
        variances_ = sort_for_medians(values);
        means_ = sort_for_medians(values = pieces.means);
        for (std::size_t piece = 0; piece < max_pieces; ++piece)
            for (std::size_t c = 0; c < lanes; ++c)
                distances_[piece][c] = std::abs(pieces.means[piece][c] - means_[c]);
        usual_distances_ = sort_for_medians(distances_);
    }

    [[nodiscard]] ChannelNoise noise(std::size_t c) const {
        if (live_[c] == 0)
            return {};
        std::size_t first = 0;
        std::size_t last = max_pieces - 1;
        while (pieces_.counts[first][c] == 0)
            ++first;
        while (pieces_.counts[last][c] == 0)
            --last;
        const auto off = [&](std::size_t piece) { return pieces_.means[piece][c] - means_[c]; };
        const float error = std::sqrt(variances_[c] / pieces_.counts[first][c]);
        float all = 0;
        double count = 0;
        double sum = 0;
        double squares = 0;
        for (std::size_t piece = first; piece <= last; ++piece) {
            const float own = pieces_.counts[piece][c];
            const float variance = pieces_.variances[piece][c];
            all += own;
            if (const double distance = off(piece);
                own > 0 && variance <= (3 + 100 / own) * variances_[c] &&
                std::abs(distance) <= std::max(8 * usual_distances_[c], 6 * error)) {
                count += own;
                sum += own * distance;
                squares += own * (variance + distance * distance);
            }
        }
        if (count < 2)
            return {.count = all};
        const float second_farthest = distances_[live_[c] - std::min(live_[c], 2U)][c];
        return {.mean = static_cast<float>(means_[c] + sum / count),
                .deviation = static_cast<float>(std::sqrt((squares - sum * sum / count) / (count - 1))),
                .wander = usual_distances_[c] / static_cast<float>(median_distance_sigmas) / error,
                .excursion = std::max({second_farthest, std::abs(off(first)), std::abs(off(last))}) / error,
                .farthest = distances_[live_[c] - 1][c] / error,
                .count = all};
    }

private:
    [[nodiscard]] Lanes sort_for_medians(PieceValues& values) const {
        sort_pieces(values);
        Lanes medians{};
        for (std::size_t c = 0; c < lanes; ++c)
            if (live_[c] > 0)
                medians[c] = values[live_[c] / 2][c] / 2 + values[(live_[c] - 1) / 2][c] / 2;
        return medians;
    }

    const Pieces& pieces_;
    std::array<unsigned, lanes> live_{}; // pieces with data
    Lanes variances_{};                  // these three are medians
    Lanes means_{};
    Lanes usual_distances_{};
    PieceValues distances_{}; // of the means from their median, in rising order
};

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
    Pieces pieces;
    for (std::size_t first = 0; first < channels; first += lanes) {
        const std::size_t count = std::min(lanes, channels - first);
        read_pieces(&sums[first], count, sums.size() / (piece_rows * channels), channels, pieces);
        const PiecePool pool(pieces);
        for (std::size_t c = 0; c < count; ++c)
            noises[first + c] = pool.noise(c);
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
