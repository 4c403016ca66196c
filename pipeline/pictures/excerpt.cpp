#include "pipeline/pictures/excerpt.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/stream/dropouts.hpp"

namespace ozma::pictures {
namespace {

constexpr auto blank = static_cast<float>(no_value);

// It has no branch, so that it is vectorised.
OZMA_VECTORIZED void offset_or_blank(std::span<float> values, float offset, float missing) {
    for (float& value : values)
        value +=
            (static_cast<unsigned>(value == missing) | static_cast<unsigned>(value * 0 != 0)) != 0 ? blank : offset;
}

} // namespace

Excerpt::Excerpt(const PictureContext& context, std::size_t frame_samples)
    : context_(context), packed_(context.recording.packed()), source_(packed_ ? *packed_ : context.recording),
      info_(source_.info), unpacker_(info_.sample_format), frame_samples_(frame_samples) {}

void Excerpt::load(std::size_t channel_group, std::uint64_t first_sample, std::size_t count) {
    skipped_ = info_.step_bits() % 8 == 0 ? 0 : first_sample % 8;
    bytes_.resize(info_.group_bytes(skipped_ + count));
    lost_.assign(fft::divide_up(skipped_ + count, frame_samples_), false);
    const std::size_t frame_bits = frame_samples_ * info_.step_bits();
    for (const Gap& gap : source_.read({info_.group_bytes(first_sample - skipped_), {channel_group}, {bytes_}}))
        mark_frames(lost_, frame_bits, gap.begin, gap.end);
    mark_dropouts(lost_, frame_bits, bytes_, info_);
}

void Excerpt::voltages(std::size_t stream, std::size_t first, std::span<std::complex<float>> samples) {
    const std::size_t streams = info_.group_streams();
    const std::size_t start = skipped_ + first;
    if (info_.sample_format.complex) {
        unpacker_.unpack(bytes_, start * streams + stream, streams, parts_of(samples));
    } else {
        floats_.resize(samples.size());
        unpacker_.unpack(bytes_, start * streams + stream, streams, floats_);
        std::ranges::copy(floats_, samples.begin());
    }
    for (std::size_t frame = start / frame_samples_; frame * frame_samples_ < start + samples.size(); ++frame)
        if (lost_[frame]) {
            const std::size_t from = std::max(frame * frame_samples_, start) - start;
            const std::size_t end = std::min((frame + 1) * frame_samples_ - start, samples.size());
            std::ranges::fill(samples.subspan(from, end - from), 0);
        }
}

std::span<const float> Excerpt::spectrum(std::size_t sample, IndexRange bins) {
    const StoredNoise noise = context_.noise.value_or(StoredNoise{});
    floats_.resize(bins.size());
    unpacker_.unpack(bytes_, sample * info_.spectra->bins + bins.first, 1, floats_);
    offset_or_blank(floats_, static_cast<float>(noise.offset), noise.zero_is_missing ? 0 : blank);
    if (is_lost(sample))
        std::ranges::fill(floats_, blank);
    return floats_;
}

} // namespace ozma::pictures
