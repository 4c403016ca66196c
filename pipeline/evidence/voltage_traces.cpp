// Traces of voltages: overlapping frames are transformed, made white, filtered, and transformed back part by part.
#include "pipeline/evidence/frame_spectra.hpp"

#include <bit>
#include <map>
#include <utility>

namespace ozma::evidence {
namespace {

constexpr std::size_t most_together = 64; // channels of a plane, for one reading of it

// How the ticks are cut into frames.
struct Framing {
    Framing(const Sky& sky, const Trial& trial)
        : ticks(sky.ticks_of(trial.time_s, trial.dm)), guard(guard_ticks(sky, trial.dm, trial.channel_parts)) {
        constexpr std::size_t least_size = 1024;
        size = std::max(least_size, std::min(std::bit_ceil(4 * guard), std::bit_ceil(ticks.size() + 2 * guard)));
        frames = fft::divide_up(ticks.size(), step());
    }

    [[nodiscard]] std::size_t step() const { return size - 2 * guard; }

    IndexRange ticks;
    std::size_t guard;
    std::size_t size = 0;
    std::size_t frames = 0;
};

std::vector<std::vector<const pulse::Channel*>> groups_of(const Sky& sky) {
    std::vector<std::vector<const pulse::Channel*>> groups;
    std::map<std::size_t, std::size_t> latest; // by plane
    for (const pulse::Channel& channel : sky.band.channels) {
        const auto [place, is_new] = latest.try_emplace(sky.axes.lane_of(channel.subband).plane);
        if (is_new || groups[place->second].size() == most_together) {
            place->second = groups.size();
            groups.emplace_back();
        }
        groups[place->second].push_back(&channel);
    }
    return groups;
}

class Dedisperser {
public:
    Dedisperser(const Sky& sky, const Trial& trial, const Framing& framing)
        : sky_(sky), trial_(trial), framing_(framing), part_size_(framing.size / trial.channel_parts),
          spectra_(sky, framing.size), inverse_(part_size_, true), filter_(framing.size) {}

    void add_traces(Channels channels, std::size_t frame, std::vector<Trace>& traces) {
        if (std::exchange(group_, channels.front()) != channels.front())
            gains_ = white_gains(sky_, channels, framing_.ticks);
        const std::size_t first_tick = framing_.ticks.first + frame * framing_.step();
        spectra_.load(*group_, static_cast<std::int64_t>(first_tick) - static_cast<std::int64_t>(framing_.guard));
        const std::size_t channel_cells = sky_.band.polarizations * shape_cells;
        for (std::size_t index = 0; index < channels.size(); ++index) {
            filter(*channels[index], std::span(gains_).subspan(index * channel_cells, channel_cells));
            for (std::size_t part = 0; part < trial_.channel_parts; ++part)
                if (live_[part] > 0)
                    traces.push_back(binned(part, first_tick));
        }
    }

private:
    void filter(const pulse::Channel& channel, std::span<const float> gains) {
        if (std::exchange(channel_, &channel) != &channel)
            make_filter(channel, trial_.dm, trial_.channel_parts, filter_);
        values_.assign(framing_.size, 0);
        live_.assign(trial_.channel_parts, 0);
        for (std::size_t polarization = 0; polarization < sky_.band.polarizations; ++polarization) {
            spectra_.transform(channel, polarization);
            for (std::size_t first = 0; first < framing_.size; first += part_size_) {
                const float scale = spectra_.conjugate_filtered(gains.subspan(polarization * shape_cells), filter_,
                                                                first, samples_of(inverse_.input()));
                if (scale == 0)
                    continue;
                const std::span<const std::complex<float>> samples = inverse_.run();
                for (std::size_t i = 0; i < part_size_; ++i)
                    values_[first + i] += power_of(samples[i]) * scale - 1;
                live_[first / part_size_] += 1;
            }
        }
    }

    [[nodiscard]] Trace binned(std::size_t part, std::size_t first_tick) const {
        const std::size_t parts = trial_.channel_parts;
        const double hz = part_hz(*channel_, part, parts);
        const double sample_bins = real(parts) * sky_.band.tick_s / trial_.bin_s;
        const double start_s = sky_.run.start_s + real(first_tick) * sky_.band.tick_s;
        const double place = (start_s - sky_.delay_from_top_s(trial_.dm, hz) - trial_.origin_s) / trial_.bin_s;
        const double first = std::floor(place);
        const std::size_t samples = framing_.step() / parts;
        Trace trace{trial_.strips.nearest_cell(hz), static_cast<std::int64_t>(first), {}};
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
    const pulse::Channel* group_ = nullptr; // the first of those that the gains are of
    std::vector<float> gains_;
    const pulse::Channel* channel_ = nullptr; // that the rest are of
    std::vector<std::complex<float>> filter_;
    std::vector<float> values_; // [part][sample]: powers less their means, summed over polarizations
    std::vector<double> live_;  // [part]: polarizations in those
};

std::size_t channels_together(const Sky& sky) {
    return std::min({most_together, sky.axes.recording().plane_channels, sky.band.channels.size()});
}

std::size_t task_frames_for(const Sky& sky, const Framing& framing) {
    constexpr std::size_t least_task_points = std::size_t{1} << 17;
    return fft::divide_up(least_task_points, framing.size * channels_together(sky));
}

} // namespace

Effort effort_of_voltages(const Sky& sky, const Trial& trial) {
    const Framing framing(sky, trial);
    const double ticks = real(framing.frames * framing.size + std::min<std::size_t>(ticks_for_gains, sky.band.ticks));
    const double readings = real(sky.axes.recording().plane_channels) / real(channels_together(sky)); // of each sample
    const double frame_bins = (real(framing.step()) * sky.band.tick_s / trial.bin_s + 2) * real(trial.channel_parts);
    return {(coherent_point_work + readings) * ticks * real(sky.band.tick_samples() * sky.band.streams()),
            frame_bytes(sky, framing.size) +
                2 * sizeof(Cell) * whole_up(frame_bins) * channels_together(sky) * task_frames_for(sky, framing)};
}

void trace_voltages(const Sky& sky, const Trial& trial, const TakeTrace& take) {
    const Framing framing(sky, trial);
    const std::vector<std::vector<const pulse::Channel*>> groups = groups_of(sky);
    const std::size_t task_frames = task_frames_for(sky, framing);
    const std::size_t group_tasks = fft::divide_up(framing.frames, task_frames);
    run_in_order(
        groups.size() * group_tasks, sky.subject.parallelism(effort_of_voltages(sky, trial).thread_bytes),
        [&] {
            return [&, own = std::make_unique<Dedisperser>(sky, trial, framing)](std::size_t task) {
                std::vector<Trace> traces;
                const std::size_t first = task % group_tasks * task_frames;
                for (std::size_t frame = first; frame < std::min(first + task_frames, framing.frames); ++frame)
                    own->add_traces(groups[task / group_tasks], frame, traces);
                return traces;
            };
        },
        [&](const std::vector<Trace>& traces) { std::ranges::for_each(traces, take); });
}

} // namespace ozma::evidence
