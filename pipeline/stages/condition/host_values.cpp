#include "pipeline/core/compiler.hpp"
#include "pipeline/input/unpacker.hpp"
#include "pipeline/stages/condition/spectra_values.hpp"
#include "pipeline/stages/condition/spectrogram.hpp"

#include <numeric>

namespace ozma::dispersed {
namespace {

OZMA_VECTORIZED void blank_zeros(std::span<float> values) {
    for (float& value : values)
        value = value == 0 ? missing : value;
}

OZMA_VECTORIZED void scale_spectrum(const float* __restrict values, const Scaling& scaling, float* __restrict scaled) {
    const float* __restrict const means = scaling.means.data();
    const float* __restrict const gains = scaling.gains.data();
    for (std::size_t c = 0, count = scaling.means.size(); c < count; ++c)
        scaled[c] = if_finite(values[c], (values[c] - means[c]) * gains[c]);
}

OZMA_VECTORIZED void sum_block(const float* __restrict values, std::size_t pitch, const float* __restrict means,
                               std::span<float> sums) {
    static_assert(allan_block == 4);
    for (std::size_t c = 0; c < sums.size(); ++c)
        sums[c] = (values[c] - means[c]) + (values[pitch + c] - means[c]) + (values[2 * pitch + c] - means[c]) +
                  (values[3 * pitch + c] - means[c]);
}

// Adds the clipped size of the difference of two blocks to `sizes`, and leaves their sum in `later`.
OZMA_VECTORIZED void add_pair(const float* __restrict earlier, float* __restrict later, const float* __restrict gains,
                              float scale, std::span<float> sizes) {
    float* __restrict const totals = sizes.data();
    for (std::size_t c = 0; c < sizes.size(); ++c) {
        const float size = std::abs(later[c] - earlier[c]) * gains[c] * scale;
        const float clipped = size > allan_clip ? allan_clip : size;
        totals[c] += clipped >= 0 ? clipped : 0;
        later[c] += earlier[c];
    }
}

OZMA_VECTORIZED void add_squares(std::span<const float> spectrum, float* __restrict previous, float* __restrict changes,
                                 float* __restrict lows, float* __restrict counts) {
    const float* __restrict const values = spectrum.data();
    for (std::size_t c = 0; c < spectrum.size(); ++c) {
        const float live = values[c] * previous[c] != 0 ? 1 : 0;
        const float change = live * (values[c] - previous[c]);
        const float low = (values[c] - std::abs(values[c])) / 2;
        changes[c] += change * change;
        lows[c] += low * low;
        counts[c] += live;
        previous[c] = values[c];
    }
}

class HostValues final : public SpectraValues {
public:
    explicit HostValues(const SliceLayout& layout)
        : layout_(layout), channels_(layout.places.size()), unpacker_(layout.format), spectrum_(channels_) {}

    void load(SliceBytes& bytes, std::size_t samples) override {
        const std::vector<SliceLayout::Place>& places = layout_.places;
        if (layout_.is_worked_in_place()) {
            view_ = {reinterpret_cast<float*>(bytes.lanes[places[0].lane].data()) + places[0].bin, layout_.bins,
                     samples, channels_};
        } else {
            unpacked_.resize(samples * channels_);
            view_ = {unpacked_.data(), channels_, samples, channels_};
            for (const IndexRange& own : layout_.neighbours())
                unpack(bytes, own);
        }
        for (std::size_t sample = 0; sample < samples && layout_.zero_is_missing; ++sample)
            blank_zeros({view_.at(sample), channels_});
    }

    Summary sum_pieces(IndexRange samples) override {
        return summary_ = dispersed::sum_pieces({view_.at(samples.first), view_.pitch, samples.size(), channels_});
    }

    Summary sum_differences(const Scaling& scaling) override {
        const std::size_t scales = allan_scales(view_.samples);
        summary_.assign(scales * channels_, 0);
        std::vector waiting(scales + 1, std::vector<float>(channels_)); // the first block of each scale's pair
        for (std::size_t block = 0; block < view_.samples / allan_block; ++block) {
            sum_block(view_.at(block * allan_block), view_.pitch, scaling.means.data(), spectrum_);
            std::size_t scale = 0;
            for (; scale < scales && (block >> scale) % 2 == 1; ++scale)
                add_pair(waiting[scale].data(), spectrum_.data(), scaling.gains.data(),
                         1 / std::sqrt(static_cast<float>(2 * allan_block << scale)),
                         std::span(summary_).subspan(scale * channels_, channels_));
            std::swap(waiting[scale], spectrum_);
        }
        return summary_;
    }

