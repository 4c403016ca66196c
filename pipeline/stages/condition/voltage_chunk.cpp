// Voltages: bursts and lost samples are replaced by noise, and each stream gets the weights that make it white.
#include "pipeline/core/dispersion.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/core/threads.hpp"
#include "pipeline/input/unpacker.hpp"
#include "pipeline/stages/condition/bursts.hpp"
#include "pipeline/stages/condition/condition.hpp"
#include "pipeline/stages/condition/steps.hpp"
#include "pipeline/stages/condition/stream_noise.hpp"
#include "pipeline/stages/noise/blocks.hpp"
#include "pipeline/stream/dropouts.hpp"

#include <bit>
#include <numeric>

namespace ozma::dispersed {
namespace {

// A chunk's voltages, unpacked.
struct Streams {
    std::span<std::vector<float>> parts;   // [channel][polarization], with two floats a sample
    std::vector<std::vector<bool>> blanks; // [channel][run of blank_samples]
    std::size_t read_samples = 0;          // how many come from the recording; the others are blank
    std::size_t own_first = 0;             // where the chunk's first sample lies in these arrays
};

// One stream's power as [part of the channel][column], with NaN where it is blank.
std::vector<std::vector<float>> powers_of(std::span<const float> stream, const std::vector<bool>& blank,
                                          Fftw<float>& fft, std::size_t column_runs) {
    const std::size_t parts = fft.input().size() / 2;
    const std::size_t columns = blank.size() / column_runs;
    const std::size_t run_floats = 2 * blank_samples;
    std::vector powers(parts, std::vector<float>(columns));
    for (std::size_t run = 0; run < columns * column_runs; ++run) {
        const float* const values = &stream[run * run_floats];
        const float none = blank[run] ? std::numeric_limits<float>::quiet_NaN() : 0;
        if (parts == 1)
            powers[0][run / column_runs] += std::transform_reduce(values, values + run_floats, values, none);
        for (std::size_t at = 0; parts > 1 && at < run_floats; at += 2 * parts) {
            std::copy_n(values + at, 2 * parts, fft.input().begin());
            const std::span<const std::complex<float>> bins = fft.run();
            for (std::size_t k = 0; k < parts; ++k)
                powers[k][run / column_runs] +=
                    none + bins[k].real() * bins[k].real() + bins[k].imag() * bins[k].imag();
        }
    }
    return powers;
}

void add_cells(Strip& strip, std::span<const float> powers, double gamma_shape, const MedianLevel& estimate) {
    std::vector<float> some = sample_of_cells(powers);
    const double level = some.empty() ? 0 : estimate.level(some);
    if (!(level > 0))
        return;
    strip.gamma_shape += gamma_shape;
    const auto gain = static_cast<float>(gamma_shape / level);
    for (std::size_t i = 0; i < powers.size(); ++i)
        strip.cells[i] += gain * powers[i];
}

// Each column spans `column_runs` * blank_samples. Where there are few channels, each is cut into several strips.
Spectrogram spectrogram_of(const Streams& streams, const RunInput& input, std::size_t column_runs) {
    const Band& band = input.plan.band;
    const std::size_t channels = band.channels.size();
    const std::size_t parts = std::bit_floor(std::max<std::size_t>(blank_samples / channels, 1));
    const std::size_t groups = std::min(channels, max_strips);
    const double column_samples = to_double(column_runs * blank_samples);
    const double gamma_shape = column_samples / to_double(parts);
    const MedianLevel estimate(gamma_shape);
    Spectrogram result{std::vector<Strip>(groups * parts), column_runs * blank_samples};
    run_all(groups, input.threads, [&](std::size_t group) {
        const IndexRange own{channels * group / groups, channels * (group + 1) / groups};
        const std::span strips = std::span(result.strips).subspan(group * parts, parts);
        const Channel& middle = band.channels[(own.first + own.end) / 2];
        for (std::size_t k = 0; k < parts; ++k) {
            const double hz = middle.hz_at(parts > 1 ? band.fraction_at(k, parts) : 0.5);
            strips[k] = {own, delay_s(hz) / band.sample_s / column_samples, 0,
                         std::vector<float>(streams.blanks.front().size() / column_runs)};
        }
        Fftw<float> fft(parts * band.values_per_sample(), band.format.complex);
        for (std::size_t stream = own.first * band.polarizations; stream < own.end * band.polarizations; ++stream) {
            auto strip = strips.begin();
            for (const std::vector<float>& powers :
                 powers_of(streams.parts[stream], streams.blanks[stream / band.polarizations], fft, column_runs))
                add_cells(*strip++, powers, gamma_shape, estimate);
        }
    });
    result.arrange();
    return result;
}

// Scales each stretch of a stream to the same power. The stretches count columns of `column_runs`.
void even_out(std::span<float> stream, const std::vector<bool>& blank, std::span<const IndexRange> stretches,
              std::size_t column_runs) {
    constexpr std::size_t run_floats = 2 * blank_samples;
    for (const IndexRange& stretch : stretches) {
        const std::size_t first = stretch.first * column_runs;
        const std::size_t end = &stretch == &stretches.back() ? blank.size() : stretch.end * column_runs;
        std::vector<float> powers;
        for (std::size_t run = first; run < end; ++run)
            if (const float* const values = &stream[run * run_floats]; !blank[run])
                powers.push_back(std::transform_reduce(values, values + run_floats, values, 0.0F));
        if (const float power = clipped_moments(powers).mean; power > 0)
            for (float& value : stream.subspan(first * run_floats, (end - first) * run_floats))
                value /= std::sqrt(power);
    }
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
            const double hz = channel.hz_at(band.fraction_at(bin, bins));
            chunk.note_mask({0, chunk.samples}, 0, {hz - reach_hz, hz + reach_hz}, 1 / to_double(band.polarizations));
        }
        lines += noises[stream].lines.size();
    }
    return to_double(lines) / to_double(bins * noises.size());
}

