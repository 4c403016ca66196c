#include "pipeline/stages/track_sum/row_maker.hpp"

#include "pipeline/compute/dechirp.hpp"
#include "pipeline/core/compiler.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>

namespace ozma::drift {
namespace {

constexpr float most_ratio = 1e15F; // sums and squares of these are still finite

// Adds gamma_shape * (power / level - 1) to the cell of each power that is neither missing nor dead.
OZMA_VECTORIZED void add_excess(std::span<const float> powers, const float* __restrict levels, float gamma_shape,
                                float* __restrict cells) {
    const float* __restrict const values = powers.data();
    for (std::size_t i = 0; i < powers.size(); ++i) {
        const float ratio = values[i] / levels[i];
        const float excess = gamma_shape * ((ratio < most_ratio ? ratio : most_ratio) - 1);
        const std::uint32_t is_live = (values[i] >= 0 ? ~0U : 0U) & (levels[i] >= least_live_level ? ~0U : 0U);
        cells[i] += std::bit_cast<float>(std::bit_cast<std::uint32_t>(excess) & is_live); // a branch is not vectorised
    }
}

OZMA_VECTORIZED void to_every_other(std::span<const std::complex<float>> bins, float* __restrict powers) {
    const float* __restrict const parts = reinterpret_cast<const float*>(bins.data());
    for (std::size_t k = 0; k < bins.size(); ++k)
        powers[2 * k] = parts[2 * k] * parts[2 * k] + parts[2 * k + 1] * parts[2 * k + 1];
}

} // namespace

BlockRule level_blocks(const Grid& grid) {
    const std::size_t bins = grid.axes.bins();
    BlockRule rule{.correlation = static_cast<float>(grid.bins_per_value * to_double(grid.bin_columns))};
    if (!grid.stored()) { // single powers scatter so widely that only long blocks give their level
        rule.size = grid.bin_columns * std::min(std::clamp<std::size_t>(std::bit_floor(bins) / 64, 64, 512), bins);
        return rule;
    }
    // Short blocks follow the edges of coarse channels, whether or not the file says where those are. The median must
    // still pass over the widest smear, and over a signal of 190 bins, or of a third of a narrow file.
    const std::size_t wanted = std::max<std::size_t>(64, std::bit_ceil(whole_up(grid.max_slope)));
    rule.size =
        std::min(std::clamp<std::size_t>(std::bit_floor(bins) / 16, grid.gamma_shape < 8 ? 16 : 8, wanted), bins);
    const std::size_t blocks = rule.count(bins);
    rule.reach = std::clamp<std::size_t>(
        std::min(std::max<std::size_t>(192 / rule.size, 3), std::max<std::size_t>(blocks / 3, 4)), 2, 8);
    rule.smoothing = blocks < 64 ? 0 : std::clamp<std::size_t>(blocks / 16, 8, 24);
    return rule;
}

PowerRule level_rule(const Grid& grid) {
    return {level_blocks(grid), grid.gamma_shape, grid.stored()};
}

float spectrum_loudness(std::span<const float> nodes) {
    const std::span<const float> blocks = nodes.subspan(1, nodes.size() - 2);
    std::array<float, loudness_places> some{};
    for (std::size_t i = 0; i < some.size(); ++i)
        some[i] = blocks[(2 * i + 1) * blocks.size() / (2 * some.size())];
    return short_median(some);
}

float row_loudness(std::span<const float> of_spectra) {
    double sum = 0;
    double count = 0;
    for (const float loudness : of_spectra)
        if (loudness >= least_live_level) {
            sum += std::log(loudness);
            count += 1;
        }
    return count > 0 ? static_cast<float>(std::exp(sum / count)) : 0;
}

std::vector<float> loudness_of_rows(const TrackPlan& plan, const RowBatch& batch, std::span<const float> of_spectra) {
    const std::size_t polarizations = plan.axes.recording().polarizations;
    const std::size_t streams = batch.live.size();
    std::vector<float> of_rows;
    std::vector<float> own;
    for (const RowBatch::Row& row : batch.rows) {
        for (const RowBatch::Channel& channel : batch.channels) {
            own.clear();
            for (std::size_t frame = 0; frame < row.frames.size(); ++frame)
                for (std::size_t stream = channel.channel * polarizations;
                     stream < (channel.channel + 1) * polarizations; ++stream)
                    if (batch.live[stream] != 0)
                        own.push_back(of_spectra[frame * streams + stream]);
            of_rows.push_back(row_loudness(own));
        }
        of_spectra = of_spectra.subspan(row.frames.size() * streams);
    }
    return of_rows;
}

std::span<const float> stored_powers(std::span<const std::byte> spectra, std::size_t bins, std::size_t frame,
                                     const std::vector<bool>* is_blank, std::vector<float>& copy) {
    const std::span powers(reinterpret_cast<const float*>(spectra.data()) + frame * bins, bins);
    if (is_blank == nullptr)
        return powers;
    copy.resize(bins);
    for (std::size_t k = 0; k < bins; ++k)
        copy[k] = (*is_blank)[frame * bins + k] ? std::numeric_limits<float>::quiet_NaN() : powers[k];
    return copy;
}

fft::Chirp chirp_for(const TrackPlan& plan, std::size_t chirp, bool odd) {
    const double size = to_double(plan.axes.fft_size());
    return fft::dechirp(plan.chirps[chirp] / (size * size), ((odd ? 1 : 0) - plan.chirps[chirp]) / 2 / size);
}

RowMaker::RowMaker(const TrackPlan& plan)
    : plan_(plan), rule_(level_rule(plan)), unpacker_(plan.axes.recording().sample_format),
      levels_(plan.axes.bins() * plan.bin_columns), cells_(levels_.size()) {
    if (plan.stored())
        return;
    fft_.emplace(plan.axes.fft_size(), true,
                 effort_for(plan.axes.fft_size(), 2 * plan.chirps.size() * plan.axes.samples()));
    frame_.resize(plan.axes.fft_size());
    powers_.resize(cells_.size());
}

std::uint64_t RowMaker::memory_bytes(const TrackPlan& plan) {
    return plan.stored() ? 3 * plan.axes.bins() * sizeof(float) : plan.axes.fft_size() * 56;
}

std::span<const float> RowMaker::make(std::span<const std::byte> samples, const RowBatch& batch,
                                      const RowBatch::Row& row, const RowBatch::Channel& channel, std::size_t chirp) {
    const std::size_t polarizations = plan_.axes.recording().polarizations;
    std::ranges::fill(cells_, 0);
    loudness_.clear();
    for (const std::uint32_t frame : row.frames)
        for (std::size_t stream = channel.channel * polarizations; stream < (channel.channel + 1) * polarizations;
             ++stream)
            if (batch.live[stream] != 0) {
                const std::span<const float> powers =
                    fft_ ? powers_of(samples, frame, stream, chirp)
                         : stored_powers(samples, cells_.size(), frame, batch.is_blank, powers_);
                loudness_.push_back(spectrum_loudness(measure_level(powers, rule_, levels_)));
                add_excess(powers, levels_.data(), static_cast<float>(plan_.gamma_shape), cells_.data());
            }
    return std::span(cells_).subspan(static_cast<std::size_t>(channel.columns.first - channel.origin),
                                     channel.columns.size());
}

std::span<const float> RowMaker::powers_of(std::span<const std::byte> samples, std::size_t frame, std::size_t stream,
                                           std::size_t chirp) {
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
    return loudness_.empty() || !fft_ ? 0
                                      : std::reduce(powers_.begin(), powers_.end(), 0.0) / std::ranges::min(levels_);
}

} // namespace ozma::drift
