// Stored spectra: each channel is levelled and scaled by its own noise. In turn, and each only where the chunk shows
// it, come bad channels, steps, uneven scatter, a slow common level, bursts and dips, and other undispersed signals.
#include "pipeline/core/number.hpp"
#include "pipeline/stages/condition/bad_channels.hpp"
#include "pipeline/stages/condition/bursts.hpp"
#include "pipeline/stages/condition/common_signal.hpp"
#include "pipeline/stages/condition/condition.hpp"
#include "pipeline/stages/condition/loudness.hpp"
#include "pipeline/stages/condition/steps.hpp"

#include <numeric>

namespace ozma::dispersed {
namespace {

// A view of the band's channels, from the highest frequency down. They are copied only if the file has another order.
SpectraView read_view(const RunInput& input, const StoredNoise& noise, IndexRange window, SliceBytes& bytes,
                      Workspace& workspace) {
    const Band& band = input.plan.band;
    const std::size_t channels = band.channels.size();
    SpectraView view{nullptr, channels, window.size(), channels, noise.zero_is_missing ? 0 : missing};
    const auto first_of = [&](std::size_t c) {
        const Channel& channel = band.channels[c];
        return reinterpret_cast<float*>(bytes.lanes[input.lane_of(channel)].data()) + channel.bin;
    };
    const std::size_t bins = input.axes.bins();
    const std::ptrdiff_t step = band.channels.front().width_hz < 0 ? 1 : -1;
    for (std::size_t first = 0, end = 0; first < channels; first = end) { // channels that are neighbours in the file
        for (end = first + 1; end < channels && first_of(end) == first_of(end - 1) + step;)
            ++end;
        if (end - first == channels && step > 0)
            return {first_of(0), bins, view.samples, channels, view.blank};
        workspace.resize(1);
        workspace[0].resize(view.samples * channels);
        view.values = workspace[0].data();
        for (std::size_t sample = 0; sample < view.samples; ++sample) {
            const float* const from = first_of(step > 0 ? first : end - 1) + sample * bins;
            if (step > 0)
                std::copy_n(from, end - first, view.at(sample) + first);
            else
                std::reverse_copy(from, from + (end - first), view.at(sample) + first);
        }
    }
    return view;
}

// Blanks what the recording has lost.
void blank_gaps(const SliceBytes& bytes) {
    for (const Gap& gap : bytes.gaps)
        std::fill(reinterpret_cast<float*>(bytes.lanes[gap.buffer].data()) + gap.begin / sizeof(float),
                  reinterpret_cast<float*>(bytes.lanes[gap.buffer].data()) + gap.end / sizeof(float), missing);
}

// A chunk's spectra with their margins. Every change to the values is followed by a new measurement.
class Spectra {
public:
    // The chunk starts at the view's sample `first`.
    Spectra(const DmPlan& plan, const StoredNoise& noise, const SpectraView& view, std::size_t first, Chunk& chunk)
        : plan_(plan), band_(plan.band), view_(view), first_(first), chunk_(chunk), channels_(view.channels),
          gamma_shape_(static_cast<float>(noise.gamma_shape)), noises_(measure_channels(view_, {})) {
        for (std::size_t c = 0; c < channels_; ++c) {
            const bool is_dead = noises_[c].deviation == 0;
            chunk_.share.dead += (is_dead ? 1 : 1 - noises_[c].count / to_double(view_.samples)) / to_double(channels_);
        }
        if (plan_.masks)
            drop_bad_channels(view_, plan_, noises_);
        survey();
    }

    // Brings every steady stretch of each channel to the channel's mean and deviation.
    void even_out_steps() {
        const std::vector<IndexRange> stretches = steady_stretches(spectrogram_, plan_);
        if (stretches.size() == 1)
            return;
        for (const IndexRange& stretch : stretches) {
            const SpectraView own{view_.at(stretch.first), view_.pitch, stretch.size(), channels_, view_.blank};
            const Scaling scaling(measure_channels(own, {}), 1, view_.blank);
            change(stretch, {0, channels_}, [&](float value, std::size_t /*sample*/, std::size_t c) {
                return scaling.gains[c] > 0
                           ? noises_[c].mean + (value - scaling.means[c]) * scaling.gains[c] * noises_[c].deviation
                           : missing;
            });
        }
        chunk_.detrended = true;
        measure_afresh();
    }

