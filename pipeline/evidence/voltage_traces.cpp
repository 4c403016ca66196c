// Traces of voltages: overlapping frames are transformed, made white, filtered, and transformed back part by part.
#include "pipeline/backend/fftw.hpp"
#include "pipeline/evidence/excerpt.hpp"
#include "pipeline/evidence/traces.hpp"

#include <bit>
#include <numbers>

namespace ozma::evidence {
namespace {

constexpr std::size_t shape_cells = 128; // in which a channel's band is made white

// How the ticks are cut into frames. Each part is dedispersed to its own middle, so it needs little overlap.
struct Framing {
    Framing(const Sky& sky, const Trial& trial) : ticks(sky.ticks_of(trial.time_s, trial.dm)) {
        constexpr std::size_t least_size = 4096;
        constexpr std::size_t ringing = 16; // of a part's sharp edges, in its own samples
        const std::size_t parts = trial.channel_parts;
        const Scale all = sky.strips(1);
        const double half_part_hz = std::abs(sky.band.channels.back().width_hz) / real(2 * parts);
        const double sweep = std::abs(trial.dm) * (delay_s(all.first) - delay_s(all.first + half_part_hz));
        guard = (whole_up(sweep / sky.band.tick_s / real(parts)) + ringing) * parts;
        size = std::max(least_size, std::min(std::bit_ceil(4 * guard), std::bit_ceil(ticks.size() + 2 * guard)));
        frames = fft::divide_up(ticks.size(), step());
    }

    [[nodiscard]] std::size_t step() const { return size - 2 * guard; }

    IndexRange ticks;
    std::size_t guard = 0; // ticks at each end of a frame that the filter spoils
    std::size_t size = 0;
    std::size_t frames = 0;
};

// The spectra of a channel's frames, in the order of its bins.
class FrameSpectra {
public:
    FrameSpectra(const Sky& sky, std::size_t size)
        : sky_(sky), size_(size), excerpt_(sky.subject), fftw_(size * sky.band.tick_samples(), true) {}

    /// A frame may reach beyond the run, where it is silent.
    void load(const pulse::Channel& channel, std::int64_t first_tick) {
        const auto within = [&](std::int64_t tick) {
            return std::clamp<std::int64_t>(tick, 0, static_cast<std::int64_t>(sky_.band.ticks));
        };
        const std::int64_t first = within(first_tick);
        const std::int64_t end = within(first_tick + static_cast<std::int64_t>(size_));
        const std::size_t tick_samples = sky_.band.tick_samples();
        filled_ = {static_cast<std::size_t>(first - first_tick), static_cast<std::size_t>(end - first_tick)};
        first_stream_ = channel.subband % sky_.axes.recording().plane_channels * sky_.band.polarizations;
        excerpt_.load(sky_.axes.lane_of(channel.subband).plane,
                      sky_.run.first_sample + static_cast<std::size_t>(first) * tick_samples,
                      filled_.size() * tick_samples);
    }

    [[nodiscard]] bool has(std::size_t tick) const {
        return filled_.first <= tick && tick < filled_.end &&
               !excerpt_.is_lost((tick - filled_.first) * sky_.band.tick_samples());
    }

    void transform(std::size_t polarization) {
        const std::size_t tick_samples = sky_.band.tick_samples();
        const std::span<std::complex<float>> input = samples_of(fftw_.input());
        std::ranges::fill(input, 0);
        excerpt_.voltages(first_stream_ + polarization, 0,
                          input.subspan(filled_.first * tick_samples, filled_.size() * tick_samples));
        spectrum_ = fftw_.run();
        zero_bin_ = static_cast<std::size_t>(sky_.band.share_below_zero * real(size_));
    }

