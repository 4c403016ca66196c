// Stored spectra: each channel is levelled and scaled by its own noise. In turn, and each only where the chunk shows
// it, come bad channels, hum, steps, a slow common level, uneven scatter, bursts and dips, and other undispersed
// signals.
#include "pipeline/stages/condition/spectra_chunk.hpp"

#include "pipeline/compute/launch.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/timings.hpp"
#include "pipeline/stages/condition/bad_channels.hpp"
#include "pipeline/stages/condition/bursts.hpp"
#include "pipeline/stages/condition/common_signal.hpp"
#include "pipeline/stages/condition/hum.hpp"
#include "pipeline/stages/condition/loudness.hpp"
#include "pipeline/stages/condition/slow_level.hpp"
#include "pipeline/stages/condition/steps.hpp"

namespace ozma::dispersed {
namespace {

// Blanks what the recording has lost.
void blank_gaps(const SliceLayout& layout, std::span<const Gap> gaps, SpectraValues& values) {
    if (gaps.empty())
        return;
    const std::size_t spectrum_bits = layout.bins * layout.format.bits;
    std::vector<Patch> patches;
    for (const IndexRange& channels : layout.neighbours())
        for (const Gap& gap : gaps)
            if (gap.buffer == layout.places[channels.first].lane)
                patches.push_back(
                    {{8 * gap.begin / spectrum_bits, fft::divide_up(8 * gap.end, spectrum_bits)}, channels});
    const Scaling any(std::vector(layout.places.size(), ChannelNoise{.deviation = 1}), 1);
    values.rescale(patches, any, any.means);
}

// A chunk's spectra with their margins. Every change to the values is followed by a new measurement.
class Spectra {
public:
    // The chunk starts at sample `first` of the values' `samples`.
    Spectra(const DmPlan& plan, const StoredNoise& noise, SpectraValues& values, std::size_t samples, std::size_t first,
            Chunk& chunk)
        : plan_(plan), band_(plan.band), values_(values), samples_(samples), first_(first), chunk_(chunk),
          channels_(band_.channels.size()), gamma_shape_(static_cast<float>(noise.gamma_shape)),
          noises_(noises_in({0, samples})) {
        for (const ChannelNoise& own : noises_)
            chunk_.share.dead += (own.deviation == 0 ? 1 : 1 - own.count / to_double(samples_)) / to_double(channels_);
        drop_bad_channels();
        survey();
    }

    // Hum goes first, or its flanks would pass for steps. But a large step hides it, so it is sought again.
    void remove_hum_and_steps() {
        std::optional<Hum> hum = find_hum(spectrogram_, plan_);
        if (hum && !is_square_wave(*hum, cut_at_steps(spectrogram_, plan_)))
            subtract_hum(std::move(hum));
        if (!even_out_steps())
            return;
        hum = find_hum(spectrogram_, plan_);
        if (hum && !is_square_wave(*hum, stretches_))
            subtract_hum(std::move(hum));
    }

    // Otherwise masks and the recording's ends would be steps, and a bright pulse on a low level would be scatter.
    void subtract_slow_level() {
        if (const std::vector<float> level = slow_common_level(spectrogram_, stretches_.continuous, plan_);
            !level.empty()) {
            subtract(level, level);
            chunk_.detrended = true;
        }
    }

    void mask_bursts() {
        constexpr int max_rounds = 3; // strong bursts hide weak ones, by what they add to the noise
        std::optional<double> unmasked;
        for (int round = 0; round < max_rounds; ++round) {
            const Bursts bursts = find_bursts(spectrogram_, plan_);
            if (bursts.masks.empty())
                break;
            bursts.note(1, first_, band_, chunk_);
            unmasked = unmasked ? unmasked : live_values();
            std::vector<Patch> patches;
            for (const Mask& mask : bursts.masks)
                patches.push_back({mask.columns, mask.channels});
            multiply(patches);
            measure();
        }
        if (unmasked)
            chunk_.share.masked += (*unmasked - live_values()) * value_share_;
    }

