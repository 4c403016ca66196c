#include "pipeline/stages/track_sum/row_maker.hpp"

#include "pipeline/compute/dechirp.hpp"
#include "pipeline/core/compiler.hpp"
#include "pipeline/core/statistics.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>

namespace ozma::drift {
namespace {

constexpr float most_ratio = 1e15F; // sums and squares of these are still finite

// Keeps 32 partial sums, since the compiler may not reorder a single sum of floats to vectorise it.
template <typename Term>
[[gnu::always_inline]] inline float sum_of(std::span<const float> values, Term term) {
    constexpr std::size_t partials = 32;
    std::array<float, partials> sums{};
    for (; values.size() >= partials; values = values.subspan(partials))
        for (std::size_t i = 0; i < partials; ++i)
            sums[i] += term(values[i]);
    for (std::size_t i = 0; i < values.size(); ++i)
        sums[i] += term(values[i]);
    return std::reduce(sums.begin(), sums.end());
}

OZMA_VECTORIZED float block_level(const LevelRule& rule, std::span<const float> powers) {
    // A float's bits are nearly its logarithm, so their mean gives the geometric mean. Zeros are left out.
    std::uint64_t bits = 0;
    std::uint32_t positive = 0;
    for (const float power : powers) {
        bits += std::bit_cast<std::uint32_t>(power);
        positive += std::bit_cast<std::uint32_t>(power) != 0 ? 1U : 0U;
    }
    float level = rule.first_guess * std::bit_cast<float>(static_cast<std::uint32_t>(bits / std::max(positive, 1U)));
    for (int round = 0; round < 2; ++round)
        level = sum_of(powers, [most = rule.clip * level](float power) { return power < most ? power : most; }) *
                rule.clipped_to_level / static_cast<float>(powers.size());
    return level;
}

OZMA_VECTORIZED void add_stretch(std::span<const float> powers, float level, float step, float gamma_shape,
                                 float* __restrict cells) {
    const float* __restrict const values = powers.data();
    for (std::int32_t i = 0; i < static_cast<std::int32_t>(powers.size()); ++i) {
        const float ratio = values[i] / (level + step * static_cast<float>(i));
        cells[i] += gamma_shape * ((ratio < most_ratio ? ratio : most_ratio) - 1);
    }
}

// Adds gamma_shape * (power / level - 1) to the cell of each power. `levels` receives the blocks' levels.
void add_excess(const LevelRule& rule, std::span<const float> powers, std::size_t bin_columns, float gamma_shape,
                std::vector<float>& levels, std::span<float> cells) {
    const std::size_t size = rule.block_bins * bin_columns;
    std::vector<float> padded(rule.blocks + 4);
    for (std::size_t block = 0; block < rule.blocks; ++block)
        padded[block + 2] =
            block_level(rule, powers.subspan(block * size, block + 1 < rule.blocks ? size : std::dynamic_extent));
    padded[0] = padded[1] = padded[2];
    padded[rule.blocks + 3] = padded[rule.blocks + 2] = padded[rule.blocks + 1];
    levels.resize(rule.blocks);
    for (std::size_t block = 0; block < rule.blocks; ++block) {
        std::array<float, 5> near{};
        std::copy_n(&padded[block], near.size(), near.begin());
        levels[block] = median(near);
    }

    for (std::size_t next = 0; next <= rule.blocks; ++next) {
        const std::size_t first = next == 0 ? 0 : next * size - size / 2;
        const std::size_t end = next == rule.blocks ? powers.size() : (next + 1) * size - size / 2;
        const float from = levels[std::max<std::size_t>(next, 1) - 1];
        const float to = levels[std::min(next, rule.blocks - 1)];
        const float step = (to - from) / static_cast<float>(size);
        if (std::isnormal(from) && std::isnormal(to))
            add_stretch(powers.subspan(first, end - first), from + step / 2, step, gamma_shape, &cells[first]);
    }
}

OZMA_VECTORIZED void to_every_other(std::span<const std::complex<float>> bins, float* __restrict powers) {
    const float* __restrict const parts = reinterpret_cast<const float*>(bins.data());
    for (std::size_t k = 0; k < bins.size(); ++k)
        powers[2 * k] = parts[2 * k] * parts[2 * k] + parts[2 * k + 1] * parts[2 * k + 1];
}

} // namespace

LevelRule::LevelRule(std::size_t bins, double gamma_shape)
    : block_bins(std::min(std::clamp<std::size_t>(std::bit_floor(bins) / 64, 64, 512), bins)),
      blocks(bins / block_bins), first_guess(static_cast<float>(1.06 * (1 + 0.8 / gamma_shape))),
      clip(static_cast<float>(gamma_quantile(gamma_shape, 0.99))),
      clipped_to_level(
          static_cast<float>(1 / clamped_gamma_mean(gamma_shape, gamma_quantile(gamma_shape, 1e-9), clip))) {}

fft::Chirp chirp_for(const TrackPlan& plan, std::size_t chirp, bool odd) {
    const double size = to_double(plan.axes.fft_size());
    return fft::dechirp(plan.chirps[chirp] / (size * size), ((odd ? 1 : 0) - plan.chirps[chirp]) / 2 / size);
}

RowMaker::RowMaker(const TrackPlan& plan)
    : plan_(plan), rule_(plan.axes.bins(), plan.gamma_shape), unpacker_(plan.axes.recording().sample_format),
      cells_(plan.axes.bins() * plan.bin_columns) {
    if (plan.stored())
        return;
    fft_.emplace(plan.axes.fft_size(), true,
                 effort_for(plan.axes.fft_size(), 2 * plan.chirps.size() * plan.axes.samples()));
    frame_.resize(plan.axes.fft_size());
    powers_.resize(cells_.size());
}

std::uint64_t RowMaker::memory_bytes(const TrackPlan& plan) {
    return plan.stored() ? plan.axes.bins() * sizeof(float) : plan.axes.fft_size() * 48;
}

std::span<const float> RowMaker::make(std::span<const std::byte> samples, const RowBatch& batch,
                                      const RowBatch::Row& row, const RowBatch::Channel& channel, std::size_t chirp) {
    const std::size_t polarizations = plan_.axes.recording().polarizations;
    std::ranges::fill(cells_, 0);
    for (const std::uint32_t frame : row.frames)
        for (std::size_t stream = channel.channel * polarizations; stream < (channel.channel + 1) * polarizations;
             ++stream)
            if (batch.live[stream] != 0)
                add_excess(rule_, powers_of(samples, frame, stream, chirp), plan_.bin_columns,
                           static_cast<float>(plan_.gamma_shape), levels_, cells_);
    return std::span(cells_).subspan(static_cast<std::size_t>(channel.columns.first - channel.origin),
                                     channel.columns.size());
}

std::span<const float> RowMaker::powers_of(std::span<const std::byte> samples, std::size_t frame, std::size_t stream,
                                           std::size_t chirp) {
    if (!fft_)
        return {reinterpret_cast<const float*>(samples.data()) + frame * cells_.size(), cells_.size()};

    const RecordingInfo& info = plan_.axes.recording();
    const std::size_t size = frame_.size();
    const std::size_t first = frame * size * info.group_streams() + stream;
    if (info.sample_format.complex) {
        unpacker_.unpack(samples, first, info.group_streams(), {reinterpret_cast<float*>(frame_.data()), 2 * size});
    } else {
        unpacker_.unpack(samples, first, info.group_streams(), powers_);
        std::ranges::copy(powers_, frame_.begin());
    }
    for (std::size_t i = 0; i < plan_.window.size(); ++i)
        frame_[i] *= plan_.window[i];

    const auto [first_bin, bins] = plan_.axes.band();
    const std::size_t before_wrap = std::min(bins, size - first_bin);
    for (const bool odd : {false, true}) {
        apply_chirp(chirp_for(plan_, chirp, odd), 0, frame_, fft_->input());
        const std::span<const std::complex<float>> spectrum = fft_->run();
        float* const powers = powers_.data() + (odd ? 1 : 0);
        to_every_other(spectrum.subspan(first_bin, before_wrap), powers);
        if (before_wrap < bins)
            to_every_other(spectrum.first(bins - before_wrap), powers + 2 * before_wrap);
    }
    return powers_;
}

double RowMaker::dynamic_range() const {
    return levels_.empty() ? 0 : std::reduce(powers_.begin(), powers_.end(), 0.0) / std::ranges::min(levels_);
}

} // namespace ozma::drift
