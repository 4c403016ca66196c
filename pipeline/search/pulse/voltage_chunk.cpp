// Voltages: bursts and lost samples are replaced by noise, and each stream gets the weights that make it white.
#include "pipeline/dispersion.hpp"
#include "pipeline/input/unpacker.hpp"
#include "pipeline/number.hpp"
#include "pipeline/search/pulse/bursts.hpp"
#include "pipeline/search/pulse/filters.hpp"
#include "pipeline/search/pulse/source.hpp"
#include "pipeline/search/pulse/stream_noise.hpp"
#include "pipeline/search/statistics.hpp"
#include "pipeline/stream/dropouts.hpp"

#include <bit>
#include <numeric>

namespace ozma::pulse {
namespace {

// The frames of a chunk, with as much before them as makes a full chunk's length. Ticks outside the run are blank.
class Voltages {
public:
    Voltages(const Source& source, const Chunk& chunk, Workspace& workspace)
        : source_(source), band_(source.plan.band), coherent_(*source.plan.coherent), bytes_(workspace.bytes),
          streams_(workspace.values) {
        const std::size_t lead = std::min<std::uint64_t>(coherent_.lead, chunk.first_tick);
        const auto span_of = [&](std::size_t frames) { return (frames - 1) * coherent_.step + coherent_.size; };
        window_ = source.ticks_for(chunk.first_tick / source.plan.chunk_ticks);
        before_ = coherent_.lead - lead;
        first_frame_ = chunk.first_tick - lead - window_.first;
        const std::size_t runs =
            fft::divide_up(std::max(first_frame_ + span_of(chunk.frames), before_ + window_.size()), blank_ticks);
        source.read(window_, workspace.bytes);

        const RecordingInfo& info = source.recording.info;
        const std::size_t run_bits = blank_ticks * band_.tick_samples() * info.step_bits();
        std::vector lost(bytes_.lanes.size(), std::vector<bool>(window_.size() / blank_ticks));
        for (const Gap& gap : bytes_.gaps)
            mark_frames(lost[gap.buffer], run_bits, gap.begin, gap.end);
        for (std::size_t lane = 0; lane < lost.size(); ++lane)
            mark_dropouts(lost[lane], run_bits, bytes_.lanes[lane], info);
        for (const Channel& channel : band_.channels) {
            const std::vector<bool>& own = lost[source.lane_of(channel)];
            std::copy(own.begin(), own.end(),
                      blanks_.emplace_back(runs, true).begin() + static_cast<std::ptrdiff_t>(before_ / blank_ticks));
        }

        const Unpacker unpacker(band_.format);
        streams_.resize(band_.streams());
        run_all(streams_.size(), source.threads, [&](std::size_t stream) {
            const Channel& channel = band_.channels[stream / band_.polarizations];
            streams_[stream].resize(2 * runs * blank_ticks);
            unpacker.unpack(bytes_.lanes[source.lane_of(channel)],
                            channel.subband % info.plane_channels * band_.polarizations + stream % band_.polarizations,
                            info.plane_streams(), std::span(streams_[stream]).subspan(2 * before_, 2 * window_.size()));
        });
    }

    // Returns the share of the chunk's own ticks that it blanked.
    double drop_bursts(const Chunk& chunk) {
        const std::size_t channels = band_.channels.size();
        // Columns stay short, since a sweep shows only if it takes several.
        const std::size_t column_runs =
            channels == 1 ? 1 : std::clamp<std::size_t>(source_.plan.octaves.front().bin / blank_ticks, 1, 16);
        const std::size_t own_first = (first_frame_ + coherent_.lead) / blank_ticks;
        const std::size_t own_runs = fft::divide_up(chunk.ticks, blank_ticks);
        std::size_t masked = 0;
        for (const Burst& burst : find_bursts(spectrogram(column_runs), source_.plan))
            for (std::size_t c = burst.channels.first; c < burst.channels.end; ++c)
                for (std::size_t run = burst.columns.first * column_runs; run < burst.columns.end * column_runs;
                     ++run) {
                    masked += !blanks_[c][run] && run - own_first < own_runs ? 1U : 0U;
                    blanks_[c][run] = true;
                }
        return real(masked) / real(channels * own_runs);
    }

    // Fills in the chunk's weights and levels, and noise in the blanks. Returns the share of bins that hold lines.
    double whiten(Chunk& chunk) {
        const std::size_t bins = std::clamp<std::size_t>(
            std::bit_floor(std::min(window_.size() / 64, coherent_.size / 8)), blank_ticks, 1024);
        std::vector<StreamNoise> noises(streams_.size());
        const std::size_t threads = std::min(source_.threads, streams_.size());
        run_all(threads, threads, [&](std::size_t first) {
            NoiseMeter meter(bins, band_.format.complex);
            for (std::size_t stream = first; stream < streams_.size(); stream += threads) {
                const std::size_t c = stream / band_.polarizations;
                noises[stream] = meter.measure(streams_[stream], blanks_[c], source_.plan.masks);
                meter.fill(streams_[stream], blanks_[c], noises[stream], chunk.first_tick * streams_.size() + stream);
                drop_unwanted(band_.channels[c], noises[stream].levels);
            }
        });
        for (std::size_t first = 0; first < noises.size(); first += band_.polarizations)
            add_weights(std::span(noises).subspan(first, band_.polarizations), chunk);
        if (coherent_.blocks() > 0)
            add_gains(noises, bins, chunk);
        std::size_t lines = 0;
        for (const StreamNoise& noise : noises)
            lines += noise.lines;
        return real(lines) / real(bins * streams_.size());
    }