// Sets the chunk's weights, levels and gains, and fills the blanks with noise. Returns the fraction of bins with lines.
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

// Unpacks a chunk's frames. The run's last chunk also gets earlier samples, so that its noise is measured over a full
// chunk's length. Samples outside the run are blank.
class Voltages {
public:
    Voltages(const RunInput& input, const Chunk& chunk, SliceBytes& bytes, Workspace& workspace)
        : input_(input), band_(input.plan.band), coherent_(*input.plan.coherent), bytes_(bytes) {
        const std::size_t lead = std::min<std::uint64_t>(coherent_.lead, chunk.first_sample);
        const auto span_of = [&](std::size_t frames) { return (frames - 1) * coherent_.step + coherent_.size; };
        const IndexRange window = input.samples_for(chunk.first_sample / input.plan.chunk_samples);
        before_ = coherent_.lead - lead;
        first_frame_ = chunk.first_sample - lead - window.first;
        const std::size_t runs =
            fft::divide_up(std::max(first_frame_ + span_of(chunk.frames), before_ + window.size()), blank_samples);
        streams_.read_samples = window.size();
        streams_.own_first = first_frame_ + coherent_.lead;

        const RecordingInfo& info = input.axes.recording();
        const std::size_t run_bits = blank_samples * band_.values_per_sample() * info.step_bits();
        std::vector lost(bytes_.lanes.size(), std::vector<bool>(window.size() / blank_samples));
        for (const Gap& gap : bytes_.gaps)
            mark_frames(lost[gap.buffer], run_bits, gap.begin, gap.end);
        for (std::size_t lane = 0; lane < lost.size(); ++lane)
            mark_dropouts(lost[lane], run_bits, bytes_.lanes[lane], info);
        for (const Channel& channel : band_.channels) {
            const std::vector<bool>& own = lost[input.lane_of(channel)];
            std::copy(own.begin(), own.end(),
                      streams_.blanks.emplace_back(runs, true).begin() +
                          static_cast<std::ptrdiff_t>(before_ / blank_samples));
        }

        const Unpacker unpacker(band_.format);
        workspace.resize(band_.streams());
        streams_.parts = workspace;
        run_all(streams_.parts.size(), input.threads, [&](std::size_t stream) {
            const Channel& channel = band_.channels[stream / band_.polarizations];
            streams_.parts[stream].resize(2 * runs * blank_samples);
            unpacker.unpack(bytes_.lanes[input.lane_of(channel)],
                            channel.subband % info.group_channels * band_.polarizations + stream % band_.polarizations,
                            info.group_streams(),
                            std::span(streams_.parts[stream]).subspan(2 * before_, 2 * window.size()));
        });
    }

    // The fraction of the chunk's own samples that are blank.
    [[nodiscard]] double blank_fraction(const Chunk& chunk) const {
        const auto first = static_cast<std::ptrdiff_t>(streams_.own_first / blank_samples);
        const auto runs = static_cast<std::ptrdiff_t>(std::max<std::size_t>(chunk.samples / blank_samples, 1));
        double blank = 0;
        for (const std::vector<bool>& own : streams_.blanks)
            blank += to_double(std::count(own.begin() + first, own.begin() + first + runs, true));
        return blank / to_double(runs) / to_double(streams_.blanks.size());
    }