    // Otherwise masks and the recording's ends would be steps.
    void subtract_slow_level() {
        if (const std::vector<float> level = slow_common_level(spectrogram_, plan_); !level.empty()) {
            subtract(level);
            chunk_.detrended = true;
        }
    }

    void mask_bursts() {
        constexpr int max_rounds = 3; // strong bursts hide weak ones, by what they add to the noise
        for (int round = 0; round < max_rounds; ++round) {
            const Bursts bursts = find_bursts(spectrogram_, plan_);
            if (bursts.masks.empty())
                return;
            bursts.note(1, first_, band_, chunk_);
            for (const Mask& mask : bursts.masks)
                change(mask.columns, mask.channels, [&](float /*value*/, std::size_t sample, std::size_t /*c*/) {
                    chunk_.share.masked += sample - first_ < chunk_.samples ? value_share_ : 0;
                    return missing;
                });
            measure();
        }
    }

    void subtract_undispersed_signals() {
        constexpr int max_signals = 3;
        for (int round = 0; round < max_signals; ++round) {
            const std::vector<float> signal = undispersed_signal(spectrogram_, plan_);
            if (signal.empty())
                return;
            subtract(signal);
        }
    }

    // Brings the noise to the same size throughout, so that it can be measured and bursts can be judged.
    void even_out_scatter() {
        uneven_ = loudness_.stretches();
        for (const UnevenStretch& stretch : uneven_)
            divide_by_deviation(stretch);
        if (!uneven_.empty())
            measure();
    }

    // A second division gives a loud stretch the weight of its inverse variance. Nothing is measured after that.
    void weight_loud_stretches() {
        for (const UnevenStretch& loud : uneven_) {
            if (loud.variance < 1)
                continue;
            divide_by_deviation(loud);
            const double lost = 1 - 1 / loud.variance;
            chunk_.note_mask(loud.samples, first_, band_.frequencies_of(loud.channels), lost);
            if (loud.samples.first - first_ < chunk_.samples)
                chunk_.share.lowered += lost * value_share_ * to_double(loud.samples.size() * loud.channels.size());
        }
    }

    // Fills in the chunk's levels and power.
    void write() {
        const Scaling scaling = scaled();
        for (std::size_t c = 0; c < channels_; ++c)
            chunk_.levels.push_back({scaling.gains[c] > 0 ? gamma_shape_ : 0, scaling.means[c], scaling.gains[c]});
        constexpr std::size_t tile = 16;                                        // floats in a cache line
        const std::size_t apart = (fft::divide_up(channels_, tile) | 1) * tile; // odd, to spread over the cache's sets
        std::vector<float> spectra(tile * apart);
        chunk_.power.resize(channels_ * plan_.chunk_samples);
        for (std::size_t done = 0; done < chunk_.samples; done += tile) {
            const std::size_t count = std::min(tile, chunk_.samples - done);
            for (std::size_t i = 0; i < count; ++i)
                scaling.apply(view_.at(first_ + done + i), &spectra[i * apart]);
            for (std::size_t c = 0; c < channels_; ++c)
                for (std::size_t i = 0; i < count; ++i)
                    chunk_.power[c * plan_.chunk_samples + done + i] = spectra[i * apart + c];
        }

        for (std::size_t c = 0; c < channels_; ++c)
            if (noises_[c].bad) {
                chunk_.note_mask({0, chunk_.samples}, 0, band_.frequencies_of({c, c + 1}));
                chunk_.share.masked += noises_[c].count / to_double(view_.samples * channels_);
            }
    }

private:
    [[nodiscard]] Scaling scaled() const { return {noises_, gamma_shape_, view_.blank}; }

    // Replaces each value that is in use by `new_value(value, sample, channel)`.
    template <typename NewValue>
    void change(IndexRange samples, IndexRange channels, NewValue new_value) {
        for (std::size_t sample = samples.first; sample < samples.end; ++sample)
            for (std::size_t c = channels.first; c < channels.end; ++c)
                if (float& value = view_.at(sample)[c]; mask_of(value, view_.blank) != 0 && noises_[c].deviation > 0)
                    value = new_value(value, sample, c);
    }

