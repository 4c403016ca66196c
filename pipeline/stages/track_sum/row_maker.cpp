#include "pipeline/stages/track_sum/row_maker.hpp"

#include "pipeline/compute/dechirp.hpp"
#include "pipeline/core/compiler.hpp"

#include <numeric>

namespace ozma::drift {
namespace {

OZMA_VECTORIZED void to_every_other(std::span<const std::complex<float>> bins, float* __restrict powers) {
    const float* __restrict const parts = reinterpret_cast<const float*>(bins.data());
    for (std::size_t k = 0; k < bins.size(); ++k)
        powers[2 * k] = parts[2 * k] * parts[2 * k] + parts[2 * k + 1] * parts[2 * k + 1];
}

} // namespace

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