    // Evens out steps in the gain, and blanks the bursts.
    void level_and_mask(Chunk& chunk) {
        // Columns stay short, since a sweep shows only if it takes several.
        const std::size_t column_runs =
            band_.channels.size() == 1
                ? 1
                : std::clamp<std::size_t>(input_.plan.octaves.front().bin / blank_samples, 1, 16);
        Spectrogram spectrogram = spectrogram_of(streams_, input_, column_runs);
        if (const std::vector<IndexRange> stretches = steady_stretches(spectrogram, input_.plan);
            stretches.size() > 1) {
            chunk.detrended = is_rescaled_ = true;
            run_all(streams_.parts.size(), input_.threads, [&](std::size_t stream) {
                even_out(streams_.parts[stream], streams_.blanks[stream / band_.polarizations], stretches, column_runs);
            });
            spectrogram = spectrogram_of(streams_, input_, column_runs);
        }
        if (!input_.plan.masks)
            return;
        const Bursts bursts = find_bursts(spectrogram, input_.plan);
        bursts.note(column_runs * blank_samples, streams_.own_first, band_, chunk);
        for (const Mask& mask : bursts.masks)
            for (std::size_t c = mask.channels.first; c < mask.channels.end; ++c)
                for (std::size_t run = mask.columns.first * column_runs; run < mask.columns.end * column_runs; ++run)
                    streams_.blanks[c][run] = true;
    }

    [[nodiscard]] const Streams& streams() const { return streams_; }

    void write_frames(Chunk& chunk) const {
        const RecordingInfo& info = input_.axes.recording();
        std::vector<std::pair<std::span<const std::byte>, std::size_t>> copies; // and where each goes
        std::size_t used = 0;
        for (std::size_t index = 0; index < streams_.parts.size() * chunk.frames; ++index) {
            const std::size_t stream = index / chunk.frames;
            const std::size_t c = stream / band_.polarizations;
            const std::size_t first = first_frame_ + index % chunk.frames * coherent_.step;
            const auto blank = streams_.blanks[c].begin() + static_cast<std::ptrdiff_t>(first / blank_samples);
            const bool packed =
                info.group_streams() == 1 && !is_rescaled_ &&
                std::count(blank, blank + static_cast<std::ptrdiff_t>(coherent_.size / blank_samples), true) == 0;
            if (chunk.voltages.empty() || chunk.voltages.back().packed != packed)
                chunk.voltages.push_back({packed, index, 0, used});
            const std::span<const std::byte> bytes =
                packed ? std::span(bytes_.lanes[input_.lane_of(band_.channels[c])])
                             .subspan(info.group_bytes((first - before_) * band_.values_per_sample()),
                                      info.group_bytes(coherent_.size * band_.values_per_sample()))
                       : std::as_bytes(std::span(streams_.parts[stream]).subspan(2 * first, 2 * coherent_.size));
            copies.emplace_back(bytes, used);
            used += bytes.size();
            ++chunk.voltages.back().count;
        }
        chunk.bytes.resize(used);
        run_all(copies.size(), input_.threads,
                [&](std::size_t i) { std::ranges::copy(copies[i].first, &chunk.bytes[copies[i].second]); });
    }

private:
    const RunInput& input_;
    const Band& band_;
    const Coherent& coherent_;
    const SliceBytes& bytes_;
    std::size_t before_ = 0;      // blank samples before those that were read
    std::size_t first_frame_ = 0; // where the first frame starts in the streams
    bool is_rescaled_ = false;
    Streams streams_;
};

} // namespace

void condition_voltages(const RunInput& input, std::uint64_t index, SliceBytes& bytes, Workspace& workspace,
                        Chunk& chunk) {
    const DmPlan& plan = input.plan;
    chunk = {.first_sample = index * plan.chunk_samples, .bytes = std::move(chunk.bytes)};
    chunk.samples = std::min<std::uint64_t>(plan.chunk_samples, plan.band.samples - chunk.first_sample);
    chunk.frames = fft::divide_up(chunk.samples, plan.coherent->step);
    Voltages voltages(input, chunk, bytes, workspace);
    const double lost = voltages.blank_fraction(chunk);
    voltages.level_and_mask(chunk);
    const double blank = voltages.blank_fraction(chunk);
    const double lines = whiten(voltages.streams(), input, chunk);
    const double silent =
        to_double(std::ranges::count(chunk.levels, 0.0F, &Level::gamma_shape)) / to_double(chunk.levels.size());
    const double dead = std::max(lost, silent);
    chunk.share = {.all = 1, .dead = dead, .masked = std::min(blank - lost + (1 - blank) * lines, 1 - dead)};
    voltages.write_frames(chunk);
}

} // namespace ozma::dispersed