    void write_frames(Chunk& chunk) const {
        const RecordingInfo& info = source_.recording.info;
        std::vector<std::pair<std::span<const std::byte>, std::size_t>> copies; // and where each goes
        std::size_t used = 0;
        for (std::size_t index = 0; index < streams_.size() * chunk.frames; ++index) {
            const std::size_t stream = index / chunk.frames;
            const std::size_t c = stream / band_.polarizations;
            const std::size_t first = first_frame_ + index % chunk.frames * coherent_.step;
            const auto blank = blanks_[c].begin() + static_cast<std::ptrdiff_t>(first / blank_ticks);
            const bool packed =
                info.plane_streams() == 1 &&
                std::count(blank, blank + static_cast<std::ptrdiff_t>(coherent_.size / blank_ticks), true) == 0;
            if (chunk.voltages.empty() || chunk.voltages.back().packed != packed)
                chunk.voltages.push_back({packed, index, 0, used});
            const std::span<const std::byte> bytes =
                packed ? std::span(bytes_.lanes[source_.lane_of(band_.channels[c])])
                             .subspan(info.plane_bytes((first - before_) * band_.tick_samples()),
                                      info.plane_bytes(coherent_.size * band_.tick_samples()))
                       : std::as_bytes(std::span(streams_[stream]).subspan(2 * first, 2 * coherent_.size));
            copies.emplace_back(bytes, used);
            used += bytes.size();
            ++chunk.voltages.back().count;
        }
        chunk.bytes.resize(used);
        run_all(copies.size(), source_.threads,
                [&](std::size_t i) { std::ranges::copy(copies[i].first, &chunk.bytes[copies[i].second]); });
    }

private:
    // How far through its channel's band a bin of a short FFT lies.
    [[nodiscard]] double share_at(double bin, std::size_t bins) const {
        const double share = bin / real(bins) + band_.share_below_zero;
        return share - std::floor(share);
    }

