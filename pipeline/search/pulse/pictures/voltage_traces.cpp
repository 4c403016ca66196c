// Traces of voltages: overlapping frames are transformed, made white, filtered, and transformed back part by part.
#include "pipeline/core/threads.hpp"
#include "pipeline/search/pulse/pictures/frame_spectra.hpp"

#include <bit>
#include <map>
#include <utility>

namespace ozma::pictures {
namespace {

constexpr std::size_t max_together = 64; // channels that are filtered from one reading of their group

// How the samples are cut into frames.
struct Framing {
    Framing(const PulseRun& pulse_run, const Trial& trial)
        : samples(pulse_run.samples_of(trial.time_s, trial.dm)),
          guard(guard_samples(pulse_run, trial.dm, trial.channel_parts)) {
        constexpr std::size_t min_size = 1024;
        size = std::max(min_size, std::min(std::bit_ceil(4 * guard), std::bit_ceil(samples.size() + 2 * guard)));
        frames = fft::divide_up(samples.size(), step());
    }

    [[nodiscard]] std::size_t step() const { return size - 2 * guard; }

    IndexRange samples;
    std::size_t guard;
    std::size_t size = 0;
    std::size_t frames = 0;
};

std::vector<std::vector<const dispersed::Channel*>> groups_of(const PulseRun& pulse_run) {
    std::vector<std::vector<const dispersed::Channel*>> groups;
    std::map<std::size_t, std::size_t> latest; // by channel group
    for (const dispersed::Channel& channel : pulse_run.band.channels) {
        const auto [place, is_new] = latest.try_emplace(pulse_run.axes.lane_of(channel.subband).channel_group);
        if (is_new || groups[place->second].size() == max_together) {
            place->second = groups.size();
            groups.emplace_back();
        }
        groups[place->second].push_back(&channel);
    }
    return groups;
}

class VoltageTracer {
public:
    VoltageTracer(const PulseRun& pulse_run, const Trial& trial, const Framing& framing)
        : pulse_run_(pulse_run), trial_(trial), framing_(framing), part_size_(framing.size / trial.channel_parts),
          spectra_(pulse_run, framing.size), inverse_(part_size_, true), filter_(framing.size) {}

