#include "pipeline/pictures/zoom.hpp"

#include "fft/chirp.hpp"
#include "pipeline/compute/dechirp.hpp"
#include "pipeline/compute/fftw.hpp"
#include "pipeline/core/threads.hpp"
#include "pipeline/pictures/excerpt.hpp"
#include "pipeline/pictures/mixer.hpp"
#include "pipeline/result/places.hpp"

#include <bit>
#include <map>
#include <utility>

namespace ozma::pictures {
namespace {

/// Neighbouring bins of a spectrum, summed over polarizations.
struct SpectrumView {
    std::span<const float> powers;
    double first_hz = 0;
    double step_hz = 0;
};

/// Makes single spectra of one subband, at the axes' resolution. Each thread has its own, and its own excerpt.
class Spectrometer {
public:
    /// Given a narrow `band`, it down-converts first and computes little more than that band, which is far faster.
    Spectrometer(const PictureContext& context, const Axes& axes, std::size_t subband, std::optional<Interval> band,
                 Excerpt& excerpt);

    static Effort frame_effort(const Axes& axes, std::optional<Interval> band);

    /// Returns whether none of the spectrum's samples was lost.
    bool load(std::uint64_t first_sample);

    // A view is valid until the next call.
    SpectrumView plain();
    /// Dechirps for a signal that has this frequency in the middle of the frame. Stored spectra stay as they are.
    SpectrumView following(double frequency_hz, double drift_hz_per_s);

private:
    SpectrumView transformed(std::optional<fft::Chirp> chirp);