    void subtract_undispersed_signals() {
        constexpr int max_signals = 3;
        for (int round = 0; round < max_signals; ++round) {
            const std::vector<float> signal = undispersed_signal(spectrogram_, plan_);
            if (signal.empty())
                return;
            subtract(signal, signal);
        }
    }

    // Brings the noise to the same size throughout, so that it can be measured and bursts can be judged.
    void even_out_scatter() {
        uneven_ = uneven_stretches(squares_, channels_);
        divide_by_deviations();
        if (!uneven_.empty())
            measure();
    }

    // A second division gives a loud stretch the weight of its inverse variance. Nothing is measured after that.
    void weight_loud_stretches() {
        std::erase_if(uneven_, [](const UnevenStretch& stretch) { return stretch.variance < 1; });
        divide_by_deviations();
        for (const UnevenStretch& loud : uneven_) {
            const double lost = 1 - 1 / loud.variance;
            chunk_.note_mask(loud.samples, first_, band_.frequencies_of(loud.channels), lost);
            if (loud.samples.first - first_ < chunk_.samples)
                chunk_.share.lowered += lost * value_share_ * to_double(loud.samples.size() * loud.channels.size());
        }
    }

    // Fills in the chunk's levels and power.
    void write() {
        const Scaling scaling = scaled();
        values_.write(scaling, first_, chunk_);
        for (std::size_t c = 0; c < channels_; ++c) {
            chunk_.levels.push_back({scaling.gains[c] > 0 ? gamma_shape_ : 0, scaling.means[c], scaling.gains[c]});
            if (noises_[c].bad) {
                chunk_.note_mask({0, chunk_.samples}, 0, band_.frequencies_of({c, c + 1}));
                chunk_.share.masked += noises_[c].count / to_double(samples_ * channels_);
            }
        }
    }

private:
    [[nodiscard]] Scaling scaled() const { return {noises_, gamma_shape_}; }

    std::vector<ChannelNoise> noises_in(IndexRange samples) {
        return measure_channels(values_.sum_pieces(samples), channels_);
    }

    // Brings every steady stretch of each channel to the channel's mean and deviation. Returns whether there are steps.
    bool even_out_steps() {
        stretches_ = cut_at_steps(spectrogram_, plan_);
        if (stretches_.steady.size() == 1)
            return false;
        for (const IndexRange& stretch : stretches_.steady) {
            Scaling own(noises_in(stretch), 1);
            for (std::size_t c = 0; c < channels_; ++c)
                own.gains[c] =
                    own.gains[c] > 0 || noises_[c].deviation == 0 ? own.gains[c] * noises_[c].deviation : missing;
            values_.rescale(std::array{Patch{stretch, {0, channels_}, 1}}, own, scaled().means);
        }
        chunk_.detrended = true;
        measure_afresh();
        return true;
    }

    // A noise diode has too many harmonics to fit, and is better levelled as steps, of which a quarter must show. That
    // takes part of a pulse unless the steps are over four widths apart.
    [[nodiscard]] bool is_square_wave(const Hum& hum, const Stretches& stretches) const {
        return to_double(samples_) > 8 * plan_.width.high * hum.cycles &&
               2 * to_double(stretches.steady.size() - 1) > hum.cycles;
    }

    // Each round takes the lines that are spread alike over the band.
    void subtract_hum(std::optional<Hum> hum) {
        constexpr int max_rounds = 6;
        constexpr float exact_ratio = 10; // hum that is more times the noise shows the rounding of its projection
        for (int round = 1; hum; ++round) {
            const std::vector<ChannelNoise> before = noises_;
            subtract(hum->signal, hum->probe, hum->crest);
            if (!std::ranges::equal(before, noises_, [](const ChannelNoise& with, const ChannelNoise& without) {
                    return with.deviation <= exact_ratio * without.deviation || without.deviation == 0;
                }))
                subtract(hum->signal, hum->probe);
            hum = round < max_rounds ? find_hum(spectrogram_, plan_) : std::nullopt;
        }
    }