    void add_traces(Channels channels, std::size_t frame, std::vector<Trace>& traces) {
        if (std::exchange(group_, channels.front()) != channels.front())
            gains_ = whitening_gains(pulse_run_, channels, framing_.samples);
        const std::size_t first_sample = framing_.samples.first + frame * framing_.step();
        spectra_.load(*group_, static_cast<std::int64_t>(first_sample) - static_cast<std::int64_t>(framing_.guard));
        const std::size_t channel_cells = pulse_run_.band.polarizations * bandpass_cells;
        for (std::size_t index = 0; index < channels.size(); ++index) {
            filter(*channels[index], std::span(gains_).subspan(index * channel_cells, channel_cells));
            for (std::size_t part = 0; part < trial_.channel_parts; ++part)
                if (live_[part] > 0)
                    traces.push_back(binned(part, first_sample));
        }
    }

private:
    void filter(const dispersed::Channel& channel, std::span<const float> gains) {
        if (std::exchange(channel_, &channel) != &channel)
            make_filter(channel, trial_.dm, trial_.channel_parts, filter_);
        values_.assign(framing_.size, 0);
        live_.assign(trial_.channel_parts, 0);
        for (std::size_t polarization = 0; polarization < pulse_run_.band.polarizations; ++polarization) {
            spectra_.transform(channel, polarization);
            for (std::size_t first = 0; first < framing_.size; first += part_size_) {
                const float scale = spectra_.conjugate_filtered(gains.subspan(polarization * bandpass_cells), filter_,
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

    [[nodiscard]] Trace binned(std::size_t part, std::size_t first_sample) const {
        const std::size_t parts = trial_.channel_parts;
        const double hz = part_hz(*channel_, part, parts);
        const double sample_bins = to_double(parts) * pulse_run_.band.sample_s / trial_.bin_s;
        const double start_s = pulse_run_.run.start_s + to_double(first_sample) * pulse_run_.band.sample_s;
        const double place = (start_s - pulse_run_.delay_from_top_s(trial_.dm, hz) - trial_.origin_s) / trial_.bin_s;
        const double first = std::floor(place);
        const std::size_t samples = framing_.step() / parts;
        Trace trace{trial_.strips.nearest_cell(hz), static_cast<std::int64_t>(first), {}};
        trace.bins.resize(whole_up(to_double(samples) * sample_bins) + 2);
        for (std::size_t i = 0, sample = framing_.guard / parts; i < samples; ++i, ++sample)
            if (const float value = values_[part * part_size_ + sample];
                spectra_.has(sample * parts) && std::isfinite(value))
                trace.bins[static_cast<std::size_t>(place - first + to_double(i) * sample_bins)] +=
                    {value, live_[part]};
        return trace;
    }

    const PulseRun& pulse_run_;
    const Trial& trial_;
    const Framing& framing_;
    std::size_t part_size_;
    FrameSpectra spectra_;
    Fftw<float> inverse_;
    const dispersed::Channel* group_ = nullptr; // the first of the channels that gains_ is for
    std::vector<float> gains_;
    const dispersed::Channel* channel_ = nullptr; // the channel that the members below are for
    std::vector<std::complex<float>> filter_;
    std::vector<float> values_; // [part][sample]: powers less their means, summed over polarizations
    std::vector<double> live_;  // how many polarizations are in those sums
};

std::size_t channels_together(const PulseRun& pulse_run) {
    return std::min({max_together, pulse_run.axes.recording().group_channels, pulse_run.band.channels.size()});
}

std::size_t task_frames_for(const PulseRun& pulse_run, const Framing& framing) {
    constexpr std::size_t min_task_points = std::size_t{1} << 17;
    return fft::divide_up(min_task_points, framing.size * channels_together(pulse_run));
}

} // namespace

Effort effort_of_voltages(const PulseRun& pulse_run, const Trial& trial) {
    const Framing framing(pulse_run, trial);
    const double samples =
        to_double(framing.frames * framing.size + std::min<std::size_t>(samples_for_gains, pulse_run.band.samples));
    const double readings = to_double(pulse_run.axes.recording().group_channels) /
                            to_double(channels_together(pulse_run)); // of each sample
    const double frame_bins =
        (to_double(framing.step()) * pulse_run.band.sample_s / trial.bin_s + 2) * to_double(trial.channel_parts);
    return {(coherent_point_work + readings) * samples *
                to_double(pulse_run.band.values_per_sample() * pulse_run.band.streams()),
            frame_bytes(pulse_run, framing.size) + 2 * sizeof(Cell) * whole_up(frame_bins) *
                                                       channels_together(pulse_run) *
                                                       task_frames_for(pulse_run, framing)};
}

void trace_voltages(const PulseRun& pulse_run, const Trial& trial, const TakeTrace& take) {
    const Framing framing(pulse_run, trial);
    const std::vector<std::vector<const dispersed::Channel*>> groups = groups_of(pulse_run);
    const std::size_t task_frames = task_frames_for(pulse_run, framing);
    const std::size_t group_tasks = fft::divide_up(framing.frames, task_frames);
    run_in_order(
        groups.size() * group_tasks, pulse_run.context.parallelism(effort_of_voltages(pulse_run, trial).thread_bytes),
        [&] {
            return [&, own = std::make_unique<VoltageTracer>(pulse_run, trial, framing)](std::size_t task) {
                std::vector<Trace> traces;
                const std::size_t first = task % group_tasks * task_frames;
                for (std::size_t frame = first; frame < std::min(first + task_frames, framing.frames); ++frame)
                    own->add_traces(groups[task / group_tasks], frame, traces);
                return traces;
            };
        },
        [&](const std::vector<Trace>& traces) { std::ranges::for_each(traces, take); });
}

} // namespace ozma::pictures
