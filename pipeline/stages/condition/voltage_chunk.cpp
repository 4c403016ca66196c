#include "pipeline/stages/condition/voltage_chunk.hpp"

#include "pipeline/compute/launch.hpp"
#include "pipeline/compute/sample_buffer.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/core/threads.hpp"
#include "pipeline/core/timings.hpp"
#include "pipeline/stages/condition/spectrogram.hpp"
#include "pipeline/stages/condition/stream_noise.hpp"
#include "pipeline/stages/condition/voltage_masks.hpp"
#include "pipeline/stream/dropouts.hpp"

#include <bit>

namespace ozma::dispersed {
namespace {

// Of the short FFT in which the noise of so many samples is measured.
std::size_t noise_bins(const DmPlan& plan, std::size_t samples) {
    return std::clamp<std::size_t>(std::bit_floor(std::min(samples / 64, plan.coherent->size / 8)), run_samples, 1024);
}

// The fraction of the chunk's own samples that are blank.
double blank_fraction(const Chunk& chunk) {
    const std::size_t first = chunk.voltages.own_first / run_samples;
    const std::size_t runs = chunk.samples / run_samples;
    double blank = 0;
    for (const VoltageStream& stream : chunk.voltages.streams)
        if (!stream.factors.empty())
            blank += to_double(std::ranges::count(std::span(stream.factors).subspan(first, runs), 0.0F));
    return blank / to_double(std::max<std::size_t>(runs, 1) * chunk.voltages.streams.size());
}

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
void add_gains(const DmPlan& plan, std::span<const StreamNoise> noises, std::size_t segment_samples, Chunk& chunk) {
    const std::size_t half_sweep = fft::divide_up(plan.coherent->lead, segment_samples);
    const std::size_t reach =
        std::max(2 * half_sweep + whole_up(plan.width.high / to_double(segment_samples)), 8192 / segment_samples);
    if (chunk.voltages.samples < 2 * reach * segment_samples) // a pulse could fill most of it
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
        const std::size_t first = chunk.voltages.own_first / segment_samples;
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
        const double own = kept_of(noise);
        kept += own;
        live += own > 0 ? 1U : 0U;
        for (const float level : noise.levels)
            logs += level > 0 ? std::log(level) : 0;
    }
    const double gamma_shape = kept / to_double(noises.front().levels.size());
    const double points =
        to_double(plan.coherent->size) * to_double(plan.coherent->size * plan.band.values_per_sample());
    const auto scale = static_cast<float>(1 / std::sqrt(points * gamma_shape));
    for (const StreamNoise& noise : noises)
        for (const float level : noise.levels)
            chunk.weights.push_back(level > 0 ? scale / std::sqrt(level) : 0);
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
            const double hz = channel.hz_at(band.fraction_at(bin, bins));
            chunk.note_mask({0, chunk.samples}, 0, {hz - reach_hz, hz + reach_hz}, 1 / to_double(band.polarizations));
        }
        lines += noises[stream].lines.size();
    }
    return to_double(lines) / to_double(bins * noises.size());
}

// Sets the chunk's weights, levels and gains. Returns the fraction of bins with lines.
double whiten(std::vector<StreamNoise> noises, const RunInput& input, Chunk& chunk) {
    constexpr double faint_lines = 0.1;
    const Band& band = input.plan.band;
    const std::size_t bins = noises.front().levels.size();
    for (std::size_t stream = 0; stream < noises.size(); ++stream)
        drop_unwanted(input, band.channels[stream / band.polarizations], noises[stream].levels);
    chunk.weights.reserve(noises.size() * bins);
    for (std::size_t first = 0; first < noises.size(); first += band.polarizations)
        add_weights(input.plan, std::span(noises).subspan(first, band.polarizations), chunk);
    if (input.plan.coherent->blocks() > 0)
        add_gains(input.plan, noises, bins, chunk);
    const double lines = note_lines(band, noises, chunk);
    for (std::size_t stream = 0; stream < noises.size(); ++stream) {
        chunk.voltages.streams[stream].levels = std::move(noises[stream].levels);
        chunk.voltages.streams[stream].has_strong_lines = noises[stream].line_power > faint_lines;
    }
    return lines;
}

} // namespace

VoltageConditioner::VoltageConditioner(const RunInput& input, const Backend& backend, Checks checks)
    : input_(input), backend_(backend), meter_(input.plan.band, backend, checks, input.threads) {}

// Two copies of the factors and of the streams' columns, and a spectrogram with its sums.
std::uint64_t VoltageConditioner::host_bytes(const DmPlan& plan) {
    const Band& band = plan.band;
    const std::size_t runs = max_slice_samples(plan) / run_samples;
    const std::size_t strips =
        (2 * band.streams() + 5 * std::min(band.channels.size(), max_strips)) * strip_parts(band);
    return sizeof(float) * (2 * band.streams() * runs + strips * (runs / column_runs(plan)));
}

