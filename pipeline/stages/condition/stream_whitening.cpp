#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/core/threads.hpp"
#include "pipeline/stages/condition/streams.hpp"

#include <bit>

namespace ozma::dispersed {
namespace {

// Zeroes the level of each bin that overlaps a frequency which the user masked or did not select.
void drop_unwanted(const RunInput& input, const Channel& channel, std::span<float> levels) {
    const std::size_t all = input.axes.bins();
    const std::vector<IndexRange>& wanted = input.axes.wanted_bins(channel.subband);
    for (std::size_t k = 0; k < levels.size() && wanted.front().size() < all; ++k) {
        const double middle = input.plan.band.fraction_at(k, levels.size()) * to_double(all);
        const double reach = to_double(all) / to_double(levels.size()) / 2;
        if (std::ranges::none_of(wanted, [&](IndexRange range) {
                return to_double(range.first) <= std::max(middle - reach, 0.0) &&
                       std::min(middle + reach, to_double(all)) <= to_double(range.end);
            }))
            levels[k] = 0;
    }
}

// Follows changes of gain with a running median of the power, which is longer than any pulse and yet follows a step.
// Each sample gets the highest median within its sweep.
void add_gains(const DmPlan& plan, const Streams& streams, std::span<const StreamNoise> noises,
               std::size_t segment_samples, Chunk& chunk) {
    const std::size_t half_sweep = fft::divide_up(plan.coherent->lead, segment_samples);
    const std::size_t reach =
        std::max(2 * half_sweep + whole_up(plan.width.high / to_double(segment_samples)), 8192 / segment_samples);
    if (streams.read_samples < 2 * reach * segment_samples) // a pulse could fill most of it
        return;
    const auto around = [](std::span<const float> values, std::size_t at, std::size_t distance) {
        const std::size_t first = std::min(at - std::min(at, distance), values.size() - 1);
        return values.subspan(first, std::min(at + distance + 1, values.size()) - first);
    };
    const auto clear = static_cast<float>(1 + 8 / std::sqrt(to_double(2 * reach * segment_samples)));
    const std::size_t stride = 1 + reach / 32;
    chunk.gain_samples = segment_samples;
    chunk.gains.assign(fft::divide_up(chunk.samples, segment_samples), 1);
    for (const StreamNoise& noise : noises) {
        std::vector<float> medians;
        for (std::size_t i = 0; i < noise.powers.size(); i += stride) {
            const std::span own = around(noise.powers, i, reach);
            std::vector<float> near(own.begin(), own.end());
            medians.push_back(median(near));
        }
        const std::size_t first = streams.own_first / segment_samples;
        for (std::size_t i = 0; i < chunk.gains.size() && !medians.empty(); ++i)
            if (const float gain = std::ranges::max(around(medians, (first + i) / stride, half_sweep / stride + 2));
                gain > clear)
                chunk.gains[i] = std::max(chunk.gains[i], gain);
    }
}

// Adds one channel's whitening weights, which give every kept bin of each polarization the same power.
void add_weights(const DmPlan& plan, std::span<const StreamNoise> noises, Chunk& chunk) {
    const auto kept_of = [](const StreamNoise& noise) {
        return to_double(std::ranges::count_if(noise.levels, [](float level) { return level > 0; }));
    };
    double kept = 0;
    double logs = 0;
    std::size_t live = 0;
    for (const StreamNoise& noise : noises) {
        kept += kept_of(noise);
        live += kept_of(noise) > 0 ? 1U : 0U;
        for (const float level : noise.levels)
            logs += level > 0 ? std::log(level) : 0;
    }
    const double gamma_shape = kept / to_double(noises.front().levels.size());
    const double points =
        to_double(plan.coherent->size) * to_double(plan.coherent->size * plan.band.values_per_sample());
    for (const StreamNoise& noise : noises)
        for (const float level : noise.levels)
            chunk.weights.push_back(level > 0 ? static_cast<float>(1 / std::sqrt(points * gamma_shape * level)) : 0);
    const double mean = kept > 0 ? std::exp(logs / kept) : 1;
    if (chunk.levels.empty())
        chunk.polarizations = std::max<std::size_t>(live, 1);
    chunk.levels.push_back({static_cast<float>(gamma_shape), mean, gamma_shape / mean});
}

// Records the lines as masks, and returns the fraction of all bins that they take.
double note_lines(const Band& band, std::span<const StreamNoise> noises, Chunk& chunk) {
    const std::size_t bins = noises.front().levels.size();
    std::size_t lines = 0;
    for (std::size_t stream = 0; stream < noises.size(); ++stream) {
        const Channel& channel = band.channels[stream / band.polarizations];
        const double reach_hz = std::abs(channel.width_hz) / to_double(2 * bins);
        for (const std::size_t bin : noises[stream].lines) {
            const double hz = channel.first_hz + band.fraction_at(bin, bins) * channel.width_hz;
            chunk.note_mask({0, chunk.samples}, 0, {hz - reach_hz, hz + reach_hz}, 1 / to_double(band.polarizations));
        }
        lines += noises[stream].lines.size();
    }
    return to_double(lines) / to_double(bins * noises.size());
}

} // namespace

double whiten(const Streams& streams, const RunInput& input, Chunk& chunk) {
    const Band& band = input.plan.band;
    const Coherent& coherent = *input.plan.coherent;
    const std::size_t bins = std::clamp<std::size_t>(
        std::bit_floor(std::min(streams.read_samples / 64, coherent.size / 8)), blank_samples, 1024);
    std::vector<StreamNoise> noises(streams.parts.size());
    const std::size_t threads = std::min(input.threads, streams.parts.size());
    run_all(threads, threads, [&](std::size_t first) {
        NoiseMeter meter(bins, band.format.complex);
        for (std::size_t stream = first; stream < streams.parts.size(); stream += threads) {
            const std::size_t c = stream / band.polarizations;
            noises[stream] = meter.measure(streams.parts[stream], streams.blanks[c], input.plan.masks);
            meter.fill(streams.parts[stream], streams.blanks[c], noises[stream],
                       chunk.first_sample * streams.parts.size() + stream);
            drop_unwanted(input, band.channels[c], noises[stream].levels);
        }
    });
    for (std::size_t first = 0; first < noises.size(); first += band.polarizations)
        add_weights(input.plan, std::span(noises).subspan(first, band.polarizations), chunk);
    if (coherent.blocks() > 0)
        add_gains(input.plan, streams, noises, bins, chunk);
    return note_lines(band, noises, chunk);
}

} // namespace ozma::dispersed