    // In the chunk itself.
    double live_values() {
        double count = 0;
        for (const ChannelNoise& noise : noises_in({first_, first_ + chunk_.samples}))
            count += noise.count;
        return count;
    }

    // Multiplies the distances from the means, in the channels that are in use.
    void multiply(std::span<const Patch> patches) {
        Scaling scaling = scaled();
        for (float& gain : scaling.gains)
            gain = gain > 0 ? 1 : 0;
        values_.rescale(patches, scaling, scaling.means);
    }

    void divide_by_deviations() {
        std::vector<Patch> patches;
        for (const UnevenStretch& stretch : uneven_)
            patches.push_back({stretch.samples, stretch.channels, 1 / std::sqrt(stretch.variance)});
        if (!patches.empty())
            multiply(patches);
    }

    // The matched filter: each channel loses as much of a common signal as it holds, going by its projection on the
    // probe. Values over 8 sigma beyond the signal's `crest` are clamped, so that a burst does not sway a channel's
    // fit.
    void subtract(std::span<const float> signal, std::span<const float> probe, double crest = 0) {
        const Scaling scaling = scaled();
        const float most = static_cast<float>(8 + crest) * std::sqrt(gamma_shape_);
        const SpectraValues::Summary products = values_.project(scaling, probe, most);
        std::vector<float> amounts(channels_);
        for (std::size_t c = 0; c < channels_; ++c)
            if (const float squares = products[channels_ + c]; squares > 0)
                amounts[c] = products[c] / squares / scaling.gains[c];
        values_.subtract(amounts, signal);
        measure_afresh();
    }

    // Bad channels stay bad.
    void measure_noise() {
        const std::vector<ChannelNoise> fresh = noises_in({0, samples_});
        for (std::size_t c = 0; c < channels_; ++c)
            noises_[c] = noises_[c].bad ? noises_[c] : fresh[c];
    }

    void drop_bad_channels() {
        if (plan_.masks)
            dispersed::drop_bad_channels(values_, samples_, plan_, noises_);
    }

    void measure() {
        measure_noise();
        survey();
    }

    // What all channels had in common may have hidden bad ones.
    void measure_afresh() {
        measure_noise();
        drop_bad_channels();
        survey();
    }

    // Makes the spectrogram, and the sums that measure the scatter.
    void survey() {
        const Scaling scaling = scaled();
        SpectraValues::Summary rest = values_.survey(scaling);
        spectrogram_.strips.resize(std::min(max_strips, channels_));
        for (std::size_t index = 0; index < spectrogram_.strips.size(); ++index, rest = rest.subspan(samples_)) {
            const IndexRange own = part_of_band(channels_, index, spectrogram_.strips.size());
            const auto live = std::count_if(&scaling.gains[own.first], scaling.gains.data() + own.end,
                                            [](float gain) { return gain > 0; });
            spectrogram_.strips[index] = {
                own, plan_.delay_of(own), to_double(live) * gamma_shape_, {rest.data(), rest.data() + samples_}};
        }
        squares_.assign(rest.begin(), rest.end());
        spectrogram_.arrange();
    }