    const Axes& axes_;
    std::size_t subband_;
    Excerpt& excerpt_;
    std::size_t size_;        // of the FFT that is done
    std::int64_t origin_ = 0; // the axes' bin that is its bin 0
    IndexRange bins_;         // of the axes, that it gives
    std::optional<Mixer> mixer_;
    std::optional<Fftw<float>> fftw_;
    std::vector<float> window_;
    std::vector<std::complex<float>> samples_; // [polarization][size]
    std::vector<std::complex<float>> unmixed_;
    std::vector<float> powers_;
    std::span<const float> stored_;
};

// One sample in this many is kept.
std::size_t mixing_step(const Axes& axes, std::optional<Interval> band) {
    if (!band || axes.recording().spectra)
        return 1;
    const double needed_bins = (band->high - band->low) / std::abs(axes.bin_step_hz()) / Mixer::usable_fraction;
    const double step = std::min(to_double(axes.fft_size()) / needed_bins, to_double(Mixer::most_step));
    return step < Mixer::least_step ? 1 : std::bit_floor(static_cast<std::size_t>(step));
}

Spectrometer::Spectrometer(const PictureContext& context, const Axes& axes, std::size_t subband,
                           std::optional<Interval> band, Excerpt& excerpt)
    : axes_(axes), subband_(subband), excerpt_(excerpt),
      size_(axes.fft_size() / mixing_step(axes, band)), bins_{0, axes.bins()} {
    constexpr std::size_t unpacked_at_once = 4096;
    if (axes.recording().spectra) {
        const auto [low, high] =
            std::minmax({bin_at(axes, subband, band.value().low), bin_at(axes, subband, band.value().high)});
        bins_ = {nearest_bin(axes, low - 2), nearest_bin(axes, high + 2) + 1};
        return;
    }
    const auto zero_bin = static_cast<std::int64_t>(axes.zero_bin().value());
    origin_ = zero_bin;
    if (size_ < axes.fft_size()) {
        const std::size_t middle = nearest_bin(axes, bin_at(axes, subband, (band->low + band->high) / 2));
        origin_ = static_cast<std::int64_t>(middle);
        bins_ = {middle - std::min(middle, size_ / 2), std::min(middle + size_ / 2, axes.bins())};
        mixer_.emplace(axes.fft_size(), origin_ - zero_bin, axes.fft_size() / size_);
        unmixed_.resize(std::min(unpacked_at_once, axes.fft_size()));
    }
    fftw_.emplace(size_, true);
    window_ = make_window(context.settings.window, size_);
    samples_.resize(axes.recording().polarizations * size_);
}

Effort Spectrometer::frame_effort(const Axes& axes, std::optional<Interval> band) {
    constexpr double point_work = 10;
    const RecordingInfo& info = axes.recording();
    const std::uint64_t read_bytes = info.group_bytes(axes.fft_size());
    if (info.spectra)
        return {to_double(axes.bins()), 2 * read_bytes};
    const std::size_t size = axes.fft_size() / mixing_step(axes, band);
    return {to_double(info.polarizations) * (to_double(axes.fft_size()) + point_work * to_double(size)),
            read_bytes + (info.polarizations + 4) * size * sizeof(std::complex<float>)};
}

bool Spectrometer::load(std::uint64_t first_sample) {
    const RecordingInfo& info = axes_.recording();
    excerpt_.load(axes_.lane_of(subband_).channel_group, first_sample, axes_.fft_size());
    if (!excerpt_.is_whole())
        return false;
    if (info.spectra) {
        stored_ = excerpt_.spectrum(0, bins_);
        return true;
    }
    for (std::size_t polarization = 0; polarization < info.polarizations; ++polarization) {
        const std::size_t stream = subband_ % info.group_channels * info.polarizations + polarization;
        const std::span own = std::span(samples_).subspan(polarization * size_, size_);
        if (!mixer_) {
            excerpt_.voltages(stream, 0, own);
            continue;
        }
        std::ranges::fill(own, 0);
        for (std::size_t first = 0; first < axes_.fft_size(); first += unmixed_.size()) {
            excerpt_.voltages(stream, first, unmixed_);
            mixer_->add(unmixed_, first, own);
        }
    }
    return true;
}

SpectrumView Spectrometer::transformed(std::optional<fft::Chirp> chirp) {
    const std::span<std::complex<float>> input = samples_of(fftw_->input());
    const std::size_t first_index = bins_.first - static_cast<std::size_t>(origin_); // modulo the size
    powers_.assign(bins_.size(), 0);
    for (std::size_t first = 0; first < samples_.size(); first += size_) {
        const std::span own = std::span(samples_).subspan(first, size_);
        if (chirp)
            apply_chirp(*chirp, 0, own, fftw_->input());
        else
            std::ranges::copy(own, input.begin());
        for (std::size_t i = 0; i < window_.size(); ++i)
            input[i] *= window_[i];
        const std::span<const std::complex<float>> spectrum = fftw_->run();
        for (std::size_t i = 0; i < powers_.size(); ++i)
            powers_[i] += power_of(spectrum[(first_index + i) & (size_ - 1)]);
    }
    return {powers_, axes_.frequency_hz(subband_, bins_.first), axes_.bin_step_hz(subband_)};
}

SpectrumView Spectrometer::plain() {
    return fftw_ ? transformed({})
                 : SpectrumView{stored_, axes_.frequency_hz(subband_, bins_.first), axes_.bin_step_hz(subband_)};
}

SpectrumView Spectrometer::following(double frequency_hz, double drift_hz_per_s) {
    if (!fftw_)
        return plain();
    // The signal is also moved to the middle of its bin, where none of it is lost.
    const double bin = bin_at(axes_, subband_, frequency_hz);
    const double fraction = bin - std::round(bin);
    const double crossed_bins = drift_hz_per_s * axes_.spectrum_s() / axes_.bin_step_hz(subband_);
    SpectrumView spectrum = transformed(
        fft::dechirp(crossed_bins / to_double(size_ * size_), (fraction - crossed_bins / 2) / to_double(size_)));
    spectrum.first_hz += fraction * spectrum.step_hz;
    return spectrum;
}

// What one spectrum adds to a row of a view.
struct RowUpdate {
    View* view;
    std::size_t row;
    std::vector<Cell> cells;
};

RowUpdate update_for(View& view, const SpectrumView& spectrum, double time_s) {
    const Scale& x = view.canvas.x;
    RowUpdate update{&view, view.canvas.y.nearest_cell(time_s), std::vector<Cell>(x.cells)};
    const double bin_hz = std::abs(spectrum.step_hz);
    const std::int64_t column_bins = std::llround(x.step / bin_hz);
    std::int64_t bin =
        std::llround((view.line.at(time_s) + x.first + bin_hz / 2 - spectrum.first_hz) / spectrum.step_hz);
    for (Cell& cell : update.cells)
        for (std::int64_t i = 0; i<column_bins; ++i, bin += spectrum.step_hz> 0 ? 1 : -1)
            if (const auto at = static_cast<std::size_t>(bin);
                at < spectrum.powers.size() && std::isfinite(spectrum.powers[at]))
                cell += {spectrum.powers[at], 1};
    return update;
}

// The frequencies that some zooms' views show at any time; or nothing, if they share whole FFTs.
std::optional<Interval> narrowed_band(const Axes& axes, std::span<const Zoom* const> zooms) {
    if (!axes.recording().spectra && !needs_own_spectra(axes, *zooms.front()))
        return std::nullopt;
    std::vector<double> edges_hz;
    const auto add = [&](const View& view) {
        for (const double time_s : {view.canvas.y.first, view.canvas.y.end()})
            edges_hz.insert(edges_hz.end(),
                            {view.line.at(time_s) + view.canvas.x.first, view.line.at(time_s) + view.canvas.x.end()});
    };
    for (const Zoom* const zoom : zooms) {
        add(zoom->still);
        if (zoom->following && axes.recording().spectra) // down-converting leaves a margin for it
            add(*zoom->following);
    }
    return Interval{std::ranges::min(edges_hz), std::ranges::max(edges_hz)};
}

struct SharedFrame {
    Frame frame;
    std::vector<Zoom*> zooms;
};

std::vector<SharedFrame> frames_of_all(std::span<Zoom* const> zooms) {
    std::map<std::uint64_t, SharedFrame> by_sample;
    for (Zoom* const zoom : zooms)
        for (const Frame& frame : zoom->frames)
            by_sample.try_emplace(frame.first_sample, SharedFrame{frame, {}}).first->second.zooms.push_back(zoom);
    std::vector<SharedFrame> frames;
    for (auto& [sample, frame] : by_sample)
        frames.push_back(std::move(frame));
    return frames;
}

std::vector<RowUpdate> updates_for(std::span<const SharedFrame> frames, Spectrometer& spectrometer) {
    std::vector<RowUpdate> updates;
    for (const auto& [frame, zooms] : frames) {
        if (!spectrometer.load(frame.first_sample))
            continue;
        const SpectrumView plain = spectrometer.plain();
        for (Zoom* const zoom : zooms)
            updates.push_back(update_for(zoom->still, plain, frame.middle_s));
        for (Zoom* const zoom : zooms)
            if (std::optional<View>& view = zoom->following)
                updates.push_back(
                    update_for(*view, spectrometer.following(view->line.at(frame.middle_s), view->line.drift_hz_per_s),
                               frame.middle_s));
    }
    return updates;
}

// Zooms that are painted from the same spectra.
struct ZoomGroup {
    std::vector<Zoom*> zooms;
    std::optional<Interval> band{};
    std::vector<SharedFrame> frames{};
};

std::vector<ZoomGroup> groups_of(const Axes& axes, std::span<Zoom* const> zooms) {
    std::vector<ZoomGroup> groups;
    std::map<std::size_t, std::size_t> shared; // [subband]: its group
    for (Zoom* const zoom : zooms) {
        const std::size_t index = needs_own_spectra(axes, *zoom)
                                      ? groups.size()
                                      : shared.try_emplace(zoom->subband, groups.size()).first->second;
        groups.resize(std::max(groups.size(), index + 1));
        groups[index].zooms.push_back(zoom);
    }
    for (ZoomGroup& group : groups) {
        group.band = narrowed_band(axes, group.zooms);
        group.frames = frames_of_all(group.zooms);
    }
    return groups;
}

// One thread's. It keeps its memory from one group to the next.
class Painter {
public:
    Painter(const PictureContext& context, const Axes& axes)
        : context_(context), axes_(axes), excerpt_(context, axes.fft_size()) {}

