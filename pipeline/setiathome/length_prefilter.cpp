#include "pipeline/setiathome/length_prefilter.hpp"

#include "pipeline/setiathome/scores.hpp"

namespace ozma::multibeam {
namespace {

// A long launch freezes a desktop, and its driver may end it.
constexpr double launch_sums_per_compute_unit = 1e9;

} // namespace

LengthPrefilter::LengthPrefilter(fft::Device& device, const Unit& unit, const Length& length)
    : length_(length), least_spike_(least_spike_score(unit)), compute_units_(device.compute_units()),
      weights_(device.make_buffer(length.frames * sizeof(float))) {
    fft::Transform transform{.size = length.bins, .chirp_frames = length.frames};
    if (needs_powers() || !length.autocorrelations)
        spectra_.emplace(device, transform);
    if (length.autocorrelations) {
        transform.output.cosine_order = true;
        reordered_spectra_.emplace(device, transform);
        cosines_.emplace(device, fft::Transform{.size = length.bins / 2});
        autocorrelations_ = make_autocorrelation_kernel(device);
    }
    if (length.gaussians)
        gaussians_.emplace(device, unit);
    if (length.has_segments())
        segments_.emplace(device, unit, length);
    if (!length.folds.empty())
        pulses_.emplace(device, unit, length);
}

std::size_t LengthPrefilter::means_bytes() const {
    return segments_ ? length_.segments.count * length_.bins * sizeof(float) : 0;
}

std::size_t LengthPrefilter::work_bytes() const {
    const std::size_t tiles =
        pulses_ && pulses_->make_tiles() != nullptr
            ? means_bytes() / pulses_->tile_bins * pulses_->tiling.packs * pulses_->tiling.tile_pitch
            : 0;
    return std::max(tiles, cosines_ ? length_.frames * length_.bins * sizeof(float) : 0);
}

void LengthPrefilter::enqueue(TimedQueue& queue, const Buffers& buffers, std::size_t first_slot, std::size_t pairs,
                              bool pulses) {
    const Segments& segments = length_.segments;
    const Batch batch{as_uint(first_slot),     as_uint(length_.frames),   as_uint(length_.bins),
                      as_uint(segments.width), as_uint(segments.advance), as_uint(segments.count)};
    fft::DetectBatch detect{buffers.samples,
                            buffers.chirps,
                            first_slot,
                            pairs,
                            weights_,
                            least_spike_,
                            needs_powers() ? buffers.powers : cl::Buffer(),
                            buffers.scores};
    if (spectra_) {
        spectra_->enqueue(queue.get(), detect);
        queue.mark(Stage::spectra);
    }
    if (gaussians_) {
        queue.launch(*gaussians_, pairs * fft::divide_up(length_.bins, gaussians_->group_items), batch, buffers.scores,
                     buffers.powers, gaussians_->fitting);
        queue.mark(Stage::gaussians);
    }
    if (length_.triplets || pulses) {
        queue.launch(*segments_, pairs * segments.count * length_.bins / segments_->lanes, batch, buffers.scores,
                     buffers.powers, buffers.means, segments_->lanes, segments_->threshold);
        queue.mark(Stage::triplets);
    }
    if (pulses)
        enqueue_pulses(queue, buffers, batch, pairs * segments.count * length_.bins / pulses_->tile_bins);
    if (cosines_) {
        detect.powers = buffers.powers;
        reordered_spectra_->enqueue(queue.get(), detect);
        queue.mark(Stage::spectra);
        cosines_->enqueue(queue.get(), {{buffers.powers()}, {buffers.work()}, pairs * length_.frames});
        queue.launch(autocorrelations_, pairs * length_.frames, batch, buffers.scores, buffers.work);
        queue.mark(Stage::autocorrelations);
    }
}

void LengthPrefilter::enqueue_pulses(TimedQueue& queue, const Buffers& buffers, const Batch& batch, std::size_t tiles) {
    PulseKernel& pulses = *pulses_;
    if (pulses.make_tiles() != nullptr)
        queue.launch({pulses.make_tiles, pulses.group_items}, tiles, batch, buffers.powers, buffers.means, buffers.work,
                     pulses.tiling);

    const std::size_t groups = tiles * pulses.tiling.slices;
    const double group_sums =
        to_double(batch.width) * batch.width * to_double(pulses.tile_bins) / 2 / pulses.tiling.slices;
    const std::size_t most =
        compute_units_ * static_cast<std::size_t>(std::ceil(launch_sums_per_compute_unit / group_sums));
    for (std::size_t first = 0; first < groups; first += most)
        queue.launch(pulses, std::min(most, groups - first), batch, buffers.scores, buffers.powers, buffers.means,
                     buffers.work, pulses.tiling, pulses.families, pulses.scales, as_uint(first),
                     cl::Local(pulses.given_bytes));
    queue.mark(Stage::pulses);
}

} // namespace ozma::multibeam
