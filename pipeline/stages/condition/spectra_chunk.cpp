// Stored spectra: each channel is levelled and scaled by its own noise, and bad channels and bursts are set to zero.
#include "pipeline/core/number.hpp"
#include "pipeline/stages/condition/bursts.hpp"
#include "pipeline/stages/condition/channel_noise.hpp"
#include "pipeline/stages/condition/condition.hpp"
#include "pipeline/stages/dm_plan/series_noise.hpp"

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

class Spectra {
public:
    Spectra(const DmPlan& plan, const StoredNoise& noise, const SpectraView& view)
        : plan_(plan), band_(plan.band), view_(view), samples_(view.samples), channels_(view.channels),
          gamma_shape_(static_cast<float>(noise.gamma_shape)) {}

    void measure() { noises_ = measure_channels(view_, noises_); }
    void drop_bad_channels() { dispersed::drop_bad_channels(noises_, samples_); }

    // Subtracts a baseline that all channels have in common, if it is slower than any pulse and far above the noise.
    // Otherwise masks and the recording's ends would be steps. Returns whether it subtracted one.
    bool detrend_band() {
        const std::size_t block = std::max<std::size_t>(whole_up(2 * plan_.width.high), 256);
        if (samples_ < 4 * block)
            return false;
        const Scaling scaling = scaled();
        std::vector<float> spectrum(channels_);
        std::vector<float> totals;
        for (std::size_t sample = 0; sample < samples_; ++sample) {
            scaling.apply(view_.at(sample), spectrum.data());
            totals.push_back(std::reduce(spectrum.begin(), spectrum.end()));
        }
        const auto live = static_cast<float>(std::ranges::count_if(scaling.gains, [](float gain) { return gain > 0; }));
        const std::vector<float> levels = block_levels(totals, block);
        const float far = 6 * std::sqrt(live * gamma_shape_ / static_cast<float>(block));
        if (4 * std::ranges::count_if(levels, [&](float level) { return std::abs(level) > far; }) < std::ssize(levels))
            return false;

        std::vector<float> left = totals;
        detrend(left, samples_, block);
        for (std::size_t sample = 0; sample < samples_; ++sample)
            for (std::size_t c = 0; c < channels_; ++c)
                if (float& value = view_.at(sample)[c]; mask_of(value, view_.blank) != 0 && scaling.gains[c] > 0)
                    value -= (totals[sample] - left[sample]) / live / scaling.gains[c];
        return true;
    }

    // Finds bursts, blanks them, and returns them.
    std::vector<Burst> drop_bursts() {
        const std::size_t strips = std::min(max_strips, channels_);
        const Scaling scaling = scaled();
        Spectrogram spectrogram;
        for (std::size_t index = 0; index < strips; ++index) {
            const IndexRange own{channels_ * index / strips, channels_ * (index + 1) / strips};
            const auto live = std::count_if(&scaling.gains[own.first], scaling.gains.data() + own.end,
                                            [](float gain) { return gain > 0; });
            spectrogram.strips.push_back({own,
                                          (band_.channels[own.first].delay + band_.channels[own.end - 1].delay) / 2,
                                          to_double(live) * gamma_shape_, std::vector<float>(samples_)});
        }
        std::vector<float> spectrum(channels_);
        for (std::size_t sample = 0; sample < samples_; ++sample) {
            scaling.apply(view_.at(sample), spectrum.data());
            for (Strip& strip : spectrogram.strips)
                strip.cells[sample] =
                    std::reduce(&spectrum[strip.channels.first], spectrum.data() + strip.channels.end);
        }
        std::vector<Burst> bursts = find_bursts(std::move(spectrogram), plan_);
        for (const Burst& burst : bursts)
            for (std::size_t sample = burst.columns.first; sample < burst.columns.end; ++sample)
                std::fill_n(view_.at(sample) + burst.channels.first, burst.channels.size(), missing);
        return bursts;
    }

    // Fills in the chunk's levels and power, from sample `first` on.
    void write(std::size_t first, std::size_t pitch, std::span<const Burst> bursts, Chunk& chunk) {
        const Scaling scaling = scaled();
        for (std::size_t c = 0; c < channels_; ++c)
            chunk.levels.push_back({scaling.gains[c] > 0 ? gamma_shape_ : 0, scaling.means[c], scaling.gains[c]});
        constexpr std::size_t tile = 16;                                        // floats in a cache line
        const std::size_t apart = (fft::divide_up(channels_, tile) | 1) * tile; // odd, to spread over the cache's sets
        std::vector<float> spectra(tile * apart);
        chunk.power.resize(channels_ * pitch);
        for (std::size_t done = 0; done < chunk.samples; done += tile) {
            const std::size_t count = std::min(tile, chunk.samples - done);
            for (std::size_t i = 0; i < count; ++i)
                scaling.apply(view_.at(first + done + i), &spectra[i * apart]);
            for (std::size_t c = 0; c < channels_; ++c)
                for (std::size_t i = 0; i < count; ++i)
                    chunk.power[c * pitch + done + i] = spectra[i * apart + c];
        }

        std::vector<bool> in_burst(bursts.empty() ? 0 : channels_ * samples_);
        for (const Burst& burst : bursts)
            for (std::size_t c = burst.channels.first; c < burst.channels.end; ++c)
                for (std::size_t sample = std::max(burst.columns.first, first); sample < burst.columns.end; ++sample)
                    in_burst[c * samples_ + sample] = !noises_[c].bad;
        chunk.masked_fraction =
            (to_double(std::count(in_burst.begin(), in_burst.end(), true)) / to_double(chunk.samples) +
             to_double(std::ranges::count_if(noises_, &ChannelNoise::bad))) /
            to_double(channels_);
        for (const Burst& burst : bursts)
            chunk.note_mask(burst.columns, first, band_.frequencies_of(burst.channels));
        for (std::size_t c = 0; c < channels_; ++c)
            if (noises_[c].bad)
                chunk.note_mask({0, chunk.samples}, 0, band_.frequencies_of({c, c + 1}));
    }

private:
    [[nodiscard]] Scaling scaled() const { return {noises_, gamma_shape_, view_.blank}; }

    const DmPlan& plan_;
    const Band& band_;
    SpectraView view_;
    std::size_t samples_;
    std::size_t channels_;
    float gamma_shape_;
    std::vector<ChannelNoise> noises_;
};

} // namespace

void condition_spectra(const RunInput& input, std::uint64_t index, SliceBytes& bytes, Workspace& workspace,
                       Chunk& chunk) {
    const DmPlan& plan = input.plan;
    const StoredNoise& noise = input.noise.value();
    chunk = {.first_sample = index * plan.chunk_samples, .power = std::move(chunk.power)};
    const IndexRange window = input.samples_for(index);
    chunk.samples = window.end - chunk.first_sample;

    Spectra spectra(plan, noise, read_view(input, noise, window, bytes, workspace));
    spectra.measure();
    chunk.detrended = spectra.detrend_band();
    if (chunk.detrended)
        spectra.measure();
    std::vector<Burst> bursts;
    constexpr int max_rounds = 3; // strong bursts hide weak ones, by what they add to the noise
    for (int round = 0; plan.masks; ++round) {
        spectra.drop_bad_channels();
        const std::vector<Burst> more = round < max_rounds ? spectra.drop_bursts() : std::vector<Burst>{};
        if (more.empty())
            break;
        bursts.insert(bursts.end(), more.begin(), more.end());
        spectra.measure();
    }
    spectra.write(chunk.first_sample - window.first, plan.chunk_samples, bursts, chunk);
}

} // namespace ozma::dispersed
