#include "pipeline/pictures/zoom.hpp"

#include "pipeline/core/threads.hpp"
#include "pipeline/pictures/spectrometer.hpp"

#include <map>

namespace ozma::pictures {
namespace {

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

// The frequencies that a zoom's views show at any time.
Interval band_of(const Zoom& zoom) {
    const Scale& x = zoom.still.canvas.x;
    return {zoom.still.line.frequency_hz + x.first, zoom.still.line.frequency_hz + x.end()};
}

std::optional<Interval> narrowed_band(const Axes& axes, const Zoom& zoom) {
    return needs_own_spectra(axes, zoom) ? std::optional(band_of(zoom)) : std::nullopt;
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
    Effort effort = Spectrometer::frame_effort(axes, narrowed_band(axes, zoom));
    effort.work *= to_double(zoom.frames.size());
    return effort;
}

void paint(const PictureContext& context, const Axes& axes, std::span<Zoom* const> zooms) {
    constexpr double task_work = 1e6;
    constexpr double most_task_frames = 16;
    const std::optional<Interval> band = narrowed_band(axes, *zooms.front());
    const Effort effort = Spectrometer::frame_effort(axes, band);
    const auto task_frames = static_cast<std::size_t>(std::clamp(task_work / effort.work, 1.0, most_task_frames));
    const std::vector<SharedFrame> frames = frames_of_all(zooms);
    run_in_order(
        fft::divide_up(frames.size(), task_frames), context.parallelism(effort.thread_bytes),
        [&] {
            return [&, own = std::make_unique<Spectrometer>(context, axes, zooms.front()->subband, band)](
                       std::size_t task) {
                const std::span rest = std::span(frames).subspan(task * task_frames);
                return updates_for(rest.first(std::min(task_frames, rest.size())), *own);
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