    Summary survey(const Scaling& scaling) override {
        const auto sum_of_part = [&](const float* values, std::size_t part, std::size_t parts) {
            const IndexRange own = part_of_band(channels_, part, parts);
            return std::reduce(values + own.first, values + own.end);
        };
        const std::size_t strips = std::min(channels_, max_strips);
        const std::size_t parts = std::min(channels_, max_loudness_parts);
        std::vector<std::size_t> borders; // of the strips
        for (std::size_t strip = 0; strip <= strips; ++strip)
            borders.push_back(part_of_band(channels_, strip, strips).first);
        summary_.resize(strips * view_.samples);
        std::vector<float> previous(channels_);
        std::vector<float> squares(3 * channels_); // of the block in hand
        for (std::size_t sample = 0; sample < view_.samples; ++sample) {
            scale_spectrum(view_.at(sample), scaling, spectrum_.data());
            for (std::size_t strip = 0; strip < strips; ++strip)
                summary_[strip * view_.samples + sample] =
                    std::reduce(spectrum_.data() + borders[strip], spectrum_.data() + borders[strip + 1]);
            add_squares(spectrum_, previous.data(), squares.data(), &squares[channels_], &squares[2 * channels_]);
            if ((sample + 1) % loudness_block != 0)
                continue;
            for (std::size_t i = 0; i < 3 * parts; ++i)
                summary_.push_back(sum_of_part(&squares[i % 3 * channels_], i / 3, parts));
            std::ranges::fill(squares, 0.0F);
        }
        return summary_;
    }

    Summary project(const Scaling& scaling, std::span<const float> signal, float most) override {
        summary_.assign(2 * channels_, 0);
        for (std::size_t sample = 0; sample < view_.samples; ++sample) {
            scale_spectrum(view_.at(sample), scaling, spectrum_.data());
            const float own = signal[sample];
            for (std::size_t c = 0; c < channels_; ++c) {
                summary_[c] += std::clamp(spectrum_[c], -most, most) * own;
                summary_[channels_ + c] += spectrum_[c] != 0 ? own * own : 0;
            }
        }
        return summary_;
    }

    void subtract(std::span<const float> amounts, std::span<const float> signal) override {
        for (std::size_t sample = 0; sample < view_.samples; ++sample)
            std::transform(amounts.begin(), amounts.end(), view_.at(sample), view_.at(sample),
                           [own = signal[sample]](float amount, float value) { return value - amount * own; });
    }

    void rescale(std::span<const Patch> patches, const Scaling& scaling, std::span<const float> levels) override {
        for (const Patch& patch : patches)
            for (std::size_t sample = patch.samples.first; sample < patch.samples.end; ++sample)
                for (std::size_t c = patch.channels.first; c < patch.channels.end; ++c)
                    if (float& value = view_.at(sample)[c]; scaling.gains[c] != 0)
                        value = levels[c] + (value - scaling.means[c]) * scaling.gains[c] * patch.factor;
    }

    void write(const Scaling& scaling, std::size_t first, Chunk& chunk) override {
        constexpr std::size_t tile = 16;                                        // floats in a cache line
        const std::size_t apart = (fft::divide_up(channels_, tile) | 1) * tile; // odd, to spread over the cache's sets
        std::vector<float> spectra(tile * apart);
        chunk.power.resize(channels_ * layout_.chunk_samples);
        for (std::size_t done = 0; done < chunk.samples; done += tile) {
            const std::size_t count = std::min(tile, chunk.samples - done);
            for (std::size_t i = 0; i < count; ++i)
                scale_spectrum(view_.at(first + done + i), scaling, &spectra[i * apart]);
            for (std::size_t c = 0; c < channels_; ++c)
                for (std::size_t i = 0; i < count; ++i)
                    chunk.power[c * layout_.chunk_samples + done + i] = spectra[i * apart + c];
        }
    }

private:
    void unpack(const SliceBytes& bytes, IndexRange neighbours) {
        const SliceLayout::Place first = layout_.places[neighbours.first];
        const std::size_t lowest = std::min(first.bin, layout_.places[neighbours.end - 1].bin);
        for (std::size_t sample = 0; sample < view_.samples; ++sample) {
            const std::span<float> own(view_.at(sample) + neighbours.first, neighbours.size());
            unpacker_.unpack(bytes.lanes[first.lane], sample * layout_.bins + lowest, 1, own);
            if (lowest != first.bin)
                std::ranges::reverse(own);
        }
    }

    const SliceLayout& layout_;
    std::size_t channels_;
    Unpacker unpacker_;
    SpectraView view_;
    std::vector<float> unpacked_; // unless the slice's own floats serve
    std::vector<float> spectrum_;
    std::vector<float> summary_;
};

} // namespace

std::vector<IndexRange> SliceLayout::neighbours() const {
    std::vector<IndexRange> ranges;
    for (std::size_t c = 0; c < places.size(); ++c) {
        const bool follows = c > 0 && places[c].lane == places[c - 1].lane &&
                             (places[c].bin == places[c - 1].bin + 1 || places[c].bin + 1 == places[c - 1].bin);
        if (!follows)
            ranges.push_back({c, c});
        ++ranges.back().end;
    }
    return ranges;
}

bool SliceLayout::is_worked_in_place() const {
    return format.bits == 32 && neighbours().size() == 1 && places.front().bin <= places.back().bin;
}

std::unique_ptr<SpectraValues> make_host_values(const SliceLayout& layout) {
    return std::make_unique<HostValues>(layout);
}

} // namespace ozma::dispersed