    [[nodiscard]] std::complex<float> operator[](std::size_t bin) const {
        return spectrum_[(bin - zero_bin_) & (spectrum_.size() - 1)];
    }

private:
    const Sky& sky_;
    std::size_t size_;
    Excerpt excerpt_;
    Fftw<float> fftw_;
    IndexRange filled_;
    std::size_t first_stream_ = 0;
    std::size_t zero_bin_ = 0;
    std::span<const std::complex<float>> spectrum_;
};

// [polarization][cell]: what brings a sample's power to 1, or 0 where the band is masked or silent.
std::vector<float> white_gains(const Sky& sky, const pulse::Channel& channel, IndexRange ticks) {
    constexpr std::size_t frames = 32;
    constexpr std::size_t size = 8 * shape_cells;
    FrameSpectra spectra(sky, size);
    const std::size_t first = ticks.first - std::min(ticks.first, frames * size / 2);
    const std::size_t end = std::min<std::size_t>(ticks.end + frames * size / 2, sky.band.ticks);
    std::vector<double> powers(sky.band.polarizations * shape_cells);
    double live_ticks = 0;
    for (std::size_t frame = 0; frame < frames; ++frame) {
        spectra.load(channel, static_cast<std::int64_t>(first + frame * (end - first) / frames));
        for (std::size_t tick = 0; tick < size; ++tick)
            live_ticks += spectra.has(tick) ? 1 : 0;
        for (std::size_t polarization = 0; polarization < sky.band.polarizations; ++polarization) {
            spectra.transform(polarization);
            for (std::size_t bin = 0; bin < size; ++bin)
                powers[polarization * shape_cells + bin * shape_cells / size] += power_of(spectra[bin]);
        }
    }
    std::vector<float> gains(powers.size());
    for (std::size_t i = 0; i < gains.size(); ++i)
        if (powers[i] > 0 &&
            sky.axes.is_wanted(channel.subband, (2 * (i % shape_cells) + 1) * sky.axes.bins() / (2 * shape_cells)))
            gains[i] = static_cast<float>(std::sqrt(live_ticks * size / shape_cells / powers[i]));
    return gains;
}

class Dedisperser {
public:
    Dedisperser(const Sky& sky, const Trial& trial, const Framing& framing)
        : sky_(sky), trial_(trial), framing_(framing), part_size_(framing.size / trial.channel_parts),
          spectra_(sky, framing.size), inverse_(part_size_, true), filter_(framing.size) {}

    std::vector<Trace> traces(const pulse::Channel& channel, std::size_t frame) {
        if (&channel != channel_)
            turn_to(channel);
        const std::int64_t first_tick = static_cast<std::int64_t>(framing_.ticks.first + frame * framing_.step()) -
                                        static_cast<std::int64_t>(framing_.guard);
        spectra_.load(channel, first_tick);
        values_.assign(framing_.size, 0);
        live_.assign(trial_.channel_parts, 0);
        for (std::size_t polarization = 0; polarization < sky_.band.polarizations; ++polarization) {
            spectra_.transform(polarization);
            for (std::size_t part = 0; part < trial_.channel_parts; ++part)
                add_part(std::span(gains_).subspan(polarization * shape_cells, shape_cells), part);
        }
        std::vector<Trace> all;
        for (std::size_t part = 0; part < trial_.channel_parts; ++part)
            if (live_[part] > 0)
                all.push_back(binned(part, first_tick));
        return all;
    }

private:
    [[nodiscard]] double hz_at(double bin) const {
        return channel_->first_hz + channel_->width_hz * bin / real(framing_.size);
    }
    [[nodiscard]] double part_hz(std::size_t part) const { return hz_at((real(part) + 0.5) * real(part_size_)); }

    void turn_to(const pulse::Channel& channel) {
        channel_ = &channel;
        gains_ = white_gains(sky_, channel, framing_.ticks);
        const double dm = channel.width_hz > 0 ? trial_.dm : -trial_.dm;
        for (std::size_t bin = 0; bin < filter_.size(); ++bin) {
            const double turns = dm * dispersion_turns(hz_at(real(bin)), part_hz(bin / part_size_));
            filter_[bin] = std::polar(1.0F, static_cast<float>(-2 * std::numbers::pi * (turns - std::floor(turns))));
        }
    }