std::uint64_t VoltageConditioner::packed_bytes(const RunInput& input) {
    return input.run.lanes.size() *
           input.axes.recording().group_bytes(max_slice_samples(input.plan) * input.plan.band.values_per_sample());
}

// The factors, levels and weights.
std::uint64_t VoltageConditioner::chunk_bytes(const DmPlan& plan) {
    const std::size_t samples = max_slice_samples(plan);
    return plan.band.streams() * sizeof(float) * (samples / run_samples + 2 * noise_bins(plan, samples));
}

// Blanks what is lost, and gives the chunk a copy of the slice: on the device if there is one.
void VoltageConditioner::take(const SliceBytes& bytes, IndexRange window, PackedVoltages& voltages) const {
    const Band& band = input_.plan.band;
    const RecordingInfo& info = input_.axes.recording();
    const std::size_t run_bits = run_samples * band.values_per_sample() * info.step_bits();
    std::vector lost(bytes.lanes.size(), std::vector<bool>(window.size() / run_samples));
    for (const Gap& gap : bytes.gaps)
        mark_frames(lost[gap.buffer], run_bits, gap.begin, gap.end);
    run_all(lost.size(), input_.threads, [&](std::size_t lane) {
        mark_dropouts(lost[lane], run_bits, bytes.lanes[lane], info);
        if (std::find(lost[lane].begin(), lost[lane].end(), true) == lost[lane].end())
            lost[lane].clear();
    });

    voltages.on_host = {bytes.lanes.front().data(), std::to_address(bytes.lanes.back().end())};
    if (!voltages.buffer)
        voltages.buffer =
            std::make_shared<SampleBuffer>(backend_, bytes.buffer->on_host().size(), SampleBuffer::Filler::device);
    if (backend_.device)
        with_device_errors([&] {
            voltages.buffer->queue().upload(voltages.buffer->on_device(), 0, voltages.on_host.size(),
                                            voltages.on_host.data(), false);
            fft::sleep_until_done(voltages.buffer->queue());
        });
    else
        std::ranges::copy(voltages.on_host, voltages.buffer->to_fill().begin());
    voltages.value_step = info.group_streams();
    voltages.samples = window.size();
    for (std::size_t stream = 0; stream < band.streams(); ++stream) {
        const Channel& channel = band.channels[stream / band.polarizations];
        const std::size_t lane = input_.lane_of(channel);
        const std::size_t in_lane =
            channel.subband % info.group_channels * band.polarizations + stream % band.polarizations;
        const auto first_byte = static_cast<std::size_t>(bytes.lanes[lane].data() - voltages.on_host.data());
        voltages.streams.push_back({first_byte * 8 / band.format.sample_bits() + in_lane});
        for (const bool is_lost : lost[lane])
            voltages.streams.back().factors.push_back(is_lost ? 0 : 1);
    }
}

// The run's last chunk also gets earlier samples, so that its noise is measured over a full chunk's length.
void VoltageConditioner::condition(std::uint64_t index, const SliceBytes& bytes, Chunk& chunk) {
    const DmPlan& plan = input_.plan;
    const Timed timed("pulse: conditioning");
    const IndexRange window = input_.samples_for(index);
    chunk = {.first_sample = index * plan.chunk_samples, .voltages = {std::move(chunk.voltages.buffer)}};
    chunk.samples = std::min<std::uint64_t>(plan.chunk_samples, plan.band.samples - chunk.first_sample);
    chunk.frames = fft::divide_up(chunk.samples, plan.coherent->step);
    chunk.voltages.own_first = chunk.first_sample - window.first;
    take(bytes, window, chunk.voltages);
    const double lost = blank_fraction(chunk);
    level_and_mask(plan, meter_, chunk);
    const double blank = blank_fraction(chunk);
    const std::size_t bins = noise_bins(plan, window.size());
    const double lines = whiten(measure_noise(meter_, plan.band, chunk.voltages, bins, plan.masks), input_, chunk);
    const double silent =
        to_double(std::ranges::count(chunk.levels, 0.0F, &Level::gamma_shape)) / to_double(chunk.levels.size());
    const double dead = std::max(lost, silent);
    chunk.share = {.all = 1, .dead = dead, .masked = std::min(blank - lost + (1 - blank) * lines, 1 - dead)};
    chunk.voltages.on_host = backend_.device ? std::span<std::byte>{} : chunk.voltages.buffer->on_host();
}

} // namespace ozma::dispersed
