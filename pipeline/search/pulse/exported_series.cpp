// A series is a picture's trace with the whole band in one strip. So its channels are levelled, and no interference is
// masked.
#include "pipeline/search/pulse/exported_series.hpp"

#include "pipeline/core/error.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/search/pulse/pictures/traces.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace ozma::pulse {
namespace {

// Stored spectra keep their own time step. Voltages are binned to one that pulsar surveys use.
std::size_t samples_in_series_bin(const dispersed::Band& band) {
    constexpr double longest_bin_s = 64.001e-6;
    return band.stored ? 1 : std::bit_floor(static_cast<std::size_t>(std::max(longest_bin_s / band.sample_s, 1.0)));
}

// A part of a channel has a shorter sweep to filter, but its delay is rounded to its own samples. Eight of those to a
// bin keep that small.
std::size_t series_channel_parts(std::size_t bin_samples) {
    constexpr std::size_t most = 64;
    return std::clamp<std::size_t>(bin_samples / 8, 1, most);
}

void add_trace(const pictures::Trace& trace, std::uint64_t first_bin, double scale, std::span<float> sums) {
    for (std::size_t i = 0; i < trace.bins.size(); ++i)
        if (const std::uint64_t bin = static_cast<std::uint64_t>(trace.first_bin) + i - first_bin; bin < sums.size())
            sums[bin] += static_cast<float>(scale * trace.bins[i].sum);
}

} // namespace

SeriesLayout dedispersed_series(const PictureContext& context, const Axes& axes, const SeriesRequest& request) {
    const Axes::Run& run = axes.runs()[request.run];
    const pictures::PulseRun pulse_run{context, axes, run, dispersed::Band(axes, run)};
    const dispersed::Band& band = pulse_run.band;
    const std::size_t bin_samples = samples_in_series_bin(band);
    // PRESTO transforms only an even number of samples.
    const SeriesLayout layout{to_double(bin_samples) * band.sample_s, band.samples / bin_samples / 2 * 2};
    if (layout.samples == 0 || std::abs(request.dm) * band.sweep >= to_double(band.samples))
        throw InputError("its sweep is longer than the capture");

    // A little is taken off the origin, so that no sample lies on a bin's edge.
    pictures::Trial trial{.dm = request.dm,
                          .time_s = {run.start_s, run.start_s + to_double(layout.samples) * layout.sample_s},
                          .origin_s = run.start_s - 1e-3 * band.sample_s,
                          .bin_s = layout.sample_s,
                          .strips = pulse_run.strips(1),
                          .channel_parts = series_channel_parts(bin_samples)};
    if (pictures::effort_of(pulse_run, trial).thread_bytes > context.memory_bytes())
        throw InputError("its filter needs more memory; raise --memory");

    // Each piece measures the channels' levels anew, so the pieces are as long as the memory allows.
    const std::uint64_t piece_bins = std::max<std::uint64_t>(context.memory_bytes() / sizeof(float), 1);
    const double scale = 1 / std::sqrt(to_double(bin_samples * band.streams()));
    std::vector<float> sums;
    for (std::uint64_t first = 0; first < layout.samples; first += piece_bins) {
        sums.assign(std::min(piece_bins, layout.samples - first), 0);
        trial.time_s = {run.start_s + (to_double(first) - 1) * layout.sample_s,
                        run.start_s + to_double(first + sums.size() + 1) * layout.sample_s};
        pictures::trace(pulse_run, trial, [&](const pictures::Trace& trace) { add_trace(trace, first, scale, sums); });
        request.take(sums);
    }
    return layout;
}

} // namespace ozma::pulse
