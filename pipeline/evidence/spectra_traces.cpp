// Traces of stored spectra: each channel is brought to one level, and shifted by whole bins.
#include "pipeline/evidence/excerpt.hpp"
#include "pipeline/evidence/traces.hpp"
#include "pipeline/search/statistics.hpp"

#include <map>

namespace ozma::evidence {
namespace {

constexpr std::size_t piece_values = std::size_t{1} << 19;
constexpr std::size_t level_spectra = 256;

struct Tap {
    std::size_t bin = 0;
    std::size_t strip = 0;
    double place = 0; // of the run's first spectrum, in the trial's bins
    float mean = 0;
    float gain = 0;
};

using TapsByPlane = std::map<std::size_t, std::vector<Tap>>;

// Bursts would raise a plain deviation, and coarse integers can make a robust one 0. So outliers are only clamped.
void measure_level(std::vector<float>& values, Tap& tap) {
    constexpr double clamp_deviations = 4;
    std::erase_if(values, [](float value) { return std::isnan(value); });
    if (values.size() < 2)
        return;
    const double middle = median(values);
    double mean = 0;
    double deviation = std::numeric_limits<double>::infinity();
    for (int pass = 0; pass < 3; ++pass) {
        const double reach = clamp_deviations * deviation;
        double sum = 0;
        double squares = 0;
        for (const float value : values) {
            const double near = std::clamp(value - middle, -reach, reach);
            sum += near;
            squares += near * near;
        }
        mean = sum / real(values.size());
        deviation = std::sqrt(std::max(0.0, squares / real(values.size()) - mean * mean));
    }
    tap.mean = static_cast<float>(middle + mean);
    tap.gain = deviation > 0 ? static_cast<float>(1 / deviation) : 0;
}

// From spectra that are spread over these ticks and beyond. Channels with no noise are dropped.
void measure_levels(const Sky& sky, std::size_t plane, IndexRange ticks, std::vector<Tap>& taps) {
    constexpr std::size_t most_values = std::size_t{1} << 22;
    ticks = {ticks.first - std::min(ticks.first, level_spectra),
             std::min<std::size_t>(ticks.end + level_spectra, sky.band.ticks)};
    const std::size_t count = std::min({level_spectra, ticks.size(), most_values / taps.size()});
    std::vector<float> all(taps.size() * count); // [tap][spectrum]
    Excerpt excerpt(sky.subject, 1);
    for (std::size_t i = 0; i < count; ++i) {
        excerpt.load(plane, sky.run.first_sample + ticks.first + i * ticks.size() / count, 1);
        const std::span<const float> spectrum = excerpt.spectrum(0);
        for (std::size_t tap = 0; tap < taps.size(); ++tap)
            all[tap * count + i] = spectrum[taps[tap].bin];
    }
    std::vector<float> own;
    for (std::size_t tap = 0; tap < taps.size(); ++tap) {
        const std::span values = std::span(all).subspan(tap * count, count);
        own.assign(values.begin(), values.end());
        measure_level(own, taps[tap]);
    }
    std::erase_if(taps, [](const Tap& tap) { return tap.gain == 0; });
}

TapsByPlane taps_of(const Sky& sky, const Trial& trial) {
    TapsByPlane taps;
    for (const pulse::Channel& channel : sky.band.channels) {
        const double hz = channel.first_hz + channel.width_hz / 2;
        const double time_s = sky.run.start_s + sky.band.tick_s / 2 - sky.delay_from_top_s(trial.dm, hz);
        taps[sky.axes.lane_of(channel.subband).plane].push_back(
            {channel.bin, trial.strips.nearest_cell(hz), (time_s - trial.origin_s) / trial.bin_s});
    }
    for (auto& [plane, own] : taps)
        measure_levels(sky, plane, sky.ticks_of(trial.time_s, trial.dm), own);
    return taps;
}

std::vector<Trace> traces_in(Excerpt& excerpt, IndexRange ticks, std::span<const Tap> taps, double tick_bins) {
    std::vector<Trace> traces;
    std::vector<std::pair<Cell*, double>> places; // each tap's bins, and its first spectrum's place in them
    for (std::span rest = taps; !rest.empty();) { // a strip's taps are neighbours
        const auto end = std::ranges::find_if(rest, [&](const Tap& tap) { return tap.strip != rest.front().strip; });
        const std::span own(rest.begin(), end);
        rest = rest.subspan(own.size());
        const auto [least, most] = std::ranges::minmax(own, {}, &Tap::place);
        const double first = std::floor(least.place + real(ticks.first) * tick_bins);
        Trace& trace = traces.emplace_back(Trace{least.strip, static_cast<std::int64_t>(first), {}});
        trace.bins.resize(whole_up(most.place + real(ticks.end) * tick_bins - first) + 1);
        for (const Tap& tap : own)
            places.emplace_back(trace.bins.data(), tap.place + real(ticks.first) * tick_bins - first);
    }
    for (std::size_t tick = 0; tick < ticks.size(); ++tick) {
        const std::span<const float> spectrum = excerpt.spectrum(tick);
        const double later = real(tick) * tick_bins;
        for (std::size_t i = 0; i < taps.size(); ++i)
            if (const float value = spectrum[taps[i].bin]; !std::isnan(value))
                places[i].first[static_cast<std::int64_t>(places[i].second + later)] +=
                    {(value - taps[i].mean) * taps[i].gain, 1};
    }
    return traces;
}

} // namespace

Effort effort_of_spectra(const Sky& sky, const Trial& trial) {
    constexpr double value_work = 3;
    const std::size_t spectra = sky.ticks_of(trial.time_s, trial.dm).size() + 4 * level_spectra;
    return {value_work * real(spectra * sky.run.lanes.size() * sky.axes.bins()),
            4 * sizeof(float) * std::max(piece_values, sky.axes.bins())};
}

void trace_spectra(const Sky& sky, const Trial& trial, const TakeTrace& take) {
    constexpr std::size_t most_piece_ticks = 1024;
    const IndexRange ticks = sky.ticks_of(trial.time_s, trial.dm);
    const std::size_t piece_ticks = std::clamp<std::size_t>(piece_values / sky.axes.bins(), 1, most_piece_ticks);
    for (const auto& entry : taps_of(sky, trial))
        run_in_order(
            fft::divide_up(ticks.size(), piece_ticks),
            sky.subject.parallelism(effort_of_spectra(sky, trial).thread_bytes),
            [&] {
                return [&, excerpt = Excerpt(sky.subject, 1)](std::size_t piece) mutable {
                    const std::size_t first = ticks.first + piece * piece_ticks;
                    const IndexRange own{first, std::min(first + piece_ticks, ticks.end)};
                    excerpt.load(entry.first, sky.run.first_sample + first, own.size());
                    return traces_in(excerpt, own, entry.second, sky.band.tick_s / trial.bin_s);
                };
            },
            [&](const std::vector<Trace>& traces) { std::ranges::for_each(traces, take); });
}

} // namespace ozma::evidence