    // [part of the band][column], over the noise's level.
    [[nodiscard]] std::vector<std::vector<float>> powers_of(std::size_t stream, Fftw<float>& fft,
                                                            std::size_t column_runs) const {
        const std::size_t parts = fft.input().size() / 2;
        const std::vector<bool>& blank = blanks_[stream / band_.polarizations];
        const std::size_t columns = blank.size() / column_runs;
        const std::size_t run_floats = 2 * blank_ticks;
        std::vector powers(parts, std::vector<float>(columns));
        for (std::size_t run = 0; run < columns * column_runs; ++run) {
            const float* const values = &streams_[stream][run * run_floats];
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

    [[nodiscard]] Spectrogram spectrogram(std::size_t column_runs) const {
        const std::size_t channels = band_.channels.size();
        const std::size_t parts = std::bit_floor(std::max<std::size_t>(blank_ticks / channels, 1));
        const std::size_t groups = std::min(channels, most_strips);
        const double column_ticks = real(column_runs * blank_ticks);
        const double shape = column_ticks / real(parts);
        const MedianLevel estimate(shape);
        Spectrogram result{std::vector<Spectrogram::Strip>(groups * parts), column_runs * blank_ticks};
        run_all(groups, source_.threads, [&](std::size_t group) {
            const IndexRange own{channels * group / groups, channels * (group + 1) / groups};
            const std::span strips = std::span(result.strips).subspan(group * parts, parts);
            const Channel& middle = band_.channels[(own.first + own.end) / 2];
            for (std::size_t k = 0; k < parts; ++k) {
                const double hz = middle.first_hz + middle.width_hz * (parts > 1 ? share_at(real(k), parts) : 0.5);
                strips[k] = {own, delay_s(hz) / band_.tick_s / column_ticks, 0,
                             std::vector<float>(blanks_.front().size() / column_runs)};
            }
            Fftw<float> fft(parts * band_.tick_samples(), band_.format.complex);
            for (std::size_t stream = own.first * band_.polarizations; stream < own.end * band_.polarizations;
                 ++stream) {
                auto strip = strips.begin();
                for (const std::vector<float>& powers : powers_of(stream, fft, column_runs))
                    add_cells(*strip++, powers, shape, estimate);
            }
        });
        return result;
    }

    static void add_cells(Spectrogram::Strip& strip, std::span<const float> powers, double shape,
                          const MedianLevel& estimate) {
        std::vector<float> some = some_present(powers);
        const double level = some.empty() ? 0 : estimate.level(some);
        if (!(level > 0))
            return;
        strip.shape += shape;
        const auto gain = static_cast<float>(shape / level);
        for (std::size_t i = 0; i < powers.size(); ++i)
            strip.cells[i] += gain * powers[i];
    }

    // The bins that hold any that the user masked or did not select.
    void drop_unwanted(const Channel& channel, std::span<float> levels) const {
        const std::size_t all = source_.axes.bins();
        const std::vector<IndexRange>& wanted = source_.axes.wanted_bins(channel.subband);
        for (std::size_t k = 0; k < levels.size() && wanted.front().size() < all; ++k) {
            const double middle = share_at(real(k), levels.size()) * real(all);
            const double reach = real(all) / real(levels.size()) / 2;
            if (std::ranges::none_of(wanted, [&](IndexRange range) {
                    return real(range.first) <= std::max(middle - reach, 0.0) &&
                           std::min(middle + reach, real(all)) <= real(range.end);
                }))
                levels[k] = 0;
        }
    }

    // A running median, which is longer than any pulse and yet follows a step. A tick's is the highest in its sweep.
    void add_gains(std::span<const StreamNoise> noises, std::size_t segment_ticks, Chunk& chunk) const {
        const std::size_t half_sweep = fft::divide_up(coherent_.lead, segment_ticks);
        const std::size_t reach =
            std::max(2 * half_sweep + whole_up(source_.plan.width.high / real(segment_ticks)), 8192 / segment_ticks);
        if (window_.size() < 2 * reach * segment_ticks) // a pulse could fill most of it
            return;
        const auto around = [](std::span<const float> values, std::size_t at, std::size_t distance) {
            const std::size_t first = std::min(at - std::min(at, distance), values.size() - 1);
            return values.subspan(first, std::min(at + distance + 1, values.size()) - first);
        };
        const auto clear = static_cast<float>(1 + 8 / std::sqrt(real(2 * reach * segment_ticks)));
        const std::size_t stride = 1 + reach / 32;
        chunk.gain_ticks = segment_ticks;
        chunk.gains.assign(fft::divide_up(chunk.ticks, segment_ticks), 1);
        for (const StreamNoise& noise : noises) {
            std::vector<float> medians;
            for (std::size_t i = 0; i < noise.powers.size(); i += stride) {
                const std::span own = around(noise.powers, i, reach);
                std::vector<float> near(own.begin(), own.end());
                medians.push_back(median(near));
            }
            const std::size_t first = (first_frame_ + coherent_.lead) / segment_ticks;
            for (std::size_t i = 0; i < chunk.gains.size() && !medians.empty(); ++i)
                if (const float gain = std::ranges::max(around(medians, (first + i) / stride, half_sweep / stride + 2));
                    gain > clear)
                    chunk.gains[i] = std::max(chunk.gains[i], gain);
        }
    }

    // Every bin that is kept, of either polarization, gets the same power.
    void add_weights(std::span<const StreamNoise> noises, Chunk& chunk) const {
        const auto kept_of = [](const StreamNoise& noise) {
            return real(std::ranges::count_if(noise.levels, [](float level) { return level > 0; }));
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
        const double shape = kept / real(noises.front().levels.size());
        const double points = real(coherent_.size) * real(coherent_.size * band_.tick_samples());
        for (const StreamNoise& noise : noises)
            for (const float level : noise.levels)
                chunk.weights.push_back(level > 0 ? static_cast<float>(1 / std::sqrt(points * shape * level)) : 0);
        const double mean = kept > 0 ? std::exp(logs / kept) : 1;
        if (chunk.levels.empty())
            chunk.polarizations = std::max<std::size_t>(live, 1);
        chunk.levels.push_back({static_cast<float>(shape), mean, shape / mean});
    }

    const Source& source_;
    const Band& band_;
    const Coherent& coherent_;
    const Source::Bytes& bytes_;
    std::vector<std::vector<float>>& streams_; // [channel][polarization]
    IndexRange window_;                        // the ticks that were read
    std::size_t before_ = 0;                   // blank ticks before them
    std::size_t first_frame_ = 0;              // its first tick, counted from those
    std::vector<std::vector<bool>> blanks_;    // [channel]
};

} // namespace

void read_voltages(const Source& source, std::uint64_t index, Workspace& workspace, Chunk& chunk) {
    const Plan& plan = source.plan;
    chunk = {.first_tick = index * plan.chunk_ticks, .bytes = std::move(chunk.bytes)};
    chunk.ticks = std::min<std::uint64_t>(plan.chunk_ticks, plan.band.ticks - chunk.first_tick);
    chunk.frames = fft::divide_up(chunk.ticks, plan.coherent->step);
    Voltages voltages(source, chunk, workspace);
    const double bursts = plan.masks ? voltages.drop_bursts(chunk) : 0;
    chunk.masked_share = 1 - (1 - bursts) * (1 - voltages.whiten(chunk));
    voltages.write_frames(chunk);
}

} // namespace ozma::pulse