    std::vector<RowUpdate> paint(const ZoomGroup& group, std::span<const SharedFrame> frames) {
        if (std::exchange(group_, &group) != &group)
            spectrometer_.emplace(context_, axes_, group.zooms.front()->subband, group.band, excerpt_);
        return updates_for(frames, spectrometer_.value());
    }

private:
    const PictureContext& context_;
    const Axes& axes_;
    Excerpt excerpt_;
    const ZoomGroup* group_ = nullptr;
    std::optional<Spectrometer> spectrometer_;
};

} // namespace

std::vector<Frame> frames_in(const Axes& axes, std::size_t subband, const Scale& time, std::size_t per_row) {
    const std::size_t lane = subband / axes.recording().group_channels;
    std::vector<Frame> frames;
    for (std::size_t row = 0; row < time.cells; ++row) {
        std::vector<std::pair<const Axes::Run*, IndexRange>> parts;
        std::size_t count = 0;
        for (const Axes::Run& run : axes.runs()) {
            const auto before = [&](std::size_t edge) { // spectra whose middles come before it
                const double spectra = (time.first + to_double(edge) * time.step - run.start_s) / axes.spectrum_s();
                return static_cast<std::size_t>(std::clamp(std::round(spectra), 0.0, to_double(run.spectra)));
            };
            if (const IndexRange own{before(row), before(row + 1)};
                run.lanes.first <= lane && lane < run.lanes.end && own.size() > 0)
                count += parts.emplace_back(&run, own).second.size();
        }
        const std::size_t taken = std::min(count, per_row);
        auto part = parts.begin();
        for (std::size_t i = 0, passed = 0; i < taken; ++i) {
            const std::size_t place = (2 * i + 1) * count / (2 * taken);
            for (; place >= passed + part->second.size(); ++part)
                passed += part->second.size();
            const std::size_t spectrum = part->second.first + place - passed;
            frames.push_back({part->first->first_sample + spectrum * axes.fft_size(),
                              part->first->start_s + (to_double(spectrum) + 0.5) * axes.spectrum_s()});
        }
    }
    return frames;
}

bool needs_own_spectra(const Axes& axes, const Zoom& zoom) {
    return zoom.following && !axes.recording().spectra;
}

Effort effort_of(const Axes& axes, const Zoom& zoom) {
    Effort effort = Spectrometer::frame_effort(axes, narrowed_band(axes, std::array{&zoom}));
    effort.work *= to_double(zoom.frames.size());
    return effort;
}

void paint(const PictureContext& context, const Axes& axes, std::span<Zoom* const> zooms) {
    constexpr double task_work = 1e6;
    constexpr double most_task_frames = 16;
    const std::vector<ZoomGroup> groups = groups_of(axes, zooms);
    std::vector<std::pair<const ZoomGroup*, std::span<const SharedFrame>>> tasks;
    std::uint64_t thread_bytes = 1;
    for (const ZoomGroup& group : groups) {
        const Effort effort = Spectrometer::frame_effort(axes, group.band);
        thread_bytes = std::max(thread_bytes, effort.thread_bytes);
        const auto most = static_cast<std::size_t>(std::clamp(task_work / effort.work, 1.0, most_task_frames));
        for (std::size_t first = 0; first < group.frames.size(); first += most)
            tasks.emplace_back(&group,
                               std::span(group.frames).subspan(first, std::min(most, group.frames.size() - first)));
    }
    run_in_order(
        tasks.size(), context.parallelism(thread_bytes),
        [&] {
            return [&, painter = std::make_unique<Painter>(context, axes)](std::size_t task) {
                return painter->paint(*tasks[task].first, tasks[task].second);
            };
        },
        [](const std::vector<RowUpdate>& updates) {
            for (const RowUpdate& update : updates) {
                ++update.view->spectra;
                for (std::size_t column = 0; column < update.cells.size(); ++column)
                    update.view->canvas.row(update.row)[column] += update.cells[column];
            }
        });

    const double gamma_shape = context.noise ? context.noise->gamma_shape : to_double(axes.recording().polarizations);
    for (Zoom* const zoom : zooms) {
        zoom->still.canvas.divide_by_noise(gamma_shape);
        if (zoom->following)
            zoom->following->canvas.divide_by_noise(gamma_shape);
    }
}

} // namespace ozma::pictures