    void divide_by_deviation(const UnevenStretch& stretch) {
        const float factor = 1 / std::sqrt(stretch.variance);
        change(stretch.samples, stretch.channels, [&](float value, std::size_t /*sample*/, std::size_t c) {
            return noises_[c].mean + (value - noises_[c].mean) * factor;
        });
    }

    // The matched filter: each channel loses as much of a common signal as it holds.
    void subtract(std::span<const float> signal) {
        const Scaling scaling = scaled();
        std::vector<float> spectrum(channels_);
        const float most = 8 * std::sqrt(gamma_shape_); // so that a burst in one channel does not sway its fit
        std::vector<float> products(channels_);
        std::vector<float> squares(channels_);
        for (std::size_t sample = 0; sample < view_.samples; ++sample) {
            scaling.apply(view_.at(sample), spectrum.data());
            for (std::size_t c = 0; c < channels_; ++c) {
                products[c] += std::clamp(spectrum[c], -most, most) * signal[sample];
                squares[c] += spectrum[c] != 0 ? signal[sample] * signal[sample] : 0;
            }
        }
        for (std::size_t c = 0; c < channels_; ++c)
            products[c] = squares[c] > 0 ? products[c] / squares[c] / scaling.gains[c] : 0;
        change({0, view_.samples}, {0, channels_},
               [&](float value, std::size_t sample, std::size_t c) { return value - products[c] * signal[sample]; });
        measure_afresh();
    }

    void measure() {
        noises_ = measure_channels(view_, noises_);
        survey();
    }

    // What all channels had in common may have hidden bad ones.
    void measure_afresh() {
        noises_ = measure_channels(view_, noises_);
        if (plan_.masks)
            drop_bad_channels(view_, plan_, noises_);
        survey();
    }

    // Makes the spectrogram and measures the loudness.
    void survey() {
        const std::size_t strips = std::min(max_strips, channels_);
        const Scaling scaling = scaled();
        spectrogram_.strips.clear();
        for (std::size_t index = 0; index < strips; ++index) {
            const IndexRange own{channels_ * index / strips, channels_ * (index + 1) / strips};
            const auto live = std::count_if(&scaling.gains[own.first], scaling.gains.data() + own.end,
                                            [](float gain) { return gain > 0; });
            spectrogram_.strips.push_back(
                {own, plan_.delay_of(own), to_double(live) * gamma_shape_, std::vector<float>(view_.samples)});
        }
        loudness_ = Loudness(scaling.gains);
        std::vector<float> spectrum(channels_);
        for (std::size_t sample = 0; sample < view_.samples; ++sample) {
            scaling.apply(view_.at(sample), spectrum.data());
            loudness_.add(spectrum);
            for (Strip& strip : spectrogram_.strips)
                strip.cells[sample] =
                    std::reduce(&spectrum[strip.channels.first], spectrum.data() + strip.channels.end);
        }
        spectrogram_.arrange();
    }

    const DmPlan& plan_;
    const Band& band_;
    SpectraView view_;
    std::size_t first_;
    Chunk& chunk_;
    std::size_t channels_;
    float gamma_shape_;
    std::vector<ChannelNoise> noises_;
    Spectrogram spectrogram_;
    Loudness loudness_;
    std::vector<UnevenStretch> uneven_;
    double value_share_ = 1 / to_double(chunk_.samples * channels_); // of the chunk, that one value is
};

} // namespace

void condition_spectra(const RunInput& input, std::uint64_t index, SliceBytes& bytes, Workspace& workspace,
                       Chunk& chunk) {
    const DmPlan& plan = input.plan;
    const StoredNoise& noise = input.noise.value();
    chunk = {.first_sample = index * plan.chunk_samples, .share = {.all = 1}, .power = std::move(chunk.power)};
    chunk.samples = std::min<std::uint64_t>(plan.chunk_samples, plan.band.samples - chunk.first_sample);
    const IndexRange window = input.samples_for(index);
    blank_gaps(bytes);

    Spectra spectra(plan, noise, read_view(input, noise, window, bytes, workspace), chunk.first_sample - window.first,
                    chunk);
    spectra.even_out_steps();
    spectra.even_out_scatter();
    spectra.subtract_slow_level();
    if (plan.masks) {
        spectra.mask_bursts();
        spectra.subtract_undispersed_signals();
        spectra.weight_loud_stretches();
    }
    spectra.write();
}

} // namespace ozma::dispersed