    // Conjugating turns the forward transform into the inverse, as far as power goes.
    void add_part(std::span<const float> gains, std::size_t part) {
        const std::span<std::complex<float>> input = samples_of(inverse_.input());
        const int cell_shift = std::countr_zero(framing_.size / shape_cells);
        std::size_t live_bins = 0;
        for (std::size_t i = 0, bin = part * part_size_; i < part_size_; ++i, ++bin) {
            const std::complex<float> a = spectra_[bin] * gains[bin >> cell_shift];
            const std::complex<float> b = filter_[bin];
            input[i] = {a.real() * b.real() - a.imag() * b.imag(), -a.real() * b.imag() - a.imag() * b.real()};
            live_bins += gains[bin >> cell_shift] > 0 ? 1U : 0U;
        }
        if (live_bins == 0)
            return;
        const auto scale = static_cast<float>(1 / (real(live_bins) * real(framing_.size)));
        const std::span<const std::complex<float>> samples = inverse_.run();
        for (std::size_t i = 0; i < part_size_; ++i)
            values_[part * part_size_ + i] += power_of(samples[i]) * scale - 1;
        live_[part] += 1;
    }

    [[nodiscard]] Trace binned(std::size_t part, std::int64_t first_tick) const {
        const std::size_t parts = trial_.channel_parts;
        const double sample_bins = real(parts) * sky_.band.tick_s / trial_.bin_s;
        const double start_s =
            sky_.run.start_s + real(first_tick + static_cast<std::int64_t>(framing_.guard)) * sky_.band.tick_s;
        const double place =
            (start_s - sky_.delay_from_top_s(trial_.dm, part_hz(part)) - trial_.origin_s) / trial_.bin_s;
        const double first = std::floor(place);
        const std::size_t samples = framing_.step() / parts;
        Trace trace{trial_.strips.nearest_cell(part_hz(part)), static_cast<std::int64_t>(first), {}};
        trace.bins.resize(whole_up(real(samples) * sample_bins) + 2);
        for (std::size_t i = 0, sample = framing_.guard / parts; i < samples; ++i, ++sample)
            if (const float value = values_[part * part_size_ + sample];
                spectra_.has(sample * parts) && std::isfinite(value))
                trace.bins[static_cast<std::size_t>(place - first + real(i) * sample_bins)] += {value, live_[part]};
        return trace;
    }

    const Sky& sky_;
    const Trial& trial_;
    const Framing& framing_;
    std::size_t part_size_;
    FrameSpectra spectra_;
    Fftw<float> inverse_;
    const pulse::Channel* channel_ = nullptr; // that the next two are of
    std::vector<std::complex<float>> filter_;
    std::vector<float> gains_;
    std::vector<float> values_; // [part][sample]: powers less their means, summed over polarizations
    std::vector<double> live_;  // [part]: polarizations in those
};

} // namespace

Effort effort_of_voltages(const Sky& sky, const Trial& trial) {
    constexpr double point_work = 25;
    constexpr std::size_t shape_points = 32768;
    const Framing framing(sky, trial);
    const std::size_t samples = framing.size * sky.band.tick_samples();
    const double trace_bins = real(framing.step()) * real(trial.channel_parts) * sky.band.tick_s / trial.bin_s;
    return {point_work * real((framing.frames * samples + shape_points) * sky.band.streams()),
            sky.axes.recording().plane_bytes(samples) + 16 * samples + 28 * framing.size +
                2 * sizeof(Cell) * whole_up(trace_bins)};
}

void trace_voltages(const Sky& sky, const Trial& trial, const TakeTrace& take) {
    constexpr std::size_t least_task_ticks = std::size_t{1} << 17;
    const Framing framing(sky, trial);
    const std::size_t task_frames = fft::divide_up(least_task_ticks, framing.size);
    const std::size_t channel_tasks = fft::divide_up(framing.frames, task_frames);
    run_in_order(
        sky.band.channels.size() * channel_tasks,
        sky.subject.parallelism(effort_of_voltages(sky, trial).thread_bytes * task_frames),
        [&] {
            return [&, own = std::make_unique<Dedisperser>(sky, trial, framing)](std::size_t task) {
                std::vector<Trace> all;
                const std::size_t first = task % channel_tasks * task_frames;
                for (std::size_t frame = first; frame < std::min(first + task_frames, framing.frames); ++frame)
                    std::ranges::move(own->traces(sky.band.channels[task / channel_tasks], frame),
                                      std::back_inserter(all));
                return all;
            };
        },
        [&](const std::vector<Trace>& traces) { std::ranges::for_each(traces, take); });
}

} // namespace ozma::evidence