    const DmPlan& plan_;
    const Band& band_;
    SpectraValues& values_;
    std::size_t samples_;
    std::size_t first_;
    Chunk& chunk_;
    std::size_t channels_;
    float gamma_shape_;
    std::vector<ChannelNoise> noises_;
    Spectrogram spectrogram_;
    std::vector<float> squares_;
    Stretches stretches_;
    std::vector<UnevenStretch> uneven_;
    double value_share_ = 1 / to_double(chunk_.samples * channels_); // of the chunk, that one value is
};

SliceLayout layout_of(const RunInput& input, const fft::SampleFormat& format) {
    SliceLayout layout{.format = format,
                       .bins = input.axes.bins(),
                       .zero_is_missing = input.noise.value().zero_is_missing,
                       .most_samples = max_slice_samples(input.plan),
                       .chunk_samples = input.plan.chunk_samples};
    for (const Channel& channel : input.plan.band.channels)
        layout.places.push_back({input.lane_of(channel), channel.bin});
    return layout;
}

void make_chunk(const RunInput& input, std::uint64_t index, SliceBytes& bytes, const SliceLayout& layout,
                SpectraValues& values, Chunk& chunk) {
    const DmPlan& plan = input.plan;
    chunk = {.first_sample = index * plan.chunk_samples,
             .share = {.all = 1},
             .power = std::move(chunk.power),
             .device_power = std::move(chunk.device_power)};
    chunk.samples = std::min<std::uint64_t>(plan.chunk_samples, plan.band.samples - chunk.first_sample);
    const IndexRange window = input.samples_for(index);
    values.load(bytes, window.size());
    blank_gaps(layout, bytes.gaps, values);

    Spectra spectra(plan, input.noise.value(), values, window.size(), chunk.first_sample - window.first, chunk);
    spectra.remove_hum_and_steps();
    spectra.subtract_slow_level();
    spectra.even_out_scatter();
    if (plan.masks) {
        spectra.mask_bursts();
        spectra.subtract_undispersed_signals();
        spectra.weight_loud_stretches();
    }
    spectra.write();
}

} // namespace

SpectraConditioner::SpectraConditioner(const RunInput& input, const Backend& backend, Checks checks,
                                       std::size_t readers)
    : input_(input), backend_(backend), checker_(checks), values_(readers) {}

// With fewer channels, the summaries would be as large as the values.
bool SpectraConditioner::uses_device(const DmPlan& plan, const Backend& backend) {
    return backend.device && plan.band.stored && plan.band.channels.size() >= max_strips;
}

void SpectraConditioner::claim_memory(const RunInput& input, const Backend& backend, Checks checks,
                                      MemoryPlan& memory) {
    const SliceLayout layout = layout_of(input, input.plan.band.format);
    const std::size_t channels = layout.places.size();
    const std::uint64_t values_bytes = layout.most_samples * channels * sizeof(float);
    // The summaries, and a spectrogram with its sums.
    memory.per_thread += sizeof(float) * (6 * std::min(max_strips, channels) * layout.most_samples +
                                          pieces_in(layout.most_samples) * piece_rows * channels);
    if (!uses_device(input.plan, backend)) {
        memory.per_thread += layout.is_worked_in_place() ? 0 : values_bytes;
        return;
    }
    memory.per_thread += backend.device->has_own_memory() ? 0 : values_bytes;
    // A check takes the host's values and power, and that power lasts until its chunk is made again.
    memory.per_thread += checks == Checks::all ? 2 * values_bytes : 0;
    memory.fixed += 2 * values_bytes;
}

void SpectraConditioner::condition(std::uint64_t index, SliceBytes& bytes, std::size_t reader, Chunk& chunk) {
    constexpr std::uint64_t chunks_per_check = 1024; // a GPU searches a hundred while the host repeats one
    const Timed timed("pulse: conditioning");
    std::call_once(has_layout_, [&] { layout_ = layout_of(input_, bytes.format); });
    std::unique_ptr<SpectraValues>& values = values_[reader];
    if (!uses_device(input_.plan, backend_)) {
        values = values ? std::move(values) : make_host_values(layout_);
        return make_chunk(input_, index, bytes, layout_, *values, chunk);
    }
    with_device_errors([&] {
        if (!values)
            values = make_device_values(*backend_.device, layout_, *bytes.buffer);
        if (!is_tested_.exchange(true))
            test_conditioning_kernels(backend_, layout_.format);
        const std::unique_ptr<SpectraValues> checked =
            checker_.is_due(chunks_, chunks_per_check) ? with_checks(*values, layout_) : nullptr;
        make_chunk(input_, index, bytes, layout_, checked ? *checked : *values, chunk);
    });
}

} // namespace ozma::dispersed
