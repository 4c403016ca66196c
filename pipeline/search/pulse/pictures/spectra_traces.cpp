// Traces of stored spectra: each channel is brought to one level, and shifted by whole bins.
#include "pipeline/core/compiler.hpp"
#include "pipeline/core/threads.hpp"
#include "pipeline/pictures/excerpt.hpp"
#include "pipeline/search/pulse/pictures/levels.hpp"
#include "pipeline/search/pulse/pictures/traces.hpp"

#include <map>

namespace ozma::pictures {
namespace {

constexpr std::size_t piece_values = std::size_t{1} << 19;
constexpr std::size_t level_spectra = 256;

// One stored channel: where it is read from, where it is added, and how it is scaled.
struct Tap {
    std::size_t bin = 0;
    std::size_t strip = 0;
    double place = 0; // where the run's first spectrum falls, in the trial's bins
    float mean = 0;
    float gain = 0;
};

using TapsByGroup = std::map<std::size_t, std::vector<Tap>>;

// Measures each channel's noise in these samples and beyond. Channels with no noise are dropped.
void scale_taps(const PulseRun& pulse_run, std::size_t channel_group, IndexRange samples, std::vector<Tap>& taps) {
    samples = {samples.first - std::min(samples.first, level_spectra),
               std::min<std::size_t>(samples.end + level_spectra, pulse_run.band.samples)};
    std::vector<std::size_t> bins;
    for (const Tap& tap : taps)
        bins.push_back(tap.bin);
    const dispersed::Scaling scaling = measure_levels(pulse_run, channel_group, bins, samples, level_spectra);
    for (std::size_t tap = 0; tap < taps.size(); ++tap) {
        taps[tap].mean = scaling.means[tap];
        taps[tap].gain = scaling.gains[tap];
    }
    std::erase_if(taps, [](const Tap& tap) { return tap.gain == 0; });
}

TapsByGroup taps_of(const PulseRun& pulse_run, const Trial& trial) {
    TapsByGroup taps;
    for (const dispersed::Channel& channel : pulse_run.band.channels) {
        const double hz = channel.hz_at(0.5);
        const double time_s =
            pulse_run.run.start_s + pulse_run.band.sample_s / 2 - pulse_run.delay_from_top_s(trial.dm, hz);
        taps[pulse_run.axes.lane_of(channel.subband).channel_group].push_back(
            {channel.bin, trial.strips.nearest_cell(hz), (time_s - trial.origin_s) / trial.bin_s});
    }
    for (auto& [channel_group, own] : taps)
        scale_taps(pulse_run, channel_group, pulse_run.samples_of(trial.time_s, trial.dm), own);
    return taps;
}

// Blanks add nothing.
OZMA_VECTORIZED void add_excess(std::span<const float> spectrum, const float* __restrict means, float* __restrict sums,
                                float* __restrict counts) {
    for (std::size_t k = 0; k < spectrum.size(); ++k) {
        sums[k] += dispersed::if_finite(spectrum[k], spectrum[k] - means[k]);
        counts[k] += dispersed::if_finite(spectrum[k], 1);
    }
}

std::vector<Trace> traces_in(Excerpt& excerpt, IndexRange samples, std::size_t bins, std::span<const Tap> taps,
                             double sample_bins) {
    std::vector<Trace> traces;
    std::vector<std::pair<Cell*, double>> places; // each tap's bins, and its first spectrum's place in them
    for (std::span rest = taps; !rest.empty();) { // a strip's taps are neighbours
        const auto end = std::ranges::find_if(rest, [&](const Tap& tap) { return tap.strip != rest.front().strip; });
        const std::span own(rest.begin(), end);
        rest = rest.subspan(own.size());
        const auto [least, most] = std::ranges::minmax(own, {}, &Tap::place);
        const double first = std::floor(least.place + to_double(samples.first) * sample_bins);
        Trace& trace = traces.emplace_back(Trace{least.strip, static_cast<std::int64_t>(first), {}});
        trace.bins.resize(whole_up(most.place + to_double(samples.end) * sample_bins - first) + 1);
        for (const Tap& tap : own)
            places.emplace_back(trace.bins.data(), tap.place + to_double(samples.first) * sample_bins - first);
    }
    // Spectra that span a quarter of a bin are added first, which is far quicker than placing each value.
    const std::size_t together = std::max<std::size_t>(static_cast<std::size_t>(0.25 / sample_bins + 1e-6), 1);
    std::vector<float> means(bins);
    for (const Tap& tap : taps)
        means[tap.bin] = tap.mean;
    std::vector<float> sums;
    std::vector<float> counts;
    for (std::size_t first = 0; first < samples.size(); first += together) {
        const std::size_t end = std::min(first + together, samples.size());
        sums.assign(bins, 0);
        counts.assign(bins, 0);
        for (std::size_t sample = first; sample < end; ++sample)
            add_excess(excerpt.spectrum(sample), means.data(), sums.data(), counts.data());
        const double later = to_double(first + end - 1) / 2 * sample_bins;
        for (std::size_t i = 0; i < taps.size(); ++i)
            places[i].first[static_cast<std::int64_t>(places[i].second + later)] +=
                {sums[taps[i].bin] * taps[i].gain, counts[taps[i].bin]};
    }
    return traces;
}

} // namespace

Effort effort_of_spectra(const PulseRun& pulse_run, const Trial& trial) {
    constexpr double value_work = 3;
    const std::size_t spectra = pulse_run.samples_of(trial.time_s, trial.dm).size() + 4 * level_spectra;
    return {value_work * to_double(spectra * pulse_run.run.lanes.size() * pulse_run.axes.bins()),
            4 * sizeof(float) * std::max(piece_values, pulse_run.axes.bins())};
}

void trace_spectra(const PulseRun& pulse_run, const Trial& trial, const TakeTrace& take) {
    constexpr std::size_t max_piece_samples = 1024;
    const IndexRange samples = pulse_run.samples_of(trial.time_s, trial.dm);
    const std::size_t piece_samples =
        std::clamp<std::size_t>(piece_values / pulse_run.axes.bins(), 1, max_piece_samples);
    for (const auto& entry : taps_of(pulse_run, trial))
        run_in_order(
            fft::divide_up(samples.size(), piece_samples),
            pulse_run.context.parallelism(effort_of_spectra(pulse_run, trial).thread_bytes),
            [&] {
                return [&, excerpt = Excerpt(pulse_run.context, 1)](std::size_t piece) mutable {
                    const std::size_t first = samples.first + piece * piece_samples;
                    const IndexRange own{first, std::min(first + piece_samples, samples.end)};
                    excerpt.load(entry.first, pulse_run.run.first_sample + first, own.size());
                    return traces_in(excerpt, own, pulse_run.axes.bins(), entry.second,
                                     pulse_run.band.sample_s / trial.bin_s);
                };
            },
            [&](const std::vector<Trace>& traces) { std::ranges::for_each(traces, take); });
}

} // namespace ozma::pictures
